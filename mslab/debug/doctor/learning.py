"""A bad start: first weights and inputs. A suspicion counts only if a trial bears it out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mslab import nn
from mslab._base.translation import sentences, tr
from mslab.debug.doctor import replica
from mslab.debug.doctor.case import Case, finding, plain_op, rms
from mslab.debug.doctor.findings import Finding
from mslab.graph.ir import Node, Value
from mslab.ops.nn import kernel_ops

PATIENCE = 20_000  # steps within which a slow start must end: about ten epochs of MNIST


def symmetric_start(case: Case) -> Iterator[Finding]:
    program = case.program
    feeding = program.before(x for node in program.layers.values() for x in node.inputs)
    hidden = [slot for slot, node in program.layers.items() if node.outputs[0] in feeding]
    alike = [slot for slot in hidden if _rows_alike(case.run.start[slot], 0)]
    alike = [slot for slot in alike if program.weights[slot].requires_grad]
    if not alike:
        return
    # Equal weights part if what follows them differs, as after a residual branch that starts at 0.
    still = [slot for slot in alike if _rows_alike(case.end[slot], 1e-3)]
    slot = (still or alike)[0]
    start = case.run.start[slot]
    units, name = len(start), case.name(slot)
    evidence = (
        tr(
            "The first weights of the {units} units of {name} are all {flat:g}, so they all "
            "compute the same.",
            units=units,
            name=name,
            flat=start.flat[0],
        )
        if start.min() == start.max()
        else tr(
            "The first weights of the {units} units of {name} are equal, so they all "
            "compute the same.",
            units=units,
            name=name,
        )
    )
    evidence += tr(" After {steps} steps they still do.", steps=case.steps) if still else ""
    redrawn = [each for each in program.layers if _rows_alike(case.run.start[each], 0)]
    found = finding(
        "symmetric_start",
        tr("All units of a layer start alike"),
        sentences(evidence, case.course),
        tr(
            "Start the weights at random values: weight_init={good_initializer}.",
            good_initializer=case.good_initializer,
        ),
        [line for each in (slot, *alike) for line in case.start_lines(each)],
        attempt=case.attempt(
            tr("Drew random weights"), False, not still, start=case.fresh_start(redrawn)
        ),
        units=units,
    )
    if (still and case.steps > 1) or (case.poor and case.cures(found)):
        yield found


def _rows_alike(weight: np.ndarray, tolerance: float) -> bool:
    return len(weight) > 1 and np.abs(weight - weight[0]).max() <= tolerance * np.abs(weight).max()


def unscaled_inputs(case: Case) -> Iterator[Finding]:
    program = case.program
    node = next(iter(program.layers.values()), None)
    if node is None or node.op.kind == "lookup" or not program.features:
        return
    position, slot = next((i, x) for i, x in enumerate(node.inputs) if x in program.fed)
    inputs = case.column(slot)
    size = rms(inputs)
    if not (size > 10 or (0 < size < 0.01 and case.poor)) or not math.isfinite(size):
        return
    low, high = inputs.min(), inputs.max()
    if 0 <= low < 30 and 127 < high <= 255 and inputs[0].size >= 64:
        change, centre, scale = tr("Divided the inputs by 255"), np.array(0), np.array(255)
        fix = tr("Bring the pixels to between 0 and 1: vision.Rescale(1 / 255, 0), or x / 255.")
    else:
        # Images have one scale. The columns of a table each have their own.
        axis = 0 if inputs.ndim == 2 and inputs.shape[1] < 64 else None
        change, centre, scale = tr("Standardised the inputs"), inputs.mean(axis), inputs.std(axis)
        scale = np.where(scale > 0, scale, 1)
        code = "(x - x.mean(0)) / x.std(0)" if axis == 0 else "(x - x.mean()) / x.std()"
        fix = tr("Bring the inputs to a mean of 0 and a size of 1: {code}.", code=code)
        fix += tr(" Is the data divided twice?") if size < 1 else ""
    scaled = plain_op(lambda x: ((x - centre) / scale).astype(x.dtype), lambda g, out, x: g)
    found = finding(
        "unscaled_inputs",
        tr("The inputs are not scaled"),
        tr(
            "They run from {low:.3g} to {high:.3g}, with a typical size of {size:.3g}. "
            "Initializers and learning rates are made for inputs of about 1. {course}",
            low=low,
            high=high,
            size=size,
            course=case.course,
        ),
        fix,
        case.scaling_lines(program.features[0]),
        attempt=case.attempt(change, program=program.inserting(scaled, node, position)),
        lowest=low,
        highest=high,
        typical_size=size,
    )
    trial = found.try_fix()
    if (trial.helped and not trial.loss_after > 0.75 * trial.loss_before) or case.proved(found):
        yield found
    elif trial.helped:
        case.notes.append(
            tr(
                "The inputs reach {high:.3g}, which costs a little. {verdict}",
                high=high,
                verdict=trial.verdict,
            )
        )
    elif case.learnt:
        case.notes.append(
            tr(
                "The inputs reach {high:.3g}, which was suspect. {verdict}",
                high=high,
                verdict=trial.verdict,
            )
        )


def _signal(case: Case, values: dict[Value, np.ndarray]) -> float:
    """How much the last layer's output varies between samples, for an input that varies by 1."""
    layers = case.program.layers  # a last layer may well start at 0
    nodes = [layers[slot] for slot in layers if case.run.start[slot].any()] or [*layers.values()]
    given = next(values[slot] for slot in nodes[0].inputs if slot in case.program.fed)
    given = values[nodes[0].outputs[0]] if given.dtype.kind != "f" else given
    output = values[nodes[-1].outputs[0]].astype(np.float64)
    return rms(output - output.mean(0)) / (rms(given - given.mean(0)) or math.inf)


def _gain(case: Case, slot: Value) -> float:
    """By how much a layer's first weights multiply the size of what passes."""
    return rms(case.run.start[slot]) * math.sqrt(case.run.start[slot][0].size)


def exploding(case: Case) -> Iterator[Finding]:
    layers = [slot for slot, node in case.program.layers.items() if node.op.kind != "lookup"]
    large = [slot for slot in layers if _gain(case, slot) > 2]
    if not large or not case.poor or _signal(case, case.at_start) < 15:
        return
    worst, signal = max(large, key=lambda slot: _gain(case, slot)), _signal(case, case.at_start)
    gradient = max(case.first_gradients.values())
    found = finding(
        "exploding_gradients",
        tr("The gradients explode"),
        tr(
            "The first weights are so large that the signal grows {signal:.3g} times on its "
            "way through {count} layers, {gain:.2g} times in {name}. Gradients reach "
            "{gradient:.3g} per weight at the first step. {course}",
            signal=signal,
            count=len(layers),
            gain=_gain(case, worst),
            name=case.name(worst),
            gradient=gradient,
            course=case.course,
        ),
        tr(
            "Start with smaller weights: weight_init={good_initializer}.",
            good_initializer=case.good_initializer,
        ),
        [line for slot in (worst, *large) for line in case.start_lines(slot)],
        attempt=case.attempt(tr("Drew smaller weights"), start=case.fresh_start(layers)),
        growth=signal,
        gradient=gradient,
    )
    yield from case.proved(found)


def _is_starved(case: Case) -> bool:
    """Whether the run is stuck, and hardly anything of the input reached the output at first."""
    calm = not case.broke and case.run.peak < 2 * case.first_loss
    deep = len(case.program.layers) > 1 and case.program.samples > 1
    stuck = case.left(case.last_loss) > 0.7
    return calm and deep and stuck and _signal(case, case.at_start) < 3e-3


def _sigmoids(case: Case) -> list[Node]:
    """The Sigmoids between the layers, if there are enough of them to smother the gradient."""
    found = [node for node in case.activations if node.op is kernel_ops.sigmoid]
    return found if len(found) > 2 else []


def slow_start(case: Case) -> str | None:
    """Small weights feed each other, until the loss falls at once. Let a copy train on, and see."""
    if not _is_starved(case) or _sigmoids(case) or _signal(case, case.at_start) < 1e-9:
        return None
    goal, more = 0.75 * min(case.last_loss, case.chance), max(PATIENCE - case.steps, 500)
    setup = replace(case.setup.at(case.setup.curve[-1]), start=case.end)
    losses = replica.train(case.run, setup, more, case.clock.allow(2), goal).losses
    if not np.mean(losses[-20:]) < goal:
        return None
    return tr(
        "The loss is still {recent:.3g}, but this is a slow start and no fault: the "
        "first weights were small, and a copy that trained on began to learn within "
        "{count:,} more steps. Train on, or start with weight_init={good_initializer}.",
        recent=case.run.course.recent,
        count=len(losses),
        good_initializer=case.good_initializer,
    )


def vanishing(case: Case) -> Iterator[Finding]:
    if not _is_starved(case):
        return
    program, layers = case.program, list(case.program.layers)
    first, *_, last = case.first_gradients.values()
    smallest = min(layers, key=lambda slot: _gain(case, slot))
    lines: list[Any] = case.start_lines(smallest)
    change, fix = (
        tr("Drew larger weights"),
        tr("Start with weight_init={good_initializer}.", good_initializer=case.good_initializer),
    )
    if sigmoids := _sigmoids(case):
        program = program.replacing(dict.fromkeys(sigmoids, kernel_ops.relu))
        change = tr("Put ReLU for Sigmoid, with He's weights")
        fix = tr(
            "Each Sigmoid passes on a quarter of the gradient at most. Use nn.ReLU between "
            'the layers, with weight_init="he_uniform".'
        )
        cell = sigmoids[0].cell
        lines[:0] = [cell._mslab_made_at if type(cell) is nn.Sigmoid else None, sigmoids[0].line]
    signal, start = _signal(case, case.at_start), case.fresh_start(layers, program)
    passing = (
        tr(
            "Only {signal:.2g} of the input's variation gets through the {count} layers.",
            signal=signal,
            count=len(layers),
        )
        if signal
        else tr(
            "Nothing of the input's variation gets through the {count} layers.", count=len(layers)
        )
    )
    found = finding(
        "vanishing_gradients",
        tr("The gradients vanish"),
        tr(
            "At the first step they are {first:.2g} per weight in {name} and {last:.2g} in "
            "{name2}. {passing} {course}",
            first=first,
            name=case.name(layers[0]),
            last=last,
            name2=case.name(layers[-1]),
            passing=passing,
            course=case.course,
        ),
        fix,
        lines,
        attempt=case.attempt(change, program=program, start=start),
        first_layer=first,
        last_layer=last,
        signal=signal,
    )
    yield from case.proved(found)
