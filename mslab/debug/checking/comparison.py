"""Running a cell beside a trusted one, to find the first layer at which they part."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from mslab._base.retelling import retold
from mslab._base.source import is_framework
from mslab._base.translation import tr, tr_later
from mslab.debug.checking import blame, pairing
from mslab.debug.checking.difference import Difference, describe, outside, size_of
from mslab.debug.checking.gradients import bprop_line, copied, input_names
from mslab.debug.checking.measuring import measure, random_seeds
from mslab.debug.checking.report import Comparison, Layer
from mslab.debug.stepper.recorder import check_callable, name_of, record
from mslab.debug.stepper.recording import Event, RecordedTensor, Recording
from mslab.nested import map_leaves
from mslab.nn.cell import Cell
from mslab.parameter import Parameter
from mslab.tensor import Tensor

_SAMPLES = 200  # of a NumPy reference's gradient that are measured


def compare(
    cell: Callable[..., Any],
    reference: Callable[..., Any],
    *inputs: Any,
    gradients: bool = True,
    share_weights: bool = True,
    tolerance: float | None = None,
) -> Comparison:
    """Run `cell` beside a trusted `reference`, and report where values or gradients first part.

    Neither is changed.

    Args:
        reference: another Cell, or a function that takes and returns NumPy arrays.
        gradients: if the values agree, compare the backward passes too.
        share_weights: lend our weights to the reference, except any that look uninitialised.
        tolerance: the difference that is allowed, as a share of the numbers' size. By default
            1e-4, or 1e-2 where `cell` computes in float16.
    """
    check_callable("cell", cell)
    check_callable("reference", reference)
    inputs = copied("compare", inputs)
    if tolerance is not None and (
        isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not float(tolerance) >= 0
    ):
        raise ValueError(f"tolerance is a small number such as 1e-4, but got {tolerance!r}.")
    return _Comparer(cell, reference, inputs, tolerance).run(gradients, share_weights)


class _Comparer:
    def __init__(self, cell: Any, reference: Any, inputs: tuple, tolerance: Any) -> None:
        self.cell, self.reference, self.inputs, self.tolerance = cell, reference, inputs, tolerance
        self.tensors = pairing.paired_tensors(cell, reference)

    def run(self, gradients: bool, share_weights: bool) -> Comparison:
        ours = record(self.cell, *self.inputs, backward=False)
        if self.tolerance is None:
            rough = any(each.dtype == np.float16 for op in ours.ops for each in op.outputs)
            self.tolerance = 1e-2 if rough else 1e-4
        self.result = result = Comparison((name_of(self.cell), name_of(self.reference)), ours)
        outputs = [each.array for each in ours.outputs if each.array is not None]
        seeds = random_seeds(outputs) if gradients and len(outputs) == len(ours.outputs) else []
        seeds = seeds if any(each.dtype.kind == "f" for each in seeds) else []
        sens = [Tensor(each) for each in seeds]
        if sens:
            result.recording = ours = record(self.cell, *self.inputs, sens=sens)
        expected = self.from_numpy()
        if expected is not None:
            self.against_numpy(expected, seeds)
        else:
            with pairing.lent(self.to_lend() if share_weights else []):
                theirs = record(self.reference, *self.inputs, backward=False)
                if sens and self.agree(ours.outputs, theirs.outputs):
                    theirs = record(self.reference, *self.inputs, sens=sens)
                if theirs.error:
                    raise theirs.error
                result.reference = theirs
                self.against_cell(ours, theirs)
        if ours.error and result.first is None:
            raise ours.error
        if ours.error:
            result.notes.append(
                tr(
                    "Later it raised {kind}: {message}",
                    kind=type(ours.error).__name__,
                    message=retold(str(ours.error)),
                )
            )
        if not ours.outputs and not ours.error:
            raise TypeError(f"{result.names[0]} returned no Tensor. Does it end with a return?")
        result.notes += ours.notes
        return result

    def to_lend(self) -> list[tuple[Tensor, Tensor]]:
        pairs = {
            path: (ours, theirs)
            for path, (ours, theirs) in self.tensors.items()
            if isinstance(theirs, Parameter) and pairing.is_learned(path, ours, theirs)
            if not blame.never_initialised(path, ours, theirs)
        }
        changed = [path for path, (a, b) in pairs.items() if not np.array_equal(a._data, b._data)]
        if changed:
            note = tr_later("The reference borrowed your values of {names}.")
            if len(changed) > 3:
                note = tr_later("The reference borrowed your values of {names} and {count} more.")
            self.result.notes.append(tr(note, names=", ".join(changed[:3]), count=len(changed) - 3))
        return [pairs[path] for path in changed]

    # Two arrays

    def allowed(self, theirs: np.ndarray, floor: float) -> np.ndarray:
        """`floor` is for results that should be 0, of which only rounding is left."""
        with np.errstate(all="ignore"):
            return self.tolerance * (np.abs(theirs.astype(complex)) + size_of(theirs) + floor)

    def agree(self, ours: list[RecordedTensor], theirs: list[RecordedTensor]) -> bool:
        return len(ours) == len(theirs) and all(
            a.shape == b.shape and not outside(x, y, self.allowed(y, 1e-3)).any()
            for a, b in zip(ours, theirs, strict=True)
            for x, y in [(_kept(a), _kept(b))]
        )

    def output_difference(self, call: Event, theirs: list[np.ndarray]) -> Difference | None:
        ours = [_kept(each) for each in call.outputs]
        if len(ours) != len(theirs):
            detail = tr(
                "The number of tensors is {count}, but should be {wanted}.",
                count=len(ours),
                wanted=len(theirs),
            )
            empty = np.empty(0)
            return Difference("values", call.path, tr("the outputs"), empty, empty, "shape", detail)
        floor = 1e-2 * min([1, *(size_of(_kept(x)) for x in call.tensors)])
        for position, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            what = tr("output {position}", position=position) if len(ours) > 1 else tr("the output")
            if found := describe(
                Difference("values", call.path, what, a, b), self.allowed(b, floor)
            ):
                return found
        return None

    # A NumPy function

    def from_numpy(self) -> list[np.ndarray] | None:
        """The reference's outputs, unless it is one that works on Tensors."""
        home = getattr(self.reference, "__module__", None) or ""
        if isinstance(self.reference, Cell) or home.startswith("mslab."):
            return None
        try:
            return self.call_numpy(map_leaves(lambda x: x._data.copy(), self.inputs))
        except TypeError as error:
            _, _, *within = traceback.walk_tb(error.__traceback__)
            if any(is_framework(frame.f_code) for frame, _ in within):
                return None
            raise

    def call_numpy(self, arrays: tuple) -> list[np.ndarray]:
        given = self.reference(*map_leaves(np.copy, arrays, np.ndarray))
        outputs = [np.asarray(x) for x in (given if isinstance(given, tuple) else (given,))]
        if any(each.dtype.kind not in "biufc" for each in outputs):
            raise TypeError(
                f"The reference must return NumPy arrays, but it returned {type(given).__name__}."
            )
        return outputs

    def against_numpy(self, expected: list[np.ndarray], seeds: list[np.ndarray]) -> None:
        result, call = self.result, self.result.recording.forward[0]
        if call.failed:
            return
        found, gradients = self.output_difference(call, expected), None
        if found:
            result.first = self.located(found, call, None)
        wide = map_leaves(_in_float64, self.inputs)
        arrays: list[np.ndarray] = []
        map_leaves(arrays.append, wide, np.ndarray)
        names, run = input_names(self.cell, self.inputs), partial(self.call_numpy, wide)
        for position, (array, value) in enumerate(zip(arrays, call.tensors, strict=False)):
            if result.first or not seeds or result.recording.error or array.dtype.kind != "f":
                continue
            ours = _kept(value.grad) if value.grad else np.zeros(value.shape)
            blank = Difference(
                "gradients", "", tr("the gradient of {name}", name=names[position]), ours, ours
            )
            wrong, count = measure(blank, array, run, seeds, _SAMPLES, self.tolerance)
            gradients = wrong is None if count else gradients
            if wrong:
                wrong.event = next(iter(result.recording.backward), call)
                result.first, wrong.place = wrong, bprop_line(self.cell, position)
        result.layers.append(Layer("", call.name, not found, gradients, call, None))

    # Another cell

    def against_cell(self, ours: Recording, theirs: Recording) -> None:
        result = self.result
        pairs = pairing.paired_calls(ours.forward[0], theirs.forward[0], self.agree)
        pairs = [(a, b) for a, b in pairs if not a.failed]
        values = [self.output_difference(a, [_kept(x) for x in b.outputs]) for a, b in pairs]
        for found, (a, b) in zip(values, pairs, strict=True):
            if found and result.first is None:
                result.first = self.located(found, a, b)
        slopes: dict[Event, bool] = {}
        if result.first is None and ours.backward and theirs.backward:
            mirrors = {
                each.mirrors: each for each in (*ours.events, *theirs.events) if each.mirrors
            }
            ended = [each.mirrors for top in ours.backward for each in top.inside_out()]
            order = {each: position for position, each in enumerate(ended)}
            alike = [(a, b) for a, b in pairs if self.agree(a.tensors, b.tensors)]
            for a, b in sorted(alike, key=lambda pair: order.get(pair[0], len(order))):
                found = self.gradient_difference(a, b, mirrors.get(a), mirrors.get(b))
                slopes[a] = found is None
                result.first = result.first or found
        result.layers = [
            Layer(a.path, a.name, found is None, slopes.get(a), a, b)
            for found, (a, b) in zip(values, pairs, strict=True)
        ]
        modes = [getattr(each, "training", None) for each in (self.cell, self.reference)]
        if result.first and set(modes) == {True, False}:
            result.notes.append(tr("Only one of the two is in training mode: see set_train."))

    def gradient_difference(
        self, a: Event, b: Event, ours: Event | None, theirs: Event | None
    ) -> Difference | None:
        """Compare what two calls pass back to their inputs and parameters."""
        stand_ins = [Tensor(0.0)] * len(a.tensors)
        names = input_names(a.cell or self.cell, stand_ins)
        wanted = list(zip(names, a.tensors, b.tensors, strict=False))
        whole = a.parent is None or hasattr(a.cell, "bprop")  # its sub-cells have no steps back
        weights = self.paired_weights(a.path, whole)
        arriving = [_kept(each) for each in ours.inputs] if ours else []
        for position, (name, x, y) in enumerate([*wanted, *weights]):
            elsewhere = x.name and not whole and y not in b.parameters.values()
            if x.dtype.kind != "f" or x.shape != y.shape or elsewhere:
                continue
            mine, others = (
                _total(x, [x.grad] if x.name and whole else _shares(x, ours)),
                _total(y, [y.grad] if x.name and whole else _shares(y, theirs)),
            )
            # A parameter's gradient adds up the rounding of all that arrives.
            sizes = [size_of(g) * (g.size**0.5 if x.name else 1) for g in arriving]
            floor = 1e-2 * max(sizes, default=0)
            blank = Difference(
                "gradients", a.path, tr("the gradient of {name}", name=name), mine, others
            )
            if found := describe(blank, self.allowed(others, floor)):
                found.event, found.reference_event = ours or a, theirs or b
                found.place = bprop_line(a.cell, None if x.name else position) or blame.place_of(a)
                if ours and theirs and a.parent and not self.agree(ours.inputs, theirs.inputs):
                    found.what = tr("the gradient that reaches {path}", path=a.path)
                    found.layer = _holder(a)
                return found
        return None

    def paired_weights(
        self, path: str, below: bool
    ) -> Iterator[tuple[str, RecordedTensor, RecordedTensor]]:
        ours, theirs = self.result.recording, self.result.reference
        paths = {id(each): name for name, each in pairing.tensors_of(self.reference).items()}
        for name, (_, other) in self.tensors.items():
            owner = name.rpartition(".")[0]
            inside = owner == path or (below and f"{owner}.".startswith(f"{path}." * bool(path)))
            if (
                inside
                and theirs
                and name in ours.trainable
                and paths.get(id(other)) in theirs.trainable
            ):
                yield name, ours.parameters[name], theirs.parameters[paths[id(other)]]

    # Whose fault it is

    def located(self, found: Difference, call: Event, other: Event | None) -> Difference:
        """A layer that was given other values is not at fault: the code before it is."""
        if other and call.parent and not self.agree(call.tensors, other.tensors):
            for a, b in zip(call.tensors, other.tensors, strict=False):
                given = Difference(
                    "values",
                    _holder(call),
                    tr("the input of {layer}", layer=call.path),
                    _kept(a),
                    _kept(b),
                )
                if describe(given, self.allowed(given.theirs, 1e-3)):
                    given.event, given.reference_event = a.made_by or call, b.made_by or other
                    given.place = blame.place_of(given.event)
                    return given
        found.event, found.reference_event = call, other
        found.place = blame.line_within(call, found.kind)
        blame.parameter(found, call, self.cell, self.tensors)
        return found


def _holder(call: Event) -> str:
    """The path of the cell whose code made this call."""
    return next((each.path for each in call.ancestors()[::-1] if each.kind == "cell"), "")


def _in_float64(x: Tensor) -> np.ndarray:
    return x._data.astype(np.float64 if x._data.dtype.kind == "f" else x._data.dtype)


def _kept(value: RecordedTensor) -> np.ndarray:
    if value.array is None:
        raise ValueError("These tensors are too large to compare. Pass fewer samples, as in x[:2].")
    return value.array


def _shares(value: RecordedTensor, mirror: Event | None) -> list[RecordedTensor | None]:
    return [each for each in mirror.outputs if each.gradient_of is value] if mirror else []


def _total(value: RecordedTensor, parts: list[RecordedTensor | None]) -> np.ndarray:
    return sum((_kept(each) for each in parts if each), np.zeros(value.shape, value.dtype))
