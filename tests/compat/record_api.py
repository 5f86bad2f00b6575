"""Record real MindSpore's public names and their signatures: `python tests/compat/record_api.py`.

Run it with a Python that has `mindspore==2.10.0` and `numpy<2`.
"""

import enum
import importlib
import inspect
import pkgutil
import textwrap
from pathlib import Path
from types import ModuleType

HERE = Path(__file__).parent
MODULES = [
    *("", "amp", "context", "common.dtype", "common.initializer", "nn", "ops", "numpy", "train"),
    *("dataset", "dataset.config", "dataset.transforms", "dataset.vision"),
    *("dataset.audio", "dataset.text", "mindrecord"),
    *("mint", "mint.linalg", "mint.special", "mint.nn", "mint.nn.functional"),
    *("mint.optim", "experimental", "experimental.optim", "experimental.optim.lr_scheduler"),
]
CLASSES = ["Tensor", "Parameter", "Model", "nn.Cell", "dataset.Dataset"]
NAMES_ONLY = [
    "common",
    "communication",
    "log",
    "parallel",
    "profiler",
    "train.summary",
]


def find(framework, path):
    return pkgutil.resolve_name(f"{framework}:{path}")


def public_names(thing, path):
    names = set(getattr(thing, "__all__", ()))
    if path.startswith(("mint", "experimental.optim")):  # `dir` adds helpers that were imported
        return sorted(name for name in names if hasattr(thing, name))
    for name in dir(thing):
        value = getattr(thing, name, None)
        own = str(getattr(value, "__module__", "")).startswith("mindspore")
        if isinstance(thing, type) or (own and not isinstance(value, ModuleType)):
            names.add(name)
    return sorted(name for name in names if name.isidentifier() and not name.startswith("_"))


def submodules(thing):
    found = [module.name for module in pkgutil.iter_modules(getattr(thing, "__path__", []))]
    return sorted(name for name in found if not name.startswith("_"))


def section(title, names):
    return f"[{title}]\n{textwrap.fill(' '.join(names), 100, break_long_words=False)}\n"


def signature(function, is_method):
    """Parameters as words such as `axis=0`, or None where Python cannot tell."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    words = []
    for each in parameters[is_method and inspect.isfunction(function) :]:
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
        name = stars or ("+" if each.kind == each.KEYWORD_ONLY else "") + each.name
        words.append(name if each.default is each.empty else f"{name}={spelling(each.default)}")
    return words


def spelling(default):
    if isinstance(default, enum.Enum):
        return default.name
    if isinstance(default, float) and default.is_integer():
        default = int(default)
    text = repr(default).replace(" ", "")
    return "?" if text.startswith("<") else text


def main():
    version = importlib.import_module("mindspore").__version__
    for path in (
        "amp",
        "communication",
        "dataset.audio",
        "experimental.optim",
        "mint",
        "numpy",
        "mindrecord",
    ):
        importlib.import_module(f"mindspore.{path}")
    names = f"The public names of MindSpore {version}, from tests/compat/record_api.py\n"
    signatures = ""
    for path in [*MODULES, *CLASSES, *NAMES_ONLY]:
        thing = find("mindspore", path)
        public, below = public_names(thing, path), submodules(thing)
        names += section(path, public) + (section(f"{path}.*", below) if below else "")
        for name in public * (path not in NAMES_ONLY):
            words = signature(getattr(thing, name, None), path in CLASSES)
            if words and words[0] != "*":
                signatures += " ".join([f"{path}.{name}".lstrip("."), *words]) + "\n"
    (HERE.parents[1] / "mslab/compat/real_names.txt").write_text(names, encoding="utf-8")
    (HERE / "real_signatures.txt").write_text(signatures, encoding="utf-8")


if __name__ == "__main__":
    main()
