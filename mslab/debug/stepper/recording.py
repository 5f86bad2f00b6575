"""What one call of a network did, as plain data."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mslab._base.columns import padded, width
from mslab._base.retelling import retold
from mslab._base.translation import tr, tr_later
from mslab.debug.source.places import Excerpt
from mslab.dispatch import Op
from mslab.graph.ir import CellCall, Node, Value

__all__ = ["Event", "RecordedTensor", "Recording", "Summary"]

HEADINGS = (
    tr_later("Layer"),
    tr_later("Type"),
    tr_later("Input"),
    tr_later("Output"),
    tr_later("Parameters"),
)
_MIXING = ("product", "convolution", "normalization", "pooling", "reduction", "weighting")


class Summary(NamedTuple):
    """The range and mean of the finite numbers, the share of zeros, and counts of the rest."""

    low: float
    high: float
    mean: float
    zeros: float
    nan: int
    inf: int
    minus_inf: int = 0  # of those `inf`

    @classmethod
    def of(cls, array: np.ndarray) -> Summary:
        if not array.size or array.dtype.kind not in "biufc":
            return cls(math.nan, math.nan, math.nan, 0.0, 0, 0)
        array = np.abs(array) if array.dtype.kind == "c" else array
        zeros = np.count_nonzero(array == 0) / array.size
        low, high, nan, inf = float(array.min()), float(array.max()), 0, 0
        if not (math.isfinite(low) and math.isfinite(high)):
            nan, inf = (int(np.count_nonzero(test(array))) for test in (np.isnan, np.isinf))
            counts = {"nan": nan, "inf": inf, "minus_inf": int(np.count_nonzero(array == -np.inf))}
            return cls.of(array[np.isfinite(array)])._replace(zeros=zeros, **counts)
        with np.errstate(all="ignore"):
            return cls(low, high, float(array.mean(dtype=np.float64)), zeros, nan, inf)


class RecordedTensor(Value):
    """A tensor at one moment: a value of the trace that keeps its numbers.

    Attributes:
        array: a copy of its numbers, or None past the recording's memory limit.
        name: for a parameter, its path from the recorded cell.
        made_by: the op that computed it, if one did.
        grad: its whole gradient, if one reached it.
        gradient_of: for a gradient, the value that it belongs to.
    """

    def __init__(self, array: np.ndarray, keep: bool = True, kind: Any = "result") -> None:
        super().__init__(kind, array.shape, array.dtype, (), array.copy("K") if keep else None)
        self._summary = None if keep else Summary.of(array)
        self.made_by: Event | None = None
        self.grad: RecordedTensor | None = None
        self.gradient_of: RecordedTensor | None = None

    @classmethod
    def on(cls, array: np.ndarray, kind: str = "result") -> RecordedTensor:
        """Without a copy, for an array that will not change."""
        value = cls(np.empty(0, array.dtype), kind=kind)
        value.shape, value.array = array.shape, array
        return value

    @property
    def is_weight(self) -> bool:
        """Whether it is a parameter, or a view of one such as `table.T`."""
        op = self.made_by
        is_view = op and op.op and op.op.kind == "view" and len(op.tensors) == 1
        return bool(self.name or (op and is_view and op.tensors[0].is_weight))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            assert self.array is not None
            self._summary = Summary.of(self.array)
        return self._summary

    @functools.cached_property
    def finite(self) -> bool:
        if self._summary is None and self.array is not None:  # quicker than a whole summary
            return self.dtype.kind not in "fc" or bool(np.isfinite(self.array).all())
        return not (self.summary.nan or self.summary.inf)

    def __repr__(self) -> str:
        return f"RecordedTensor({f'{self.name}, ' if self.name else ''}{self.shape}, {self.dtype})"


@dataclass(eq=False, repr=False)
class Event:
    """One thing that happened, and as its `children` the things that happened inside it.

    Attributes:
        kind: "cell", "function", "op", "line" (one that ran no op) or "parameter" (its gradient).
        name: the cell's class, or the name of the function, op or parameter.
        path: the cell that this is or lies in, such as "features.0". The recorded cell's is "".
        place: the learner's expression that caused it.
        variables: the local variables there, just before: each a tensor, or else a short text.
        inputs: tensors, and for an op also Python numbers. Backwards: the gradients that arrive.
        outputs: tensors. Backwards: the gradients that leave.
        parameters: a cell's own parameters, by attribute.
        settings: an op's attrs, or a cell's `extend_repr()` under the key "".
        node, call: what the trace holds on an op, and on a call of a cell.
        learners: whether the code inside it is the learner's own.
        mirrors: in the backward pass, the forward event whose gradient this is.
        failed: an exception ended it.
    """

    kind: str
    name: str
    path: str = ""
    place: Excerpt | None = None
    variables: dict[str, RecordedTensor | str] = field(default_factory=dict)
    inputs: list[Any] = field(default_factory=list)
    outputs: list[RecordedTensor] = field(default_factory=list)
    parameters: dict[str, RecordedTensor] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    node: Node | None = None
    call: CellCall | None = None
    learners: bool = False
    mirrors: Event | None = None
    failed: bool = False
    parent: Event | None = None
    children: list[Event] = field(default_factory=list)

    @property
    def op(self) -> Op | None:
        return self.node.op if self.node else None

    @property
    def cell(self) -> Any:
        return self.call.cell if self.call else None

    def walk(self) -> Iterator[Event]:
        """This event and all inside it, in the order in which they began."""
        yield self
        for child in self.children:
            yield from child.walk()

    def inside_out(self) -> Iterator[Event]:
        """The same, in the order in which they ended."""
        for child in self.children:
            yield from child.inside_out()
        yield self

    def ancestors(self) -> list[Event]:
        """The events around this one, from the outermost in."""
        return [*self.parent.ancestors(), self.parent] if self.parent else []

    @property
    def tensors(self) -> list[RecordedTensor]:
        """The inputs that are no plain numbers."""
        return [each for each in self.inputs if isinstance(each, RecordedTensor)]

    def moving(self, stand_ins: list[np.ndarray], padding: int) -> np.ndarray:
        """What an op that only moves numbers makes of these, in place of its first inputs."""
        assert self.op
        if self.op.kind == "copy":
            return stand_ins[0].reshape(self.outputs[0].shape)
        rest = [getattr(x, "array", x) for x in self.inputs[len(stand_ins) :]]
        settings = self.settings | ({"value": padding} if "value" in self.settings else {})
        return np.asarray(self.op.compute(*stand_ins, *rest, **settings))

    def __repr__(self) -> str:
        where = f" at {self.place}" if self.place else ""
        return f"<{'backward ' * bool(self.mirrors)}{self.kind} {self.name} {self.path!r}{where}>"


@dataclass(eq=False, repr=False)
class Recording:
    """One forward and backward pass. It prints as a table of layers.

    Attributes:
        forward: the call of the cell, then that of the loss.
        backward: the same in reverse, then one event for each trainable parameter.
        parameters: every parameter as it was at the start, by path.
        trainable: the paths of those that training would change.
        loss: the loss's value, if one was given.
        error: the exception that ended the run early, and `failure` the event that raised it.
        notes: what a reader should know, such as that the memory limit was reached.
        nbytes: the memory that its tensors take.
        weighted: the backward pass began with `sens`, and not with ones.
    """

    forward: list[Event] = field(default_factory=list)
    backward: list[Event] = field(default_factory=list)
    parameters: dict[str, RecordedTensor] = field(default_factory=dict)
    trainable: list[str] = field(default_factory=list)
    label: RecordedTensor | None = None
    loss: RecordedTensor | None = None
    error: Exception | None = None
    failure: Event | None = None
    notes: list[str] = field(default_factory=list)
    nbytes: int = 0
    weighted: bool = False

    @property
    def inputs(self) -> list[RecordedTensor]:
        return self.forward[0].inputs

    @property
    def outputs(self) -> list[RecordedTensor]:
        return self.forward[0].outputs

    @property
    def events(self) -> list[Event]:
        """Everything, forwards and then backwards."""
        return list(_walk(self.forward + self.backward))

    @property
    def calls(self) -> list[Event]:
        """Each call of a cell in the forward pass, in the order in which they began."""
        return [event for event in _walk(self.forward) if event.kind == "cell"]

    @property
    def ops(self) -> list[Event]:
        """Each op of the forward pass, in order."""
        return [event for event in _walk(self.forward) if event.kind == "op"]

    @property
    def gradients(self) -> dict[str, RecordedTensor | None]:
        """Each trainable parameter's gradient by path, or None where none arrived."""
        return {path: self.parameters[path].grad for path in self.trainable}

    @functools.cached_property
    def first_nonfinite(self) -> Event | None:
        """The first op, forwards or backwards, that made or met a NaN or a stray infinity."""
        events = (each for top in self.forward + self.backward for each in top.inside_out())
        return next((each for each in events if self.broken(each.tensors + each.outputs)), None)

    def broken(self, values: Iterable[RecordedTensor]) -> list[RecordedTensor]:
        """Those that hold NaN, or an infinity that is no mask's."""
        return [value for value in values if not value.finite and value not in self.masked]

    @functools.cached_property
    def masked(self) -> set[RecordedTensor]:
        """The tensors whose infinities are meant, as after `masked_fill(mask, -inf)`.

        Such an infinity was written down, not computed, and no sum or product spreads it.
        """
        given = (x for event in _walk(self.forward) for x in event.tensors if x.made_by is None)
        found = {x for x in given if x.name not in self.trainable and _stray(x) == {-math.inf}}
        for event in self.ops:
            masks = [value for value in event.tensors if value in found]
            numbers = [x for x in (*event.inputs, *event.settings.values()) if isinstance(x, float)]
            meant = {x for x in numbers if math.isinf(x)}.union(*map(_stray, masks))
            if masks and event.op and event.op.kind in _MIXING:  # a maximum gives none back
                while masks and not all(value.finite for value in event.outputs):
                    found.difference_update(masks)
                    masks = [x for m in masks if m.made_by for x in m.made_by.tensors if x in found]
            else:
                found.update(x for x in event.outputs if not x.finite and _stray(x) <= meant)
        return found

    def table(self) -> list[tuple[str, str, str, str, str]]:
        """For each call of a cell: its indented path, class, shapes in and out, and parameters."""
        rows, counted = [], set[str]()
        for call in self.calls or self.forward:
            depth = sum(each.kind == "cell" for each in call.ancestors())
            own = {value.name: value.size for value in call.parameters.values()}
            count = f"{sum(own.values()):,}" if own else ""
            count = tr("shared") if own and counted.issuperset(own) else count
            counted.update(own)
            output = tr("failed") if call.failed else _shapes(call.outputs)
            name = "  " * depth + (call.path or call.name)
            rows.append((name, call.name, _shapes(call.tensors), output, count))
        return rows

    def remarks(self) -> list[str]:
        """The lines below the table."""
        total = sum(value.size for value in self.parameters.values())
        trainable = sum(self.parameters[path].size for path in self.trainable)
        lines = [
            tr("{total:,} parameters, {trainable:,} trainable", total=total, trainable=trainable)
        ]
        if trainable == total:
            lines = [
                tr("{total:,} parameters, all trainable", total=total)
                if total
                else tr("No parameters")
            ]
        if self.loss and self.loss.size:
            mean = f"{self.loss.summary.mean:.6g}" if self.loss.finite else tr("not finite")
            lines.append(
                tr("Loss: {loss}", loss=mean)
                if self.loss.size == 1
                else tr("Mean loss: {loss}", loss=mean)
            )
        if first := self.first_nonfinite:
            lines.append(
                tr("First NaN or infinity: the gradient of {place}", place=_where(first))
                if first.mirrors
                else tr("First NaN or infinity: {place}", place=_where(first))
            )
        if self.failure:
            where, back = _where(self.failure), self.failure.mirrors
            lines.append(
                tr("Stopped in the gradient of {place}", place=where)
                if back
                else tr("Stopped in {place}", place=where)
            )
            lines.append(f"{type(self.error).__name__}: {self.error}")
        return [*lines, *map(retold, self.notes)]

    def __repr__(self) -> str:
        rows = [tuple(map(tr, HEADINGS)), *self.table()]
        widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([*map(padded, row[:-1], widths), padded(row[-1], widths[-1], ">")]).rstrip()
            for row in rows
        ]
        rule = "-" * width(lines[0])
        return "\n".join([lines[0], rule, *lines[1:], rule, *self.remarks()])


def _stray(value: RecordedTensor) -> set[float]:
    """Which of NaN and the two infinities it holds."""
    if value.finite:
        return set()
    _, _, _, _, nan, inf, minus = value.summary
    return {
        x for x, count in ((math.nan, nan), (math.inf, inf - minus), (-math.inf, minus)) if count
    }


def _walk(events: Iterable[Event]) -> Iterator[Event]:
    return (each for event in events for each in event.walk())


def _shapes(values: list[RecordedTensor]) -> str:
    return ", ".join(str(value.shape) for value in values[:3]) + ", ..." * (len(values) > 3)


def _where(event: Event) -> str:
    name = f"{event.name} ({event.path})" if event.path else event.name
    return (
        tr(
            "{name}, line {line}: {code}",
            name=name,
            line=event.place.span[0],
            code=event.place.text,
        )
        if event.place
        else name
    )
