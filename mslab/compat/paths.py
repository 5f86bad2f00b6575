"""Turning the tables into modules, and answering for the names that a module lacks."""

from __future__ import annotations

import opcode
import pkgutil
import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mslab.compat import keywords, methods, missing, overloads, tables

# For each path, the path of the module whose names it shows.
SOURCES = {
    **{source: source for source in tables.SHARED.values()},
    **{path: source for source, paths in tables.VIEWS.items() for path in paths.split()},
    **{path: source for path, (_, source) in tables.OLD_TRANSFORMS.items()},
}


def full_name(path: str) -> str:
    return f"mslab.{path}" if path else "mslab"


def install() -> None:
    """Make each of MindSpore's paths importable below `mslab`, and add its other spellings."""
    methods.install()
    keywords.install()
    overloads.install()
    for path, source in tables.SHARED.items():
        _register(path, import_module(full_name(source)))
    for path in SOURCES:
        vars(_module(path))["__getattr__"] = partial(_look_up, path)
    for source in tables.SHARED.values():
        vars(_module(source))["__dir__"] = partial(_offered, source)
    for path in tables.CLASSES:
        _explain_attributes(path)


def view(path: str) -> ModuleType:
    """A module that holds nothing itself, and looks each name up when it is asked for."""
    module = ModuleType(full_name(path), f"MindSpore's import path `{path}`.")
    module.__path__, module.__spec__ = [], ModuleSpec(full_name(path), None, is_package=True)
    vars(module).update(
        __getattr__=partial(_look_up, path), __dir__=lambda: public_names(SOURCES[path])
    )
    return module


def _module(path: str) -> ModuleType:
    if full_name(path) not in sys.modules:
        _register(path, view(path))
    return sys.modules[full_name(path)]


def _register(path: str, module: ModuleType) -> None:
    sys.modules[full_name(path)] = module
    if path:
        parent, _, child = path.rpartition(".")
        vars(_module(parent)).setdefault(child, module)


def public_names(path: str) -> list[str]:
    """What a learner may use from one of mslab's modules."""
    contents = vars(import_module(full_name(path)))
    return sorted(
        contents.get("__all__")
        or (name for name, value in contents.items() if _is_public(name, value))
    )


def _offered(path: str) -> list[str]:
    """What `dir` and Tab show: no helper that the module merely imports."""
    own = ["__version__", "debug", "graph"] if path == "" else []
    own += {"": ["Generator", "experimental", "mint"], "ops": ["Custom", *tables.RARE]}.get(
        path, []
    )
    return sorted({*public_names(path), *own})


def _is_public(name: str, value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.removeprefix("mslab.") in tables.SHARED or name == "numpy"
    foreign = callable(value) and not str(getattr(value, "__module__", "")).startswith("mslab")
    return not name.startswith("_") and not foreign and name != "annotations"


def _look_up(path: str, name: str) -> Any:
    """Python calls this, as a module's `__getattr__`, for a name that the module does not hold."""
    source = SOURCES[path]
    if name == "__all__":
        return sorted({*public_names(source), *_old_transforms(path)} - {"bool", "float", "int"})
    if not name.startswith("__"):
        own = vars(sys.modules[full_name(path)])
        for names in (own, _old_transforms(path), vars(import_module(full_name(source)))):
            if name in names:
                return names[name]
        if name in tables.SPELLINGS.get(source, ()):
            return pkgutil.resolve_name(full_name(tables.SPELLINGS[source][name]))
    if name.startswith("_") or f"{full_name(path)}.{name}" in sys.modules:
        raise AttributeError(f"module {full_name(path)!r} has no attribute {name!r}")
    caller = sys._getframe(1)
    if caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
        # `from module import name` would replace an AttributeError's message with its own.
        raise ImportError(_explain(path, name))
    raise AttributeError(_explain(path, name), name=None)  # None: Python adds no second guess


def _old_transforms(path: str) -> dict[str, Any]:
    if path not in tables.OLD_TRANSFORMS:
        return {}
    return getattr(import_module("mslab.dataset.legacy"), tables.OLD_TRANSFORMS[path][0])


def _explain(path: str, name: str) -> str:
    everywhere = {each: public_names(each) for each in tables.SEARCHED}
    below = [each.rpartition(".")[2] for each in SOURCES if each.rpartition(".")[0] == path]
    ours = [*_offered(SOURCES[path]), *filter(None, below)]
    shown = next((real for real, own in tables.SHARED.items() if own == path), path)
    return missing.explain(shown, SOURCES[path], name, ours, everywhere)


def explain_module(name: str) -> str | None:
    """The message for a module that does not exist, if it was looked for among ours."""
    root, _, rest = name.partition(".")
    parent, _, last = rest.rpartition(".")
    parent = tables.SHARED.get(parent, parent)
    return _explain(parent, last) if root == "mslab" and rest and parent in SOURCES else None


def _explain_attributes(path: str) -> None:
    """Have a class explain a method that only MindSpore has and, unless it does so, a typo."""
    kind = pkgutil.resolve_name(f"mslab:{path}")
    otherwise = getattr(kind, "__getattr__", object.__getattribute__)

    def __getattr__(self: Any, name: str) -> Any:
        try:
            return otherwise(self, name)
        except AttributeError:
            unexplained = otherwise is object.__getattribute__ and not name.startswith("_")
            if not (unexplained or name in missing.real_names()[path]) or hasattr(kind, name):
                raise
        ours = [each for each in dir(kind) if not each.startswith("_")]
        raise AttributeError(missing.explain(path, path, name, ours, {}), name=None)

    kind.__getattr__ = __getattr__
