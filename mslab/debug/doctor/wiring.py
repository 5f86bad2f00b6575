"""Faults in how the network, its loss and its data are joined. One step is enough to see them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mslab import nn
from mslab._base.translation import sentences, tr
from mslab.autograd import detach, identity
from mslab.debug.doctor import origins, samples
from mslab.debug.doctor.case import Case, finding, plain_op
from mslab.debug.doctor.findings import Finding, Trial
from mslab.debug.doctor.program import StepProgram
from mslab.graph.ir import Node, Value
from mslab.ops.array.shape import transpose_op
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.activation import softmax_op, softplus_op
from mslab.ops.nn.loss import neg_log_sigmoid
from mslab.train import serialization

_APPLY_SIGMOID = (neg_log_sigmoid, softplus_op, kernel_ops.sigmoid)
_SQUASHING_LAYERS = (nn.Softmax, nn.Sigmoid)
_HANDS_ON = ("identity", "copy")


def _trainable(case: Case) -> list[Value]:
    """The weights that have a gradient and are not frozen."""
    reached = case.program.before([case.program.loss], by_gradient=True)
    return [
        x for x, weight in case.program.weights.items() if x in reached and weight.requires_grad
    ]


def _count(case: Case, slots: list[Value]) -> int:
    return sum(case.run.start[slot].size for slot in slots)


def _names(case: Case, slots: list[Value]) -> str:
    weights, owner = case.program.weights, case.program.owner
    # If only a part of a layer is meant, such as its bias, the layer's name would say too much.
    others = {owner(slot) for slot in _trainable(case) if slot not in slots} - {None}
    names = [weights[x].name if owner(x) in others else case.name(x) for x in slots]
    names = list(dict.fromkeys(names))
    shown = ", ".join(names[:4])
    return tr("{names} and {count} more", names=shown, count=len(names) - 4) if names[4:] else shown


def made_anew(case: Case) -> Iterator[Finding]:
    if slots := [slot for slot in _trainable(case) if slot in case.program.fresh]:
        count, total = _count(case, slots), _count(case, _trainable(case))
        yield finding(
            "parameters_made_anew",
            tr("Parameters are made anew on each call"),
            tr(
                "{count:,} of the {total:,} weights are created while the network runs, so each "
                "step starts them from new values and the optimizer never sees them.",
                count=count,
                total=total,
            ),
            tr("Make the layer once, in __init__, and only call it in construct."),
            [case.program.fresh[slot] for slot in slots],
            attempt=case.attempt(
                tr("Made them once and trained them"), decisive=False, also_trained=slots
            ),
            weights=count,
        )


def not_optimized(case: Case) -> Iterator[Finding]:
    program, run = case.program, case.run
    trainable = [slot for slot in _trainable(case) if slot not in program.fresh]
    # Another optimizer may train them, as in a GAN, or may have done so before.
    given = {id(w) for each in case.watcher.runs for o in each.optimizers for w in o.parameters}
    slots = [slot for slot in trainable if id(program.weights[slot]) not in given]
    held = {id(weight) for optimizer in run.optimizers for weight in optimizer.parameters}
    computed = {id(program.weights.get(slot)) for node in program.nodes for slot in node.inputs}
    foreign = bool(held) and held.isdisjoint(computed)
    slots = [x for x in slots if foreign or np.array_equal(run.start[x], case.end[x])]
    if not slots or case.steps < 2 or (case.broke and not run.optimizers):
        return
    count, total = _count(case, slots), _count(case, trainable)
    evidence = tr(
        "{count:,} of the {total:,} weights have a gradient but did not move in {steps} "
        "steps: {names}.",
        count=count,
        total=total,
        steps=case.steps,
        names=_names(case, slots),
    )
    hidden = [slot for slot in slots if _holder(program, slot)]
    lines: list[Any] = case.optimizer_lines("params", 0)
    if hidden:
        name, kind = _holder(program, hidden[0])
        evidence = sentences(
            evidence,
            tr(
                "self.{name} is a plain {kind}, in which trainable_params() does not look.",
                name=name,
                kind=kind,
            ),
        )
        owners = [program.owner(slot) for slot in hidden]
        holds_cells = any(owners)
        wrapper = "nn.CellDict" if kind == "dict" else "nn.CellList"
        fix = tr(
            "Wrap the {kind} in {value}.",
            kind=kind,
            value=wrapper if holds_cells else "ParameterTuple",
        )
        lines = [*(getattr(each, "_mslab_made_at", None) for each in owners), *lines]
    elif foreign:
        evidence = sentences(
            evidence, tr("The optimizer holds only parameters that this network does not use.")
        )
        fix = tr(
            "Make the optimizer from trainable_params() of the very network that you train, "
            "and make it again whenever you make the network again."
        )
    elif not run.optimizers and len(slots) == len(trainable):
        fix = tr("Nothing uses the gradients. Call optimizer(grads) in each step.")
    elif all(_was_loaded(program, slot) for slot in slots):  # fine-tuning
        return
    elif held - computed - {id(w) for cell in program.cells for w in cell.get_parameters()}:
        evidence = sentences(
            evidence, tr("The optimizer holds others that are not in this network.")
        )
        fix = tr(
            "Was a layer replaced after this line? An optimizer keeps the parameters that "
            "it was given, so make it, and the gradient function, after the last change to "
            "the network."
        )
    else:
        fix = tr(
            "Give the optimizer net.trainable_params() of the network that you train. To "
            "keep weights fixed on purpose, set requires_grad = False on them."
        )
    yield finding(
        "parameters_not_optimized",
        tr("Some parameters never reach the optimizer"),
        evidence,
        fix,
        lines,
        attempt=case.attempt(tr("Gave them to the optimizer"), decisive=False, also_trained=slots),
        weights=count,
    )


def _holder(program: StepProgram, slot: Value) -> Any:
    """The name and the kind of the plain container that hides a weight, if one does."""
    weight = program.weights[slot]
    for cell in program.cells:
        for name, value in vars(cell).items():
            if type(value) in (list, tuple, dict) and _holds(value, weight):
                visible = any(each is weight for each in cell.get_parameters())
                return None if visible else (name, type(value).__name__)
    return None


def _holds(value: Any, weight: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(_holds(x, weight) for x in (value.values() if type(value) is dict else value))
    held = value.get_parameters() if hasattr(value, "get_parameters") else [value]
    return any(each is weight for each in held)


def _was_loaded(program: StepProgram, slot: Value) -> bool:
    return any(program.weights[slot] in load.loaded for load in serialization.loads.values())


def no_gradient(case: Case) -> Iterator[Finding]:
    program = case.program
    reached = program.before([program.loss], by_gradient=True)
    slots = [
        slot
        for slot, weight in program.weights.items()
        if id(weight) in case.run.site.key and weight.requires_grad and slot not in reached
        if _only_decayed(case.run.start[slot], case.end[slot])  # other steps may take other paths
    ]
    if not slots:
        return
    later = program.after(slots)
    cuts = (n for n in program.useful if later & {*n.inputs} and reached & {*n.outputs})
    cut = next(cuts, None)  # the node at which the gradient stops on its way to these weights
    reads = [line for slot, line in program.reads.items() if slot in later]
    if cut:
        name = "stop_gradient" if cut.op is detach else cut.op.name
        reason = tr("Their result passes through {name}, which has no gradient.", name=name)
        fix = tr(
            "Remove {name}, and compute with Tensor operations all the way to the loss.", name=name
        )
        lines = [cut.line]
    elif reads:
        reason = tr("Their result passes through the detour through NumPy, which has no gradient.")
        fix = tr(
            "Remove the detour through NumPy, and compute with Tensor operations all the "
            "way to the loss."
        )
        lines = reads[-1:]
    else:
        reason = tr("The loss does not depend on them.")
        fix = tr("Call the layer in construct and pass its result on, or else remove it.")
        lines = [getattr(program.owner(slot), "_mslab_made_at", None) for slot in slots]
        lines += case.optimizer_lines("params", 0) if not any(lines) else []
    yield finding(
        "no_gradient",
        tr("Some parameters get no gradient"),
        tr(
            "The gradient of {count:,} weights is exactly 0: {names}. ",
            count=_count(case, slots),
            names=_names(case, slots),
        )
        + reason,
        fix,
        lines,
        weights=_count(case, slots),
        cut=bool(cut or reads),
    )


def _only_decayed(start: np.ndarray, end: np.ndarray) -> bool:
    """Weight decay draws each weight towards 0, and does nothing else."""
    return bool((np.abs(end) <= np.abs(start) + 1e-3 * np.abs(start).max()).all())


def broadcast(case: Case) -> Iterator[Finding]:
    program = case.program
    for node in program.useful:
        ours = [x for x in node.inputs if x in program.learned and x in program.fed]
        theirs = [x for x in node.inputs if x in program.fed and x not in program.learned]
        if len(node.inputs) != 2 or len(ours) != 1 or len(theirs) != 1:
            continue
        mine, target, result = ours[0].shape, theirs[0].shape, node.outputs[0].shape
        if (
            not math.prod(mine) == math.prod(target) < math.prod(result)
            or node.op.kind == "product"
        ):
            continue
        if program.label not in program.before(theirs):
            continue
        yield finding(
            "loss_broadcasts",
            tr("The loss broadcasts by accident"),
            tr(
                "Predictions of shape {mine} meet targets of shape {target}. That gives "
                "{result}: {prod:,} comparisons in place of {prod2:,}, of every prediction with "
                "every target, so the best answer is the same for all samples.",
                mine=mine,
                target=target,
                result=result,
                prod=math.prod(result),
                prod2=math.prod(mine),
            ),
            tr(
                "Give the targets the shape of the predictions, with reshape({any_count}).",
                any_count=_any_count(mine),
            ),
            [*case.data_lines(program.label), node.line],
            attempt=case.attempt(
                tr("Reshaped the targets"), True, program=_reshaped(program, mine, target)
            ),
            comparisons=math.prod(result),
            predictions=math.prod(mine),
        )
        return


def _any_count(shape: tuple[int, ...]) -> str:
    return ", ".join(map(str, (-1, *shape[1:])))


def _reshaped(program: StepProgram, mine: tuple[int, ...], target: tuple[int, ...]) -> StepProgram:
    """Give both the shape with more axes, which the ops that follow were recorded for."""
    shape, fixed = max(mine, target, key=len), program
    reshape = plain_op(lambda x: x.reshape(shape), lambda g, out, x: g.reshape(x.shape))
    for node in program.useful:
        shapes = [slot.shape for slot in node.inputs]
        if shapes in ([mine, target], [target, mine]):
            fixed = fixed.inserting(reshape, node, 1 - shapes.index(shape))
    return fixed


def softmax_twice(case: Case) -> Iterator[Finding]:
    program = case.program
    for node in program.useful:
        is_softmax = node.op.kind == "softmax"
        # BCEWithLogitsLoss applies its sigmoid as NegLogSigmoid. By hand, one writes Softplus.
        if not is_softmax and node.op not in _APPLY_SIGMOID:
            continue
        first, scores = _origin(program, node.inputs[0]), case.at_start[node.inputs[0]]
        if first is None or node.inputs[0] not in program.learned:
            continue
        if first.op is (softmax_op if is_softmax else kernel_ops.sigmoid):
            fixed = program.replacing({first: identity})
        elif is_softmax and _are_probabilities(scores):  # one written out by hand
            fixed = program.inserting(plain_op(np.log, lambda g, out, x: g / x), node, 0)
        else:
            continue
        second = "softmax" if is_softmax else "sigmoid"
        evidence = tr(
            "The loss applies {second} itself, but what it gets has been through one "
            "already: all values lie from {min:.2g} to {max:.2g}.",
            second=second,
            min=scores.min(),
            max=scores.max(),
        )
        if is_softmax:
            classes = scores.shape[-1]
            floor = math.log(1 + (classes - 1) / math.e)
            evidence = sentences(
                evidence,
                tr(
                    "With {classes} classes, a sample's loss can never fall below {floor:.2f}.",
                    classes=classes,
                    floor=floor,
                ),
            )
        made_at = first.cell._mslab_made_at if type(first.cell) in _SQUASHING_LAYERS else None
        yield finding(
            "softmax_twice",
            tr("{title} is applied twice", title=second.title()),
            evidence,
            tr("Remove this {second}, so that the loss gets the raw scores.", second=second),
            [first.line, made_at],
            attempt=case.attempt(
                tr("Removed the first {second}", second=second), True, False, program=fixed
            ),
            lowest=scores.min(),
            highest=scores.max(),
        )
        return


def _origin(program: StepProgram, slot: Value) -> Node | None:
    node = program.maker.get(slot)
    return (
        _origin(program, node.inputs[0])
        if node and (node.op.kind in _HANDS_ON or node.op is transpose_op)
        else node
    )


def _are_probabilities(scores: np.ndarray) -> bool:
    rows = scores.ndim == 2 and scores.shape[1] > 1
    return rows and scores.min() >= 0 and np.allclose(scores.sum(1), 1, atol=1e-4)


def sorted_batches(case: Case) -> Iterator[Finding]:
    program, batches = case.program, case.run.batches
    if program.label is None or case.batch_axis != 0:
        return
    labels = np.concatenate([batch[program.inputs.index(program.label)] for batch in batches])
    labels, group = labels.reshape(len(labels), -1), max(program.samples, 16)
    classes = labels.dtype.kind != "f" or bool(np.isin(labels, (0, 1)).all())
    if labels.shape[1] == 1 and classes:
        labels = labels == np.unique(labels)[:1000]
    groups = labels[: len(labels) // group * group].reshape(-1, group, labels.shape[1])
    if len(groups) < 3 or not (total := groups.var((0, 1), np.float64).sum()) > 0:
        return
    share = groups.mean(1).var(0).sum() / total
    if not share > 0.5:
        return
    evidence = tr(
        "{share:.0%} of the variation of the labels lies between batches; shuffled, "
        "that would be about {value:.0%}. Each batch teaches one answer, and undoes the "
        "last.",
        share=share,
        value=1 / group,
    )
    shuffles = [each for each in case.stages() if type(each).__name__ == "ShuffleDataset"]
    if shuffles:
        fix = tr("Shuffle before batch, with a buffer as large as the whole dataset.")
        lines = origins.setting(shuffles[0]._mslab_made_at, "shuffle", "buffer_size", 0)
    elif case.stages():
        source, fix = case.stages()[-1], tr("Create the training set with shuffle=True.")
        lines = origins.setting(source._mslab_made_at, type(source).__name__, "shuffle")
    else:
        fix = tr("Take the samples in a new random order in each epoch: np.random.permutation.")
        lines = [*reversed(case.data_lines(program.label))]
        lines = lines[1:] + lines[:1]  # the step's own line says least
    found = finding(
        "sorted_batches",
        tr("The batches are sorted by label"),
        evidence,
        fix,
        lines,
        attempt=lambda: _shuffled(case, decisive=not classes),
        share_between_batches=share,
    )
    # Numbers in order, such as a time series, are common and often do no harm.
    if classes or not found.try_fix().loss_after > 0.6 * found.try_fix().loss_before:
        yield found


def _shuffled(case: Case, decisive: bool) -> Trial:
    program, batches = case.program, [*case.setup.batches]
    order = np.random.default_rng(0).permutation(len(batches) * program.samples)
    columns = samples.columns_of(program, batches)
    columns = {slot: each for slot, each in columns.items() if len(each) == len(order)}
    setup = replace(case.setup, batches=samples.rebatched(program, batches[0], columns, order))
    return case.trial(tr("Shuffled the samples"), setup, None, True, decisive)
