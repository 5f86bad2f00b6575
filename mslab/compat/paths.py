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

from mslab.compat import missing, tables

# For each path, the path whose names it shows.
SOURCES = {
    **{path: source for source, paths in tables.VIEWS.items() for path in paths.split()},
    **{path: source for path, (_, source) in tables.OLD_TRANSFORMS.items()},
    **{source: source for source in tables.SHARED.values()},
}


def full_name(path: str, root: str = "mslab") -> str:
    return f"{root}.{path}" if path else root


def install() -> None:
    """Make each of MindSpore's paths importable below `mslab`."""
    for path, source in tables.SHARED.items():
        if full_name(source) in sys.modules:
            _register(path, sys.modules[full_name(source)])
    for path in SOURCES:
        if path in tables.SHARED.values() and full_name(path) not in sys.modules:
            continue
        vars(_module(path))["__getattr__"] = partial(_look_up, path)
    sys.meta_path.append(_Explainer())


def _module(path: str) -> ModuleType:
    """The module at this path: mslab's own if there is one, or else a new, empty one."""
    name = full_name(path)
    if name not in sys.modules:
        module = ModuleType(name, f"MindSpore's import path `{path}`.")
        module.__path__, module.__spec__ = [], ModuleSpec(name, None, is_package=True)
        vars(module)["__dir__"] = partial(public_names, SOURCES.get(path))
        _register(path, module)
    return sys.modules[name]


def _register(path: str, module: ModuleType) -> None:
    sys.modules[full_name(path)] = module
    if path:
        parent, _, child = path.rpartition(".")
        vars(_module(parent)).setdefault(child, module)


def public_names(path: str | None) -> list[str]:
    """What a learner may use from one of mslab's modules."""
    if path is None:
        return []
    contents = vars(import_module(full_name(path)))
    return sorted(
        contents.get("__all__")
        or (name for name, value in contents.items() if _is_public(name, value))
    )


def _is_public(name: str, value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.removeprefix("mslab.") in tables.SHARED
    is_definition = isinstance(value, type) or callable(value)
    foreign = is_definition and not str(getattr(value, "__module__", "")).startswith("mslab")
    return not name.startswith("_") and not foreign and name != "annotations"


def _look_up(path: str, name: str) -> Any:
    """Python calls this, as a module's `__getattr__`, for a name that the module does not hold."""
    source = SOURCES[path]
    if name == "__all__" and source != path:
        return public_names(source)
    if not name.startswith("__"):
        if path in tables.OLD_TRANSFORMS:
            old = getattr(import_module("mslab.dataset.legacy"), tables.OLD_TRANSFORMS[path][0])
            if name in old:
                return old[name]
        contents = vars(import_module(full_name(source)))
        if name in contents:
            return contents[name]
        if name in tables.SPELLINGS.get(source, ()):
            return pkgutil.resolve_name(full_name(tables.SPELLINGS[source][name]))
    if name.startswith("_") or full_name(f"{path}.{name}".lstrip(".")) in sys.modules:
        raise AttributeError(f"module {full_name(path)!r} has no attribute {name!r}")
    caller = sys._getframe(1)
    if caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
        # `from module import name` would replace an AttributeError's message with its own.
        raise ImportError(explain(path, name))
    raise AttributeError(explain(path, name), name=None)  # None: Python adds no second guess


def explain(path: str, name: str) -> str:
    """Why the module at `path` has no `name`, and what to use."""
    offers = {each: public_names(each) for each in ("nn", "ops", "train", "", "dataset")}
    source = SOURCES.get(path)
    return missing.explain(path, source, name, public_names(source), offers)


class _Explainer:
    """The last finder that `import` asks. By then the module is known not to exist."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> None:
        root, _, rest = fullname.partition(".")
        parent, _, name = rest.rpartition(".")
        if root == "mslab" and rest and parent in SOURCES:
            raise ModuleNotFoundError(explain(parent, name), name=fullname)
