"""Everything that a traced function could see, remembered so that any change is noticed.

Tracing bakes Python's values into the graph: `self.training`, a global, a list of layers. Before
each run we check that all of them are still the very objects they were.
"""

from __future__ import annotations

import functools
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MappingView, Sequence
from contextvars import ContextVar
from itertools import chain
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from mslab.dtype import Type
from mslab.source import Line, is_learners
from mslab.tensor import Tensor

PLAIN = (int, float, complex, str, bytes, type(None), np.generic, Type)
_CHANGING = (
    Iterator,
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    ContextVar,
    MappingView,
)
_MOST_ITEMS, _MOST_BYTES = 5000, 2**20  # more would take longer to check than the graph saves
_MISSING = object()
_NO_PART = {
    "_mslab_observers",
    "__builtins__",
    "__loader__",
    "__spec__",
}  # dashboards, and Python's own


class Watch:
    def __init__(self, root: Any, ignoring: Collection = (), used: set[str] | None = None) -> None:
        self._root, self._ignoring, self._used = root, ignoring, used
        self._variables: list[tuple[Mapping[str, Any], str]] = []
        self.tensors: dict[int, Tensor] = {}  # by the id of their array
        self.unwatched: set[str] = set()  # the names of things whose changes we would miss
        self._seen = {id(each): each for each in ignoring}
        self._collections: list[tuple[Collection, list, list[str]]] = []
        self._singles: dict[Any, tuple[Callable[[], Any], Any, str]] = {}
        self._arrays: list[tuple[np.ndarray, bytes, str]] = []
        self._quick: Callable[[], bool] | None = None
        self._visit(root, "an argument")

    def add_variable(self, space: Mapping[str, Any], name: str) -> None:
        """Watch one name of a module, which may not exist yet."""
        self._variables.append((space, name))
        self._add_name(space, name)

    def narrowed(self, used: set[str]) -> Watch:
        """Without the attributes of the learner's objects that the code never mentions.

        A trainer may then count its steps or list its losses between the calls.
        """
        watch = Watch(self._root, self._ignoring, used)
        for space, name in self._variables:
            watch.add_variable(space, name)
        return watch

    def _add_name(self, space: Mapping[str, Any], name: str) -> None:
        self._add_single((id(space), name), functools.partial(space.get, name, _MISSING), name)

    def holds(self) -> bool:
        """Whether all is as it was. This runs before every step, so C does the looping."""
        self._quick = self._quick or self._quick_check()
        return self._quick() or self.changed() is None

    def changed(self) -> str | None:
        """The name of something that has changed. An equal number in its place is no change."""
        for live, items, names in self._collections:
            if len(live) != len(items):
                new = set(getattr(live, "mapping", ())).difference(names)
                return min(map(str, new)) if new and len(names) > 1 else names[-1]
            for index, (now, then) in enumerate(zip(live, items, strict=True)):
                if not _same(now, then):
                    return names[min(index, len(names) - 1)]
        singles = (name for get, then, name in self._singles.values() if not _same(get(), then))
        arrays = (name for array, then, name in self._arrays if array.tobytes() != then)
        return next(chain(singles, arrays), None)

    def _quick_check(self) -> Callable[[], bool]:
        live = [each for each, _, _ in self._collections]
        sizes = [len(items) for _, items, _ in self._collections]
        filled = [each for each, size in zip(live, sizes, strict=True) if size]
        getters = [get for get, _, _ in self._singles.values()]
        then = [item for _, items, _ in self._collections for item in items]
        then += [value for _, value, _ in self._singles.values()]

        def addresses(objects: Iterable) -> bytes:
            return np.fromiter(objects, object, len(then)).tobytes()

        before = addresses(then)
        return lambda: (
            list(map(len, live)) == sizes
            and addresses(chain(*filled, map(operator.call, getters))) == before
            and all(array.tobytes() == contents for array, contents, _ in self._arrays)
        )

    def _add_single(self, key: Any, get: Callable[[], Any], name: str) -> None:
        if key not in self._singles:
            self._singles[key] = get, get(), name
            self._visit(get(), name)

    def _add_attributes(self, space: Mapping[str, Any], name: str, deep: bool = True) -> None:
        self._collections.append((space.values(), list(space.values()), [*space, name]))
        for key, value in list(space.items()) if deep else ():
            self._visit(value, key)

    def _add_own_attributes(self, space: dict[str, Any], name: str) -> None:
        if self._used is None:
            return self._add_attributes(space, name)
        self._collections.append((space.keys(), list(space), [name]))
        for key in self._used.intersection(space):
            self._add_name(space, key)

    def _visit(self, thing: Any, name: str) -> None:
        if isinstance(thing, (*PLAIN, Line)) or id(thing) in self._seen:
            return
        if name in _NO_PART:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, Tensor):
            self.tensors[id(thing._data)] = thing
            self._collections.append((vars(thing).values(), list(vars(thing).values()), [name]))
        elif isinstance(thing, np.ndarray) and thing.nbytes <= _MOST_BYTES:
            self._arrays.append((thing, thing.tobytes(), name))
        elif isinstance(thing, (np.ndarray, *_CHANGING)):
            self.unwatched.add(name)
        elif isinstance(thing, dict | list | set | deque | tuple):
            self._visit_collection(thing, name)
            if _is_learners_class(type(thing)):  # a subclass may have attributes too
                self._visit_object(thing, name)
        elif isinstance(thing, ModuleType):
            if _is_learners_module(thing):
                self._add_own_attributes(vars(thing), name)
        elif isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, type):
            for kind in filter(_is_learners_class, thing.__mro__):
                self._add_attributes(vars(kind), kind.__name__) if kind is thing else self._visit(
                    kind, name
                )
        else:
            self._visit_object(thing, name)

    def _visit_collection(self, thing: Any, name: str) -> None:
        if len(thing) > _MOST_ITEMS:
            self.unwatched.add(name)
            return
        live = dict.values(thing) if isinstance(thing, dict) else thing
        items = list(live)
        if not isinstance(thing, tuple):
            self._collections.append((live, items, [name]))
        for item in items:
            self._visit(item, name)

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._add_single(id(cell), functools.partial(_contents, cell), name)
        if is_learners(code):  # %autoreload swaps a function's code
            get = functools.partial(getattr, function, "__code__")
            self._add_single(id(function), get, function.__name__)
            self._visit((function.__defaults__, function.__kwdefaults__), function.__name__)
            self._add_attributes(vars(function), function.__name__)

    def _visit_object(self, thing: Any, name: str) -> None:
        kind = type(thing)
        deep = _is_part_of_networks(kind)
        if kind in _PARTS:
            self._visit(tuple(getattr(thing, part) for part in _PARTS[kind]), name)
        elif kind.__module__.startswith("mslab.") and hasattr(kind, "_watched_parts"):
            self._visit(tuple(getattr(thing, part) for part in kind._watched_parts), name)
        elif _is_learners_class(kind) and deep and hasattr(thing, "__dict__"):
            self._add_own_attributes(vars(thing), name)
        elif hasattr(thing, "__dict__") and not kind.__module__.startswith(_ASIDE):
            self._add_attributes(vars(thing), name, deep)
        for owner in filter(_is_learners_class, kind.__mro__):
            for slot in vars(owner).get("__slots__", ()):
                get = functools.partial(getattr, thing, slot, _MISSING)
                self._add_single((id(thing), slot), get, slot)
        self._visit(kind, name)


_PARTS: dict[type, tuple[str, ...]] = {
    BuiltinFunctionType: ("__self__",),
    MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
}
_ASIDE = ("mslab.dispatch", "mslab.kernels", "mslab.debug", "mslab_widgets", "logging")


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return _MISSING


def _same(now: Any, then: Any) -> bool:
    return now is then or (
        type(now) is type(then) and isinstance(now, PLAIN) and repr(now) == repr(then)
    )


def _is_learners_class(kind: type) -> bool:
    return _is_learners_name(str(kind.__module__))


def _is_learners_name(module: str) -> bool:
    package = module.partition(".")[0]
    ours = package in ("mslab", "mindspore", "mslab_widgets", "numpy")
    return not ours and (package == "__main__" or package not in sys.stdlib_module_names)


def _is_part_of_networks(kind: type) -> bool:
    """Whether to look inside its attributes too. Other libraries' objects reach everywhere."""
    if issubclass(kind, SimpleNamespace | Mapping | Sequence) or kind.__module__ == "argparse":
        return True
    if any(base.__module__.startswith(("mslab.nn", "mslab.ops")) for base in kind.__mro__):
        return True
    return _is_learners_class(kind) and not _is_installed(sys.modules.get(kind.__module__))


def _is_installed(module: ModuleType | None) -> bool:
    return bool(module) and "-packages" in (vars(module).get("__file__") or "")


def _is_learners_module(module: ModuleType) -> bool:
    return _is_learners_name(module.__name__) and not _is_installed(module)
