"""Causes in how a network's scores meet their labels."""

from __future__ import annotations

import ast

from mslab import nn
from mslab._base.translation import sentences, tr
from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.errors.replay import Provenance
from mslab.debug.errors.settings import change_setting, place_of
from mslab.debug.source import reading
from mslab.debug.source.reading import Code
from mslab.ops.nn import entropy
from mslab.tensor import Tensor


def _in_a_loss(failure: Failure) -> bool:
    modules = (each.frame.f_globals["__name__"] for each in failure.frames)
    return any(name.endswith((".loss", ".entropy")) for name in modules)


def wrong_for_the_loss(failure: Failure) -> Cause | None:
    """The loss's setting, or the last layer's size, does not suit the labels."""
    layer, tensors = failure.layer, failure.operands
    if len(tensors) < 2 or not failure.origins or not _in_a_loss(failure):
        return None
    scores, labels = tensors[0]._data, tensors[1]._data
    numbers = labels.dtype.kind in "iu" and labels.shape == scores.shape[:1]
    if isinstance(layer, nn.SoftmaxCrossEntropyWithLogits) and numbers and not layer.sparse:
        fix = tr("The loss is given class numbers, not one-hot rows, so {setting} must be {new}.")
        return change_setting(layer, "sparse", True, fix)
    sized = [
        each.layer for each in failure.origins[0].path() if hasattr(each.layer, "out_channels")
    ]
    if not sized or scores.ndim != 2 or sized[-1].out_channels != scores.shape[1]:
        return None
    name = failure.name(sized[-1])
    if numbers and labels.size and labels.max() >= scores.shape[1]:
        fix = tr(
            "This batch has labels up to {top}, and {who} must score each class, so "
            "{setting} must be {new}. Or more: use the number of classes."
        )
        if labels.min() > 0 and labels.max() == scores.shape[1]:
            fix = sentences(fix, tr("If your labels count from 1, subtract 1 from them instead."))
        top = labels.max()
        return change_setting(sized[-1], "out_channels", top + 1, fix, who=name, top=top)
    if labels.ndim == 2 and len(labels) == len(scores) and 1 < labels.shape[1] != scores.shape[1]:
        fix = tr(
            "Each sample has {new} targets, and {who} must give one for each, so {setting} "
            "must be {new}."
        )
        return change_setting(sized[-1], "out_channels", labels.shape[1], fix, who=name)
    return None


def class_axis(failure: Failure) -> Cause | None:
    """Scores for each step of a sequence have their classes last, where the loss does not look."""
    check = failure.inside(entropy.check_class_indices) or failure.inside(entropy.check_logits)
    check = check or failure.inside(nn.CrossEntropyLoss.construct)
    given = all(isinstance(check.get(name), Tensor) for name in ("logits", "labels"))
    if not given or not isinstance(failure.error, ValueError | TypeError):
        return None
    scores, labels = check["logits"].shape, check["labels"]._data
    numbered = labels.dtype.kind in "iu" and check["logits"]._data.dtype.kind == "f"
    if len(scores) < 2 or not numbered or labels.max(initial=0) >= scores[-1]:
        return None
    if labels.shape == (scores[0], *scores[2:]) and not check.get("flat"):
        return None  # the shapes fit, so something else was refused
    rows, steps = "{0}.reshape(-1, {0}.shape[-1])", scores[:-1]
    if len(steps) > 1 and labels.shape == steps and not check.get("flat"):
        fix = tr(
            "The scores {scores} have their classes last, but the loss reads them from axis 1.",
            scores=scores,
        )
        move = "{0}.swapaxes(1, 2)" if len(steps) == 2 else "{0}.movedim(-1, 1)"
        return _mended(
            failure, tr("{fix} Move them there with {move}.", fix=fix, move=move[4:]), move
        )
    if len(steps) == 2 and labels.shape == steps[::-1] and not check.get("flat"):
        fix = tr(
            "The scores {scores} are (time, batch, classes), but the labels are (batch, time).",
            scores=scores,
        )
        fix = sentences(fix, tr("Put the scores in the order (batch, classes, time)."))
        return _mended(failure, fix, "{0}.transpose(1, 2, 0)")
    one_row = tr("The loss takes one row of scores and one label for each step of each sample.")
    if len(steps) > 1 and labels.shape == steps:
        return _mended(failure, sentences(one_row, tr("Flatten both.")), rows, "{0}.reshape(-1)")
    if len(steps) > 1 and labels.shape == (check["logits"].size // scores[-1],):
        return _mended(
            failure, tr("{one_row} Flatten the scores as the labels are.", one_row=one_row), rows
        )
    if len(steps) == 1 and labels.ndim == 2 and labels.size == steps[0] > len(labels):
        fix = tr("{one_row} Flatten the labels as the scores are.", one_row=one_row)
        return _mended(failure, fix, "{0}", "{0}.reshape(-1)")
    if len(steps) == 2 and labels.shape == steps[:1] and steps[1] > 1:
        fix = tr(
            "The scores {scores} have a row for each step, but there is one label for each "
            "sample. Should only the last step count, as in [:, -1], or their mean?",
            scores=scores,
        )
        layers = [each.layer for origin in failure.origins[:1] for each in origin.path()]
        reads_steps = any(hasattr(x, "batch_first") or type(x) is nn.Embedding for x in layers)
        return _mended(failure, fix) if reads_steps else None
    return None


def _mended(failure: Failure, fix: str, *changes: str) -> Cause | None:
    """Change the scores, and maybe the labels: at the loss's call, or else where they are made."""
    call = failure.here.call
    if call and call.args[1:] and failure.frames.index(failure.here) >= _caller_of_loss(failure):
        if len(changes) < 2:
            new = changes[0].format(call.args[0].operand) if changes else None
            return Cause.rewriting(call.args[0], new, fix)
        given = [how.format(x.operand) for how, x in zip(changes, call.args, strict=False)]
        given += [call.part(each).text for each in (*call.node.args[2:], *call.node.keywords)]
        return Cause.rewriting(call, f"{call.callee.text}({', '.join(given)})", fix)
    made = failure.origins[0]
    if len(changes) == 2:  # the labels go straight from the dataset to the loss
        fix = tr(
            "The labels have an axis for time. For that, use nn.CrossEntropyLoss, and "
            "return scores of shape (batch, classes, time): those of shape (batch, time, "
            "classes) need swapaxes(1, 2)."
        )
    if (code := _in_construct(made)) is None:
        return (place := made.layer and place_of(made.layer)) and Cause(place, fix)
    return Cause.rewriting(
        code, changes[0].format(code.operand) if len(changes) == 1 else None, fix
    )


def _caller_of_loss(failure: Failure) -> int:
    """The number of the frame that called the loss, be it a cell or a function."""
    for number, each in enumerate(failure.frames):
        if failure.layer is not None and each.variables.get("self") is failure.layer:
            return number - 1
    return 0


def _in_construct(origin: Provenance) -> Code | None:
    code = reading.code_at(origin.call, ast.Call | ast.BinOp | ast.Subscript)
    return code if code and getattr(code.scope.node, "name", "") == "construct" else None
