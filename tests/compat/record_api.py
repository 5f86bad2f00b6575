"""Record real MindSpore's public names: `python tests/compat/record_api.py`.

Run it with a Python that has `mindspore==2.10.0` and `numpy<2`.
"""

import importlib
import pkgutil
import textwrap
from pathlib import Path
from types import ModuleType

import mindspore

ROOT = Path(__file__).parents[2]
MODULES = [
    *("amp", "common.dtype", "common.initializer", "communication", "context", "nn", "numpy"),
    *("dataset", "dataset.config", "dataset.transforms", "dataset.vision", "ops", "train"),
]
CLASSES = ["Tensor", "Parameter", "Model", "nn.Cell", "dataset.Dataset"]


def public_names(thing, with_submodules):
    names = set(getattr(thing, "__all__", ()))
    for name in dir(thing):
        value = getattr(thing, name, None)
        if isinstance(thing, type) or (
            not isinstance(value, ModuleType) and origin(value).startswith("mindspore")
        ):
            names.add(name)
    if with_submodules:
        names |= {module.name for module in pkgutil.iter_modules(thing.__path__)}
    return sorted(name for name in names if not name.startswith("_"))


def origin(value):
    return str(getattr(value, "__module__", ""))


def main():
    things = {"": mindspore}
    for path in MODULES:
        importlib.import_module("mindspore." + path.removesuffix(".config"))
    things |= {path: pkgutil.resolve_name(f"mindspore:{path}") for path in MODULES + CLASSES}
    text = f"The public names of MindSpore {mindspore.__version__}, by tests/compat/record_api.py\n"
    for path, thing in things.items():
        names = public_names(thing, path in ("", "dataset", "nn"))
        text += f"[{path}]\n{textwrap.fill(' '.join(names), 100, break_long_words=False)}\n"
    (ROOT / "mslab/compat/real_names.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
