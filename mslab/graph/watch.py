"""The guard: all that a traced function could read, remembered so that any change is noticed.

Tracing bakes Python's values into the graph: `self.training`, a global, a list of layers. Before
each run we check that all of them are still the very objects they were. If one of them is of a
kind that cannot be compared, there is no graph.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from mslab._base.source import is_learners
from mslab.graph import comparable
from mslab.graph.comparable import COLLECTIONS, CONSTANT, MOST_ITEMS, PARTS, PLAIN
from mslab.graph.snapshot import Snapshot
from mslab.tensor import Tensor

_MISSING = object()
_NOT_READ = {"_mslab_observers", "_mslab_stream", "_abc_impl"}  # only by ops, and by Python itself


class Reach(NamedTuple):
    """What a traced call can have read. Code cannot read an attribute that it never mentions."""

    code: set[CodeType]  # all that ran
    words: set[str] | None  # those in the learner's code, or None if that computes names
    our_words: set[str]  # those in mslab's code


class Watch:
    def __init__(self, root: Any, ignoring: Collection = (), reach: Reach | None = None) -> None:
        self._root, self._ignoring, self._reach = root, ignoring, reach
        self._words = reach and reach.words
        self.tensors: dict[int, Tensor] = {}  # by the id of their array
        self.unwatched: list[tuple[str, Any]] = []  # things whose changes we would miss, by name
        self._seen = {id(each): each for each in ignoring}
        self._variables: dict[tuple[int, str], tuple[Mapping[str, Any], str]] = {}
        self._arrays: list[tuple[np.ndarray, tuple, str]] = []
        self._movable: set[int] = set()  # the ids of the arrays that only one tensor holds
        self._snapshot = Snapshot(self._is_as_good)
        self._visit(root, "an argument")

    def add_variable(self, space: Mapping[str, Any], name: str) -> None:
        """Watch one name of a module, which may not exist yet."""
        if (id(space), name) not in self._variables:
            self._variables[id(space), name] = space, name
            self._add(partial(space.get, name, _MISSING), name)

    def narrowed(self, reach: Reach) -> Watch:
        """Without what the call cannot have read, so that a trainer may list its losses."""
        watch = Watch(self._root, self._ignoring, reach)
        for space, name in self._variables.values():
            watch.add_variable(space, name)
        watch._movable &= self._movable
        return watch

    def holds(self) -> bool:
        return self.changed() is None

    def changed(self) -> str | None:
        """The name of something that has changed."""
        arrays = (name for array, then, name in self._arrays if _contents(array) != then)
        return self._snapshot.changed() or next(arrays, None)

    def _is_as_good(self, now: Any, then: Any) -> bool:
        """An equal number is no change, nor is new memory for a tensor: the plan follows that."""
        if type(now) is not type(then):
            return False
        if id(then) in self._movable and _layout(now) == _layout(then):
            self._movable ^= {id(then), id(now)}
            return True
        return isinstance(now, PLAIN) and repr(now) == repr(then)

    def _add(self, get: Callable[[], Any], name: str) -> None:
        self._snapshot.add_variable(get, name)
        self._visit(get(), name)

    def _visit(self, thing: Any, name: str) -> None:
        kind: Any = type(thing)
        if comparable.is_constant(thing) or id(thing) in self._seen:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, CONSTANT):  # the learner's enum or number, with attributes
            self._add_attributes(vars(thing), self._words)
        elif isinstance(thing, Tensor):
            self._visit_tensor(thing, name)
        elif comparable.is_small_array(thing):
            self._arrays.append((thing, _contents(thing), name))
        elif kind is FunctionType:
            self._visit_function(thing)
        elif isinstance(thing, ModuleType):
            self._visit_module(thing)
        elif isinstance(thing, type):
            self._visit_class(thing)
        elif (parts := PARTS.get(kind, vars(kind).get("_mslab_parts"))) is not None:
            self._visit(tuple(getattr(thing, part) for part in parts), name)
        elif comparable.is_made_of_attributes(kind):
            self._visit_object(thing, name)
        else:
            self.unwatched.append((name, thing))

    def _visit_tensor(self, tensor: Tensor, name: str) -> None:
        """Its values are read anew at each run, so only what is around them counts."""
        address = id(tensor._data)
        self._movable.discard(address) if address in self.tensors else self._movable.add(address)
        self.tensors[address] = tensor
        self._snapshot.add_collection(vars(tensor).values(), name)
        for key in vars(tensor).keys() - {"_data", "_window"}:
            self._visit(vars(tensor)[key], key)

    def _visit_function(self, function: FunctionType) -> None:
        """Its globals are added when it runs."""
        code, name = function.__code__, function.__name__
        if self._reach is None or code in self._reach.code:
            for free, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                self._add(partial(_cell_contents, cell), free)
            for part in ("__code__", "__defaults__", "__kwdefaults__") * is_learners(code):
                self._add(partial(getattr, function, part), name)  # %autoreload swaps them
        if is_learners(code):
            self._add_attributes(vars(function), self._words)

    def _visit_module(self, module: ModuleType) -> None:
        if comparable.is_learners_module(module):
            self._add_attributes(vars(module), self._words)
        elif self._reach:
            words = {w for code in self._reach.code if is_learners(code) for w in code.co_names}
            for name in vars(module).keys() & words:
                if comparable.may_change(module) or isinstance(vars(module)[name], ModuleType):
                    self.add_variable(vars(module), name)
                else:  # one of ours or NumPy's can only be replaced as a whole
                    self._snapshot.add_variable(partial(vars(module).get, name), name)

    def _visit_class(self, kind: type) -> None:
        if comparable.is_learners_class(kind):
            space = vars(kind)
            self._snapshot.add_collection(space.values(), kind.__name__, space)
            for key, value in space.items():
                is_method = type(value) is FunctionType or type(value) in PARTS
                if is_method or (_is_read(key) and (not self._words or key in self._words)):
                    self._visit(value, key)
            self._visit((type(kind), *kind.__bases__), kind.__name__)
        elif hasattr(kind, "construct"):
            self._snapshot.add_variable(partial(getattr, kind, "construct"), kind.__name__)

    def _visit_object(self, thing: Any, name: str) -> None:
        kind = type(thing)
        if isinstance(thing, COLLECTIONS):
            self._visit_items(thing, name)
        if hasattr(thing, "__dict__"):
            words = self._words if comparable.is_learners_class(kind) else None
            self._add_attributes(vars(thing), words and words | self._ours_in(thing))
            self._snapshot.add_variable(partial(type, thing), name)
        for slot in comparable.slots_of(kind):
            if not slot.startswith("_mslab_"):
                self._add(partial(getattr, thing, slot, _MISSING), slot)
        self._visit(kind, name)

    def _ours_in(self, thing: Any) -> set[str]:
        """The attributes that mslab may have read, if the object's class is built on one of ours.

        Some share a word with our code by chance. We never look into a large array or an iterator.
        """
        if not self._reach or not comparable.is_frameworks_kind(type(thing)):
            return set()
        settings = getattr(getattr(type(thing), "__signature__", None), "parameters", ())
        words = {"_cells", "_params", *settings, *self._reach.our_words.intersection(vars(thing))}
        return {word for word in words if not comparable.is_bulk(vars(thing).get(word))}

    def _visit_items(self, thing: Any, name: str) -> None:
        if len(thing) > MOST_ITEMS:
            return self.unwatched.append((name, thing))
        for live in comparable.views_of(thing):
            if not isinstance(thing, tuple | frozenset):
                self._snapshot.add_collection(live, name)
            for item in list(live):
                self._visit(item, name)

    def _add_attributes(self, space: dict[str, Any], words: set[str] | None) -> None:
        """Which attributes there are, and the values of those among `words`, or else of all."""
        self._snapshot.add_collection(space.keys(), "", space)
        if words is None:
            self._snapshot.add_collection(space.values(), "", space)
        for key in list(space if words is None else words.intersection(space)):
            if words is not None:
                self._snapshot.add_variable(partial(space.get, key, _MISSING), key)
            if _is_read(key):
                self._visit(space[key], key)


def _is_read(name: Any) -> bool:
    """Whether a function may look inside this attribute. Most that are special only describe."""
    return not (name in _NOT_READ or str(name).endswith("__")) or name == "__wrapped__"


def _layout(array: np.ndarray) -> tuple:
    return array.shape, array.dtype, array.strides


def _contents(array: np.ndarray) -> tuple:
    return array.shape, array.dtype, array.tobytes()


def _cell_contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return _MISSING
