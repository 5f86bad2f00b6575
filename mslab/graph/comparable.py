"""The kinds of thing in which a change can be noticed. Whatever is not listed here cannot."""

from __future__ import annotations

import dataclasses
import enum
import functools
import operator
import re
import sys
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any

import numpy as np

from mslab._base.source import Line
from mslab.dispatch import Op
from mslab.dtype import Type
from mslab.kernels.twins import Kernel

# Values: one that is equal serves as well.
PLAIN = (int, float, complex, str, bytes, range, type(None), type(...), np.generic, np.dtype, Type)

# These never change, so it is enough that they are still the same object.
CONSTANT = (
    *PLAIN,
    *(Op, Kernel, Line, np.ufunc, type(np.sum), enum.Enum),
    *(Decimal, Fraction, PurePath, re.Pattern, operator.itemgetter, type(Line.file)),
    *(types.CodeType, types.GenericAlias, types.UnionType, types.MemberDescriptorType),
    *(types.GetSetDescriptorType, types.MethodDescriptorType, types.WrapperDescriptorType),
)

# These are compared item by item. More would take longer to check than the graph saves.
COLLECTIONS = (dict, list, tuple, set, frozenset, deque, types.MappingProxyType)
MOST_ITEMS, MOST_BYTES = 5000, 2**20

# These hold nothing but the parts named.
PARTS: dict[type, tuple[str, ...]] = {
    types.BuiltinFunctionType: ("__self__",),
    types.MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    slice: ("start", "stop", "step"),
}

_OPEN_BASES = (*COLLECTIONS, OrderedDict, defaultdict, types.SimpleNamespace, object)
_OUR_TOOLS = ("mslab.dataset", "mslab.debug", "mslab.cloud", "mslab_widgets")
_WRITTEN_IN_C = 1 << 8  # among the flags of a type: Py_TPFLAGS_IMMUTABLETYPE
_POINTER = np.dtype(np.intp).itemsize


def is_constant(thing: Any) -> bool:
    kind = type(thing)
    has_attributes = kind.__dictoffset__ and is_learners_class(kind) and not isinstance(thing, type)
    return (isinstance(thing, CONSTANT) and not has_attributes) or kind.__module__ == "typing"


def is_small_array(thing: Any) -> bool:
    return type(thing) is np.ndarray and thing.nbytes <= MOST_BYTES and not thing.dtype.hasobject


def is_bulk(thing: Any) -> bool:
    """Data that a cell may carry around: an array, a long list, an iterator, random numbers."""
    is_long = isinstance(thing, COLLECTIONS) and len(thing) > MOST_ITEMS
    return is_long or isinstance(thing, np.ndarray | Iterator | np.random.Generator)


def views_of(collection: Any) -> tuple[Collection, ...]:
    """What shows a collection's items as they are at any time: of a dict, keys and values."""
    if isinstance(collection, types.MappingProxyType):
        return collection.keys(), collection.values()
    if isinstance(collection, dict):  # a subclass may run code of its own in `keys`
        ordered = OrderedDict if isinstance(collection, OrderedDict) else dict
        return ordered.keys(collection), dict.values(collection)
    return (collection,)


@functools.lru_cache(maxsize=256)
def is_made_of_attributes(kind: type) -> bool:
    """Whether to compare such an object by its attributes. A library's may reach everywhere."""
    if kind.__module__.startswith(_OUR_TOOLS) or _hides_state(kind):
        return False
    if is_frameworks_kind(kind) or is_learners_module(sys.modules.get(kind.__module__)):
        return True
    holds_settings = kind is object or issubclass(kind, (*_OPEN_BASES[:-1], Mapping, Sequence))
    return holds_settings or dataclasses.is_dataclass(kind) or kind.__name__ == "Namespace"


def _hides_state(kind: type) -> bool:
    """An object that is larger than its attributes need keeps something in C: an iterator, say."""
    base = next(each for each in kind.__mro__ if each in _OPEN_BASES)
    if kind is base:
        return False
    needed = type("Bare", (base,), {}).__basicsize__ + _POINTER * len(slots_of(kind))
    return kind.__basicsize__ > needed or bool(kind.__flags__ & _WRITTEN_IN_C)


def slots_of(kind: type) -> list[str]:
    owners = [each for each in kind.__mro__ if "__slots__" in vars(each)]
    members = [item for each in owners for item in vars(each).items()]
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def is_frameworks_kind(kind: type) -> bool:
    """Whether it is a class of mslab's, or built on one."""
    return any(base.__module__.startswith("mslab.") for base in kind.__mro__)


def is_learners_class(kind: type) -> bool:
    return _is_learners_name(str(kind.__module__))


def may_change(module: Any) -> bool:
    """Whether it is a module whose variables may hold something that changes."""
    fixed = ("mslab", "mindspore", "numpy", "math", "builtins")
    return isinstance(module, types.ModuleType) and module.__name__.partition(".")[0] not in fixed


def is_learners_module(module: types.ModuleType | None) -> bool:
    """A module that is gone from `sys.modules` was a script."""
    if module is None:
        return True
    installed = "-packages" in (vars(module).get("__file__") or "")
    return _is_learners_name(module.__name__) and not installed


def _is_learners_name(module: str) -> bool:
    package = module.partition(".")[0]
    ours = package in ("mslab", "mindspore", "mslab_widgets", "numpy")
    return not ours and (package == "__main__" or package not in sys.stdlib_module_names)
