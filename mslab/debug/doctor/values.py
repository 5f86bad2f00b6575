"""Faults that show in the numbers inside the network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mslab._base.translation import listed, tr
from mslab.debug.doctor import replica
from mslab.debug.doctor.case import (
    RECTIFIERS,
    SQUASHERS,
    Case,
    finding,
    finite,
    layer_around,
    lines_of,
    rms,
)
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.watcher import Batch, Onset
from mslab.dispatch import Step
from mslab.graph.ir import Node, Value
from mslab.listeners import Listener, listening
from mslab.ops.nn import kernel_ops


def first_nan(case: Case) -> Iterator[Finding]:
    if not case.broke:
        return
    program, onset = case.program, case.run.onset
    step = onset.step if onset else case.steps
    whole = [onset.batch] if onset and len(onset.batch) == len(program.inputs) else []
    for slot in [x for x in (*program.features, program.label) if x is not None]:
        index = program.inputs.index(slot)
        arrays = [batch[index] for batch in [*case.run.batches, *whole]]
        a_mask = slot in program.features[1:] and all(map(_is_masked, arrays))
        if not a_mask and (bad := max(map(_bad, arrays))):
            yield finding(
                "nan",
                tr("The data holds NaN or infinity"),
                tr(
                    "In one batch, {bad:,} of the labels are not finite. {course}",
                    bad=bad,
                    course=case.course,
                )
                if slot == program.label
                else tr(
                    "In one batch, {bad:,} of the inputs are not finite. {course}",
                    bad=bad,
                    course=case.course,
                ),
                tr(
                    "Drop or fill those samples first: np.isfinite(array) finds them. A division "
                    "by a standard deviation of 0 is a common source."
                ),
                case.data_lines(slot),
                step=step,
                largest_input=0,
            )
            return
    culprit = _culprit(case, onset) if onset and whole and finite(onset.weights) else None
    if culprit is None and case.as_written.broke:  # it began earlier, or Dropout had a part
        onset = replica.just_before(case.run, case.setup, len(case.as_written.losses))
        if finite(onset.weights):  # or else the update broke them, and no op is at fault
            culprit, step = _culprit(case, onset), onset.step
    if case.run.course.plunged:  # whichever op overflowed first is not the cause
        course = case.run.course
        evidence = tr(
            "Before that, the loss fell from {first:.3g} to {lowest:.3g}.",
            first=course.first,
            lowest=course.lowest,
        )
        fix = tr("Is the loss meant to go below 0? Does each of its terms have the right sign?")
        line = program.maker[program.loss].line
        yield finding("nan", tr("The numbers overflowed"), evidence, fix, [line], step=step)
        return
    if culprit is None:
        evidence = tr("{course} A copy did not show which op it came from.", course=case.course)
        fix = tr("Is the learning rate too high? Is each log, sqrt and division guarded against 0?")
        lines = case.rate_lines()
        yield finding("nan", tr("Weights became NaN or infinite"), evidence, fix, lines, step=step)
        return
    node, inputs, going_back = culprit
    name, arrays = node.op.name, [np.asarray(each) for each in inputs if np.size(each)]
    ranges = listed(
        tr("from {min:.3g} to {max:.3g}", min=each.min(), max=each.max()) for each in arrays[:2]
    )
    if going_back:
        title = tr("The first NaN or infinity comes from the gradient of {name}", name=name)
        evidence = tr(
            "At step {step}, the gradient of {name} turned finite inputs, {ranges}, into "
            "NaN or infinity.",
            step=step,
            name=name,
            ranges=ranges,
        )
    else:
        title = tr("The first NaN or infinity comes from {name}", name=name)
        evidence = tr(
            "At step {step}, {name} turned finite inputs, {ranges}, into NaN or infinity.",
            step=step,
            name=name,
            ranges=ranges,
        )
    yield finding(
        "nan",
        title,
        evidence,
        _remedy(node, arrays),
        [node.line],
        step=step,
        largest_input=max((np.abs(each).max() for each in arrays), default=0),
    )


def _remedy(node: Node, arrays: list[np.ndarray]) -> str:
    """The usual 1e-7 guards against 0 and against rounding, but not against negative numbers."""
    name = node.op.name
    root = name == "Pow" and arrays[0].max() < 1e6 and bool(np.any(arrays[-1] % 1))
    if (root or name in ("Log", "Sqrt", "Rsqrt")) and arrays[0].min() < -1e-3:
        return tr(
            "Its input is negative, so adding a tiny number will not help. Is that value a "
            "logarithm or a raw score already? If it should be positive, as a variance is, "
            "make it so with ops.softplus or ops.exp."
        )
    return node.op.remedy or tr("Keep its inputs within the range that it is defined for.")


def _bad(value: Any) -> int:
    return int(np.count_nonzero(~np.isfinite(value)))


def _is_masked(value: Any) -> bool:
    """Whether all that is not finite in it is the -inf with which masks hide a score."""
    return bool(np.all(np.less(value, np.inf)))


def _culprit(case: Case, onset: Onset) -> tuple[Node, Sequence[Any], bool] | None:
    """The node that made the first NaN, its inputs, and whether it was its gradient that did."""
    program, spy = case.program, _Spy()
    if [x.shape for x in onset.batch] != [slot.shape for slot in program.inputs]:
        onset = onset._replace(batch=_filled(case, onset.batch))
    with listening(spy):
        weights = replica.tensors(onset.weights)
        tensors = replica.gradients(program, weights, onset.batch, list(weights))[0]
    values = {slot: getattr(each, "_data", each) for slot, each in tensors.items()}
    # Walk back from the loss. An infinity that does not reach it, or that a mask put, is no fault.
    unlearned = [x for x in values if x not in program.learned and _bad(values[x])]
    masks = program.after(x for x in unlearned if x not in program.fed or x in program.inputs)
    slot: Any = program.loss
    node = None
    while slot in program.maker and _bad(values[slot]):
        node = program.maker[slot]
        unmasked = [x for x in node.inputs if not (x in masks and _is_masked(values[x]))]
        slot = next((each for each in unmasked if _bad(values[each])), None)
    if node:
        return node, [values[each] for each in node.inputs], False
    for node in program.nodes if spy.culprit else ():
        if node.outputs and values[node.outputs[0]] is spy.culprit.outputs[0]:  # type: ignore[union-attr]
            return node, [values[each] for each in node.inputs], True
    return None


def _filled(case: Case, batch: Batch) -> Batch:
    """A short last batch, repeated up to the usual size."""
    shapes = [slot.shape for slot in case.program.inputs]
    return tuple(np.resize(array, shape) for array, shape in zip(batch, shapes, strict=True))


class _Spy(Listener):
    """Finds the step whose gradient is the first that is not finite."""

    culprit: Step | None = None
    _current: Step | None = None

    def backward(self, step: Step | None) -> None:
        self._current = step

    def after(self, step: Step) -> None:
        if self._current and not self.culprit and any(map(_bad, step.outputs)):
            self.culprit = self._current


def dead_share(outputs: Sequence[np.ndarray]) -> float:
    """The share of the units (or channels) that gave 0 for every sample."""
    joined = np.concatenate(outputs)
    axis = 1 if joined.ndim == 4 else -1
    return float((~np.moveaxis(joined, axis, 0).reshape(joined.shape[axis], -1).any(1)).mean())


def dead_units(case: Case) -> Iterator[Finding]:
    for node in case.activations if case.poor else ():
        layer, slot = case.layer_before(node), node.outputs[0]
        if node.op not in RECTIFIERS or layer is None:
            continue
        share = dead_share([values[slot] for values in case.at_end])
        if share >= 0.8:
            before = dead_share([case.at_start[slot]])
            bias = getattr(case.program.owner(layer), "bias", None)
            starts = [case.run.start[x] for x, w in case.program.weights.items() if w is bias]
            by_bias = any(start.max() < 0 for start in starts)
            start = case.fresh_start(case.program.layers)
            yield finding(
                "dead_units",
                tr("The units of {name} are dead", name=case.name(layer)),
                tr(
                    "{share:.0%} of them give 0 for every sample after ReLU ({before:.0%} at the "
                    "start). A dead unit gets no gradient, so it stays dead.",
                    share=share,
                    before=before,
                ),
                tr(
                    'Start the biases at "zeros" and the weights with {good_initializer}, or use '
                    "nn.LeakyReLU.",
                    good_initializer=case.good_initializer,
                ),
                case.start_lines(layer, "bias_init" if by_bias else "weight_init"),
                attempt=case.attempt(tr("Drew the weights anew, with biases of 0"), start=start),
                share=share,
                share_at_start=before,
            )
            return


def _saturated_share(node: Node, output: np.ndarray) -> float:
    centred = output if node.op is kernel_ops.tanh else 2 * output - 1
    return float((np.abs(centred) > 0.97).mean())


def saturated_units(case: Case) -> Iterator[Finding]:
    bends = [node for node in case.activations if node.op in SQUASHERS]
    for node in bends if case.poor else ():
        layer, slot = case.layer_before(node), node.outputs[0]
        share, before = (_saturated_share(node, v[slot]) for v in (case.at_end[-1], case.at_start))
        if min(share, 1.5 * before) >= 0.6 or share > 0.9:
            assert layer is not None
            start = case.fresh_start(case.program.layers)
            yield finding(
                "saturated_units",
                tr("The units of {name} are saturated", name=case.name(layer)),
                tr(
                    "{share:.0%} of their values lie on the flat ends of {name} ({before:.0%} at "
                    "the start), where almost no gradient passes.",
                    share=share,
                    name=node.op.name,
                    before=before,
                ),
                tr(
                    "Start with smaller weights: weight_init={good_initializer}.",
                    good_initializer=case.good_initializer,
                ),
                case.start_lines(layer),
                attempt=case.attempt(tr("Drew smaller weights"), start=start),
                share=share,
                share_at_start=before,
            )
            return


def constant_inputs(case: Case) -> Iterator[Finding]:
    program = case.program
    if program.label is None:
        return

    def is_constant(slot: Value) -> bool:
        arrays = [batch[program.inputs.index(slot)] for batch in case.run.batches]
        return all((array == arrays[0][0]).all() for array in arrays)

    if all(map(is_constant, program.features)) and not is_constant(program.label):
        sample = case.batches[0][program.inputs.index(program.features[0])][0]
        low, high, count = sample.min(), sample.max(), len(case.run.batches)
        yield finding(
            "constant_inputs",
            tr("All samples have the same input"),
            tr(
                "The labels differ, but in all {count} batches examined every input is "
                "{low:.3g} everywhere. No network can tell such samples apart.",
                count=count,
                low=low,
            )
            if low == high
            else tr(
                "The labels differ, but in all {count} batches examined every input is the "
                "same. No network can tell such samples apart.",
                count=count,
            ),
            tr(
                "Print a batch after each step that prepares the data. Look for a factor of 0 "
                "(1 // 255 is 0: write 1 / 255), a cast of fractions to int, or an index that "
                "stays."
            ),
            case.scaling_lines(program.features[0]),
            lowest=low,
            highest=high,
        )


def constant_output(case: Case) -> Iterator[Finding]:
    program, end = case.program, case.at_end[-1]
    if program.samples < 2 or case.broke or program.prediction is None or case.batch_axis:
        return
    network = program.before([program.prediction]) & program.after(program.features)

    def varies(slot: Value, values: dict[Value, np.ndarray]) -> bool:
        array = values[slot]
        if slot not in network or np.shape(array)[:1] != (program.samples,):
            return False
        return bool((array[1] != array[0]).any() or (array != array[0]).any())

    for node in program.useful:
        slot = node.outputs[0]
        if slot not in network or slot.shape[:1] != (program.samples,):
            continue
        # A signal that has faded until rounding takes the rest is another story.
        given = [end[each] for each in node.inputs if varies(each, end)] * (not varies(slot, end))
        if not any(rms(each - each.mean(0)) > 1e-4 * rms(each) for each in given):
            continue
        # A step inside a layer may well be constant. It counts if the layer's result is.
        call = layer_around(node)
        slot = program.passages[call].outputs[0] if call else slot
        unclear = slot.dtype.kind != "f" or slot.shape[:1] != (program.samples,)
        if unclear or any(varies(slot, values) for values in case.at_end):
            continue
        if varies(program.prediction, end) and not (call and case.poor):
            continue
        low, high = end[slot].min(), end[slot].max()
        evidence = (
            tr(
                "Its input differs from sample to sample, but its output is {low:.3g} "
                "everywhere for all {samples} samples of a batch.",
                low=low,
                samples=program.samples,
            )
            if low == high
            else tr(
                "Its input differs from sample to sample, but its output is the same for all "
                "{samples} samples of a batch.",
                samples=program.samples,
            )
        )
        yield finding(
            "constant_output",
            tr("The output of {cell_name} is constant", cell_name=case.cell_name(call.cell))
            if call
            else tr("The output of the op {name} is constant", name=node.op.name),
            tr("{evidence} Nothing after it can depend on the input.", evidence=evidence),
            tr(
                "Check its settings: a scale or a weight that is 0 and is not trained, or a "
                "normalisation or softmax over a single value."
            ),
            lines_of(node),
            lowest=low,
            highest=high,
        )
        return


def starts_constant(case: Case) -> bool:
    """Whether the network gave all samples the same answer before any training."""
    answers = case.at_start[case.program.prediction or case.program.loss]
    return bool(answers.ndim and (answers == answers[0]).all())
