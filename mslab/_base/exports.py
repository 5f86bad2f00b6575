"""How a package offers the public names of its modules, with no list of them to keep.

The package's `__init__.py` has one `from module import *` for each, under `if TYPE_CHECKING:`.
Type checkers and editors read those lines, and `gather_names(__name__)` carries them out. Python
itself would also bring in all that the modules merely import.
"""

import inspect
import re
import sys
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")
_internal: set[object] = set()


def internal(helper: T) -> T:
    """Keep a function or class that other modules import out of its package's public names."""
    _internal.add(helper)
    return helper


def gather_names(name: str, *borrowed_from: str) -> None:
    """Give a package the functions and classes of its starred modules, but for the private ones.

    `borrowed_from` are other packages, some of whose functions those modules offer as they are.
    """
    package = vars(sys.modules[name])
    del package["TYPE_CHECKING"], package["gather_names"]
    starred = re.findall(r"from (\S+) import \*", inspect.getsource(sys.modules[name]))
    homes = (*starred, *borrowed_from)

    def is_public(word: str, value: object) -> bool:
        if word.startswith("_") or not (inspect.isfunction(value) or inspect.isclass(value)):
            return False
        home = value.__module__  # the package itself, for what a function like `primitive` makes
        return (home == name or home.startswith(homes)) and value not in _internal

    for path in starred:
        package |= {k: v for k, v in vars(import_module(path)).items() if is_public(k, v)}
