"""Why a well-wired network learns badly. A suspicion counts only if a trial bears it out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mslab import nn
from mslab.debug.doctor import replica
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, finding, plain_op, rms
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.replica import Outcome, Setup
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
        f"The first weights of the {units} units of {name} are all {start.flat[0]:g}, so they all "
        "compute the same."
        if start.min() == start.max()
        else f"The first weights of the {units} units of {name} are equal, so they all compute the "
        "same."
    )
    evidence += f" After {case.steps} steps they still do." if still else ""
    redrawn = [each for each in program.layers if _rows_alike(case.run.start[each], 0)]
    found = finding(
        "symmetric_start",
        "All units of a layer start alike",
        f"{evidence} {case.course}",
        f"Start the weights at random values: weight_init={case.good_initializer}.",
        [line for each in (slot, *alike) for line in case.start_lines(each)],
        attempt=case.attempt("Drew random weights", start=case.fresh_start(redrawn)),
        units=units,
    )
    if (still and case.steps > 1) or (case.poor and cures(case, found)):
        yield found


def _rows_alike(weight: np.ndarray, tolerance: float) -> bool:
    return len(weight) > 1 and np.abs(weight - weight[0]).max() <= tolerance * np.abs(weight).max()


def cures(case: Case, found: Finding) -> bool:
    """Whether its fix makes a large difference, and not just some."""
    trial = found.try_fix()
    before, after = case.left(trial.loss_before), case.left(trial.loss_after)
    return trial.helped and (_far_better(after, before) or (after < 1.5 and before > 10))


def _far_better(new: float, old: float) -> bool:
    """Both are shares of the chance level. Noisy data leaves much of it even to the best."""
    return new < min(old, 1) - 0.1 and (new < 0.6 * old or 1 - old < 0.35 * (1 - new))


def unscaled_inputs(case: Case) -> Iterator[Finding]:
    program = case.program
    node = next(iter(program.layers.values()), None)
    if node is None or node.op.kind == "lookup" or not program.features:
        return
    position, slot = next((i, x) for i, x in enumerate(node.inputs) if x in program.fed)
    inputs = np.concatenate([values[slot] for values in case.at_end])
    size = rms(inputs)
    if not (size > 10 or (0 < size < 0.01 and case.poor)) or not math.isfinite(size):
        return
    low, high = inputs.min(), inputs.max()
    if low >= 0 and 127 < high <= 255 and inputs[0].size >= 64:
        change, centre, scale = "Divided the inputs by 255", np.array(0), np.array(255)
        fix = "Bring the pixels to between 0 and 1: vision.Rescale(1 / 255, 0), or x / 255."
    else:
        # Images have one scale. The columns of a table each have their own.
        axis = 0 if inputs.ndim == 2 and inputs.shape[1] < 64 else None
        change, centre, scale = "Standardised the inputs", inputs.mean(axis), inputs.std(axis)
        scale = np.where(scale > 0, scale, 1)
        code = "(x - x.mean(0)) / x.std(0)" if axis == 0 else "(x - x.mean()) / x.std()"
        fix = f"Bring the inputs to a mean of 0 and a size of 1: {code}."
        fix += " Is the data divided twice?" if size < 1 else ""
    scaled = plain_op(lambda x: ((x - centre) / scale).astype(x.dtype), lambda g, out, x: g)
    found = finding(
        "unscaled_inputs",
        "The inputs are not scaled",
        f"They run from {low:.3g} to {high:.3g}, with a typical size of {size:.3g}. Initializers "
        f"and learning rates are made for inputs of about 1. {case.course}",
        fix,
        case.scaling_lines(program.features[0]),
        attempt=case.attempt(change, program=program.inserting(scaled, node, position)),
        lowest=low,
        highest=high,
        typical_size=size,
    )
    trial = found.try_fix()
    if cures(case, found) or (trial.helped and not trial.loss_after > 0.75 * trial.loss_before):
        yield found
    elif trial.helped:
        case.notes.append(f"The inputs reach {high:.3g}, which costs a little. {trial.verdict}")
    else:
        case.notes.append(f"The inputs reach {high:.3g}, which was suspect. {trial.verdict}")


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
        "The gradients explode",
        f"The first weights are so large that the signal grows {signal:.3g} times on its way "
        f"through {len(layers)} layers, {_gain(case, worst):.2g} times in {case.name(worst)}. "
        f"Gradients reach {gradient:.3g} per weight at the first step. {case.course}",
        f"Start with smaller weights: weight_init={case.good_initializer}.",
        [line for slot in (worst, *large) for line in case.start_lines(slot)],
        attempt=case.attempt("Drew smaller weights", start=case.fresh_start(layers)),
        growth=signal,
        gradient=gradient,
    )
    if cures(case, found):
        yield found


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
    losses = replica.train(case.run, replace(case.setup, start=case.end), more, goal).losses
    if not np.mean(losses[-20:]) < goal:
        return None
    return (
        f"The loss is still {case.run.course.recent:.3g}, but this is a slow start and no fault: "
        f"the first weights were small, and a copy that trained on began to learn within "
        f"{len(losses):,} more steps. Train on, or start with weight_init={case.good_initializer}."
    )


def _vanishing(case: Case) -> tuple[Finding, Setup]:
    """The suspicion, and a copy that has its fix."""
    program, layers = case.program, list(case.program.layers)
    first, *_, last = case.first_gradients.values()
    smallest = min(layers, key=lambda slot: _gain(case, slot))
    lines: list[Any] = case.start_lines(smallest)
    change, fix = "Drew larger weights", f"Start with weight_init={case.good_initializer}."
    if sigmoids := _sigmoids(case):
        program = program.replacing(dict.fromkeys(sigmoids, kernel_ops.relu))
        change = "Put ReLU for Sigmoid, with He's weights"
        fix = (
            "Each Sigmoid passes on a quarter of the gradient at most. Use nn.ReLU between the "
            'layers, with weight_init="he_uniform".'
        )
        cell = sigmoids[0].cell
        lines[:0] = [cell._mslab_made_at if type(cell) is nn.Sigmoid else None, sigmoids[0].line]
    signal, start = _signal(case, case.at_start), case.fresh_start(layers, program)
    passing = (
        f"Only {signal:.2g} of the input's variation gets through the {len(layers)} layers."
        if signal
        else f"Nothing of the input's variation gets through the {len(layers)} layers."
    )
    found = finding(
        "vanishing_gradients",
        "The gradients vanish",
        f"At the first step they are {first:.2g} per weight in {case.name(layers[0])} and "
        f"{last:.2g} in {case.name(layers[-1])}. {passing} {case.course}",
        fix,
        lines,
        attempt=case.attempt(change, program=program, start=start),
        first_layer=first,
        last_layer=last,
        signal=signal,
    )
    return found, replace(case.setup, program=program, start=start)


def vanishing(case: Case) -> Iterator[Finding]:
    if not _is_starved(case):
        return
    found, mended = _vanishing(case)
    if not cures(case, found):  # the rate may only have been bearable while no gradient came
        change = (
            "Put ReLU for Sigmoid, with He's weights and a tenth of the rate"
            if _sigmoids(case)
            else "Drew larger weights and a tenth of the rate"
        )
        found.trial = case.trial(change, replace(mended, rate=0.1))
        found.fix += " Then lower the learning rate to a tenth."
    if cures(case, found):
        yield found


def vanishing_at_a_low_rate(case: Case) -> Iterator[Finding]:
    """Two faults that hide each other: the fix of either does nothing without the other's."""
    if not _is_starved(case):
        return
    found, mended = _vanishing(case)
    if best := _best_rate(case, 10, 5, mended):
        _, factor, outcome = best
        rate = (replica.rate_of(case.run) or math.nan) * factor
        change = (
            f"Put ReLU for Sigmoid, with He's weights and a rate of {rate:.2g}"
            if _sigmoids(case)
            else f"Drew larger weights and a rate of {rate:.2g}"
        )
        found.trial = case.trial(change, mended, outcome)
        found.fix += f" The learning rate is too low as well: raise it to about {rate:.2g}."
        found.related = (*found.related, *case.optimizer_lines("learning_rate", 1)[:1])
        if cures(case, found):
            yield found


def _best_rate(
    case: Case, step: float, tries: int, setup: Setup | None = None
) -> tuple[float, float, Outcome] | None:
    """Change the rate by `step` again and again, for as long as that pays.

    Copies are compared after no more steps than the real run had, and without the noise of Dropout.
    """
    best: tuple[float, float, Outcome] | None = None
    setup = setup or case.setup
    for factor in (step ** (n + 1) for n in range(tries)):
        outcome = case.train(replace(setup, rate=factor))
        left = case.left(case.score(outcome, setup, early=True).loss)
        left = math.inf if outcome.broke else left
        if best and (best[0] < 0.9 if step < 1 else left > 1.5) and not left < best[0]:
            break
        if best is None or left < best[0]:
            best = left, factor, outcome
        if best[0] < 0.1:
            break
    return best


def _rate_finding(case: Case, factor: float, outcome: Outcome) -> Finding:
    rate, setup = replica.rate_of(case.run) or math.nan, replace(case.setup, rate=factor)
    if factor < 1:
        kind, title = "rate_too_high", "The learning rate is too high"
        why = f"The weights have moved {_moved(case):.3g} times their own size: steps overshoot."
        fix = f"Lower the learning rate to about {rate * factor:.2g}."
    else:
        kind, title = "rate_too_low", "The learning rate is too low"
        why = f"The weights have moved by only {_moved(case):.2%} of their size."
        fix = f"Raise the learning rate to about {rate * factor:.2g}."
    return finding(
        kind,
        title,
        f"It is {rate:.3g}. {case.course} {why}",
        fix,
        case.optimizer_lines("learning_rate", 1),
        trial=case.trial(f"Set the rate to {rate * factor:.2g}", setup, outcome),
        rate=rate,
        better_rate=rate * factor,
    )


def _moved(case: Case) -> float:
    """How far the weights have moved, for their size."""
    slots = list(case.program.layers or case.program.weights)
    distance = replica.norm(case.end[slot] - case.run.start[slot] for slot in slots)
    return distance / (replica.norm(case.run.start[slot] for slot in slots) or 1)


def rate_too_high(case: Case) -> Iterator[Finding]:
    overshoots = case.broke or case.run.peak > 2 * case.first_loss or _moved(case) > 1
    if not case.poor or not overshoots or not (best := _best_rate(case, 0.1, 6)):
        return
    left, factor, outcome = best
    real = case.left(case.last_loss)
    calmed = real > 10 and left < max(1.5, case.left(case.first_loss))
    # A copy may learn its few batches by heart, so it must also beat the copy without the fix.
    plain = case.left(case.score(case.as_written, case.setup, early=True).loss)
    if (_far_better(left, real) and _far_better(left, plain)) or calmed:
        found = _rate_finding(case, factor, outcome)
        if found.try_fix().helped:
            yield found


def unlike_its_copy(case: Case) -> str | None:
    """If a copy learns where the real run did not, copies can say nothing about more training."""
    rose = case.last_loss > 1.5 * max(case.first_loss, case.chance)
    if case.broke or not (rose or (case.steps < replica.STEPS and case.left(case.last_loss) > 0.9)):
        return None
    copied = case.score(case.as_written, case.setup, early=True).loss
    if not copied < (case.first_loss if rose else 0.6 * min(case.last_loss, case.chance)):
        return None
    return (
        f"{case.course} A copy that only followed the gradient got to {copied:.3g}, so look at "
        "what else your step does: the sign of the update, changes to the gradients, and "
        "whatever sets the weights or the rate."
    )


def short_run(case: Case) -> str | None:
    """Some optimizers need dozens of steps to get going, and a short run ends before that."""
    if case.broke or case.steps >= replica.STEPS or case.left(case.last_loss) < 0.7:
        return None
    later = case.score(case.as_written, case.setup).loss
    if not later < 0.7 * min(case.last_loss, case.chance):
        return None
    return (
        f"{case.course} The run was only short: with nothing changed, a copy got to {later:.3g} in "
        f"{len(case.as_written.losses)} steps. Train on."
    )


def rate_too_low(case: Case) -> Iterator[Finding]:
    if not case.poor or case.broke or case.steps < ENOUGH_STEPS:
        return
    began = case.left(replica.score(case.program, case.run.start, case.batches).loss)
    real = case.left(case.loss_at_end)
    if real < 0.7 * began or not (best := _best_rate(case, 10, 7)):
        return
    left, factor, outcome = best
    found = _rate_finding(case, factor, outcome)
    if _far_better(left, real) and found.try_fix().helped:
        worse_than_guessing = real > 1 and case.steps >= replica.STEPS
        from_scratch = began > 0.75  # a trained network is often given a low rate on purpose
        if worse_than_guessing or (from_scratch and began - real < 0.1 * (began - left)):
            yield found
        else:
            case.notes.append(f"It learns, but could do so faster. {found.try_fix().verdict}")
