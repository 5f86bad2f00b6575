"""Replaying a failed forward pass, to learn where each tensor came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from mslab import nn
from mslab._base.source import Span, is_framework, learners_calls
from mslab.autograd import identity
from mslab.debug.errors.sandbox import Abandoned, sandbox
from mslab.dispatch import Step
from mslab.graph.ir import Value
from mslab.graph.trace import Tracer
from mslab.nested import map_leaves
from mslab.tensor import Tensor, wrap

WRAPPERS = ("mslab.nn.wrap", "mslab.nn.loss_scale", "mslab.train.amp")
_HOLDERS = ("mslab.nn.layers.container", *WRAPPERS)


def is_layer(cell: Any) -> bool:
    """Whether this is one of mslab's own layers or losses, whose insides need not be shown."""
    construct = type(cell).construct
    code = getattr(construct, "__code__", None)
    return code is not None and is_framework(code) and construct.__module__ not in _HOLDERS


@dataclass(eq=False)
class Provenance:
    """How one tensor came about: as input number `position`, from a `layer`, or from an `op`."""

    array: np.ndarray
    parents: tuple[Provenance, ...] = ()
    position: int | None = None
    layer: Any = None
    op: str = ""
    call: Span | None = None  # the learner's expression that was running
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = max((each.depth + 1 for each in self.parents), default=0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def parent(self) -> Provenance | None:
        return max(self.parents, key=lambda each: each.depth, default=None)

    def path(self) -> list[Provenance]:
        """The longest way from an input to this tensor."""
        path = [self]
        while parent := path[-1].parent:
            path.append(parent)
        return path[::-1]

    def ancestors(self) -> Iterator[Provenance]:
        seen, waiting = {self}, [self]
        while waiting:
            yield (origin := waiting.pop())
            waiting += [each for each in origin.parents if each not in seen]
            seen.update(origin.parents)


class _Through(BaseException):
    """The forward pass is over."""


class Replay(Tracer):
    """One more run of `function`, which ends where gradients or the optimizer would begin."""

    def __init__(self, function: Callable[..., Any], inputs: dict[int | str, Any]) -> None:
        super().__init__()
        self.error: Exception | None = None
        self.passed = False
        self.gave_none: Any = None  # the last cell that returned nothing, before its callers did
        self.arguments: dict[CodeType, tuple] = {}  # the latest of each `construct`
        self._origins: dict[Value, Provenance] = {}
        self._arguments: list[tuple] = []
        inputs = map_leaves(lambda x: wrap(x._data.view()) if type(x) is Tensor else x, inputs)
        for position, value in enumerate(inputs.values()):
            self._note(self.values_in(value), (), position=position)
        args = [value for key, value in inputs.items() if isinstance(key, int)]
        kwargs = {key: value for key, value in inputs.items() if isinstance(key, str)}
        try:
            with sandbox(self):
                function(*args, **kwargs)
            self.passed = True
        except _Through:
            self.passed = True
        except (Abandoned, SystemExit):
            pass
        except Exception as error:
            self.error = error

    @property
    def cells_done(self) -> int:
        """How many calls of cells returned."""
        return len(self.calls) - len(self.cells)

    def origin(self, tensor: Tensor) -> Provenance | None:
        return self._origins.get(self.value_of(tensor._data))

    def _note(self, outputs: Iterable[Value], inputs: Sequence[Value], **how: Any) -> None:
        if any(map(is_layer, self.cells)):
            return
        parents = tuple(filter(None, map(self._origins.get, inputs)))
        call = next(iter(learners_calls(1)), None)
        for value in outputs:
            if value not in inputs or value not in self._origins:
                self._origins[value] = Provenance(self.arrays[value], parents, call=call, **how)

    def created(self, array: np.ndarray) -> None:
        self._note([self.value_of(array)], (), op="Tensor")

    def after(self, step: Step) -> None:
        node = self.node_of(step)
        if node.op is identity and node.inputs[0] in self._origins:
            self._origins[node.outputs[0]] = self._origins[node.inputs[0]]
        else:
            self._note(node.outputs, node.values, op=node.op.name)

    def backward(self, step: Step | None) -> None:
        raise _Through

    def enter(self, cell: Any, args: tuple) -> None:
        if isinstance(cell, nn.Optimizer):
            raise _Through
        super().enter(cell, args)
        self._arguments.append(args)
        if not is_layer(cell) and (code := getattr(cell.construct, "__code__", None)):
            self.arguments[code] = args

    def leave(self, cell: Any, output: Any) -> None:
        super().leave(cell, output)
        args = self._arguments.pop()
        if is_layer(cell):
            self._note(self.values_in(output), self.values_in(args), layer=cell)
        if output is None and self.gave_none not in cell.cells():
            self.gave_none = cell
