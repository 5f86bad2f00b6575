"""How a package offers the public names of its modules, with no list of them to keep.

The package's `__init__.py` has one `from module import *` for each, under `if TYPE_CHECKING:`.
Type checkers and editors read those lines, and `gather_names(__name__)` carries them out. Python
itself would also bring in all that the modules merely import.
"""

import inspect
import re
import sys
from importlib import import_module
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")
_internal: set[object] = set()


def internal(helper: T) -> T:
    """Keep a function or class that other modules import out of its package's public names."""
    _internal.add(helper)
    return helper


def gather_names(name: str) -> None:
    """Give the package the public names of its starred modules, and each of those an `__all__`."""
    package = sys.modules[name]
    del vars(package)["TYPE_CHECKING"], vars(package)["gather_names"]
    for path in re.findall(r"from (\S+) import \*", inspect.getsource(package)):
        module = import_module(path)
        names = vars(module).setdefault("__all__", _defined_in(module))
        vars(package).update({name: getattr(module, name) for name in names})


def _defined_in(module: ModuleType) -> list[str]:
    """Its functions and classes, but for those that are imported, `_private` or `@internal`."""
    imports = re.findall(r"^from \S+ import (\([^)]*\)|.*)", inspect.getsource(module), re.M)
    imported = set(re.findall(r"\w+\b(?! as )", " ".join(imports)))
    return [
        name
        for name, value in vars(module).items()
        if (inspect.isfunction(value) or inspect.isclass(value))
        and value.__module__.startswith("mslab")
        and not (name in imported or name.startswith("_") or value in _internal)
    ]
