"""The stepper's words. `Backticks` mark code."""

import itertools
import math
import re
from typing import Any

from mslab import nn
from mslab._base.retelling import retold
from mslab._base.translation import sentences, tr, tr_later
from mslab.debug import Arithmetic, Event, RecordedTensor, Recording, explain
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.recurrence import recurrent
from mslab_widgets.common.frontend import Json

MINUS = "\N{MINUS SIGN}"
_MOST_WINDOWS = 6

# What each common layer does, for someone who meets it for the first time. An op says so itself.
_DOES = {
    (nn.Conv1d, nn.Conv2d): kernel_ops.conv2d.doc,
    (nn.Dense,): tr_later("Each output is a weighted sum of all the sample's inputs."),
    (nn.MaxPool2d,): kernel_ops.max_pool.doc,
    (nn.AvgPool2d,): kernel_ops.sum_pool.doc,
    (nn.Flatten,): tr_later("The same numbers, in one row for each sample."),
    (nn.Dropout,): tr_later(
        "In training, random numbers become zero and the rest grow to make up for it."
    ),
    (nn.BatchNorm1d, nn.BatchNorm2d): kernel_ops.batch_norm.doc,
    (nn.LayerNorm, nn.GroupNorm): tr_later(
        "Each sample is shifted and scaled by its own mean and variance."
    ),
    (nn.CrossEntropyLoss, nn.SoftmaxCrossEntropyWithLogits): kernel_ops.sparse_cross_entropy.doc,
    (nn.Embedding,): tr_later("Each id picks one row of the table."),
    (nn.RNN, nn.GRU, nn.LSTM): recurrent.doc,
    (nn.MultiheadAttention,): tr_later(
        "Each query gets a mix of the values, by how well their keys match it."
    ),
    (nn.MSELoss,): tr_later("The loss is the squared distance between the output and the label."),
}
_GOALS = (
    (
        tr_later("The backward pass starts from the loss."),
        tr_later("A gradient says how much the loss grows when that number grows a little."),
    ),
    (
        tr_later("The backward pass starts from the sum of the outputs."),
        tr_later(
            "A gradient says how much the sum of the outputs grows when that number grows a little."
        ),
    ),
    (
        tr_later("The backward pass starts from a weighted sum of the outputs."),
        tr_later(
            "A gradient says how much that weighted sum grows when that number grows a little."
        ),
    ),
)
_PLACES = {  # by whether it is in the backward pass, and whether the line is known
    (False, False): tr_later("That is in `{name}`."),
    (False, True): tr_later("That is in `{name}`, on line {line}."),
    (True, False): tr_later("That is in the gradient of `{name}`."),
    (True, True): tr_later("That is in the gradient of `{name}`, on line {line}."),
}
_BROKEN = {  # by whether it is NaN
    True: (
        tr_later("A NaN appears for the first time."),
        tr_later("`{name}` already holds NaN when it is first used."),
        tr_later("An input already holds NaN when it is first used."),
    ),
    False: (
        tr_later("An infinity appears for the first time."),
        tr_later("`{name}` already holds infinity when it is first used."),
        tr_later("An input already holds infinity when it is first used."),
    ),
}


def number(value: Any, digits: int = 4) -> str:
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, float):
        return str(value)
    text = f"{value + 0:.{digits}g}" if not 10**digits <= abs(value) < 1e6 else f"{value:.0f}"
    return "NaN" if math.isnan(value) else text.replace("e-0", "e-").replace("-", MINUS)


def summary(value: RecordedTensor, masked: bool = False) -> dict[str, str]:
    found, facts = value.summary, []
    if value.size > 1 and not math.isnan(found.low):
        low, high = (number(each, 3) for each in (found.low, found.high))
        facts = [
            tr("all {value}", value=low)
            if found.low == found.high
            else tr("from {low} to {high}", low=low, high=high)
        ]
    if value.size > 1:
        share = f"{found.zeros:.0%}"
        share = (
            {"0%": tr("under 1%"), "100%": tr("over 99%")}.get(share, share)
            if found.zeros % 1
            else share
        )
        facts.append(tr("{share} zeros", share=share) if found.zeros else tr("no zeros"))
    faults = [
        tr("{count:,} {kind}", count=n, kind=what)
        for n, what in ((found.nan, "NaN"), (found.inf, tr("infinite")))
        if n
    ]
    if masked:
        facts, faults = [*facts, tr("{count:,} masked", count=found.inf)], []
    missing = (
        tr("Past the memory limit: only this summary was kept.") if value.array is None else ""
    )
    return {"facts": " · ".join(facts), "faults": ", ".join(faults), "missing": missing}


def name(event: Event) -> str:
    return (event.path or event.name) if event.kind == "cell" else event.name


def title(event: Event) -> str:
    if event.kind == "line":
        return tr("Line {line}", line=event.place.span[0]) if event.place else tr("A line")
    return name(event)


def detail(event: Event) -> str:
    """A cell's class and settings, or an op's plain numbers and settings."""
    if event.kind == "cell":
        settings = " ".join(event.settings.get("", "").split())
        settings = re.sub(r", \w+=Parameter \(.*?requires_grad=\w+\)", "", settings)
        return f"{event.name}({settings})" if event.path or settings else ""
    given = (event.mirrors or event).inputs
    parts = [
        tr("with the number {number}", number=number(x))
        for x in given
        if not isinstance(x, RecordedTensor)
    ]
    for key, value in event.settings.items():
        pairs = value._asdict() if hasattr(value, "_asdict") else {key: value}
        parts += [f"{k}={v}" for k, v in pairs.items() if len(str(v)) < 40]
    return ", ".join(parts)


def sentence(event: Event, recording: Recording, next_line: int | None) -> str:
    if event.kind == "parameter":
        if not event.outputs:
            return tr("No gradient reached this parameter, so training would never change it.")
        return tr("The optimizer would move each number of this parameter against its gradient.")
    if event.mirrors:
        return _backward_sentence(event, recording)
    if event.failed:
        return (
            tr("The run stopped here.")
            if event is recording.failure
            else tr("An error ended this call.")
        )
    if event.kind == "line":
        then = tr("Next comes line {line}.", line=next_line) if next_line else ""
        return sentences(tr("This line runs no op on tensors."), then)
    if event is recording.forward[0] and event.learners:
        return tr("The whole call, from input to output. Press Step to follow it line by line.")
    if event.learners:
        return tr("This is your own code. Step goes into it, and Over skips to what comes after.")
    if event.kind == "cell" and not event.children:
        return tr("It hands its input on as it is.")
    ops = [each.op for each in event.walk() if each.op]
    does = (text for kinds, text in _DOES.items() if isinstance(event.cell, kinds))
    return retold(tr(next(does, ops[0].doc if len(ops) == 1 else "")))  # an op's `doc` is retold


def _backward_sentence(event: Event, recording: Recording) -> str:
    start, meaning = map(tr, _GOALS[0 if recording.loss else 1 + recording.weighted])
    if event is recording.backward[0] and not hasattr(event.cell, "bprop"):
        return sentences(start, tr("It visits the same lines in reverse."))
    if event.kind == "cell" and hasattr(event.cell, "bprop"):
        return tr("Your own `bprop` turns the gradient that arrives into the one that leaves.")
    return meaning


def _place(event: Event) -> str:
    """Where something happened, as a sentence."""
    line = event.place.span[0] if event.place else None
    if event.kind == "line":
        return tr("That is on line {line}.", line=line) if line else ""
    return tr(_PLACES[event.mirrors is not None, line is not None], name=name(event), line=line)


def failure(recording: Recording) -> str:
    assert recording.failure
    inner = [each for each in recording.failure.ancestors() if each.kind == "cell"][-1:]
    event = inner[0] if inner and not inner[0].learners else recording.failure
    return sentences(
        tr("{error} stopped the run.", error=type(recording.error).__name__), _place(event)
    )


def error(recording: Recording) -> str:
    """The explained error, less its traceback: the stepper shows that place itself."""
    if recording.error is None:
        return ""
    lines = str(explain(recording.error)).splitlines()[1:]
    return "\n".join(itertools.dropwhile(lambda line: line.startswith(" "), lines))


def nonfinite(recording: Recording, op: Event, stop: Event) -> str:
    given = recording.broken(op.tensors)
    value = (given or recording.broken(op.outputs))[0]
    made, weight, other = _BROKEN[value.summary.nan > 0]
    text = made if not given else weight if value.name else other
    return sentences(tr(text, name=value.name), _place(stop))


def trail_note(found: Arithmetic, event: Event) -> str:
    if found.unexplained and event.kind != "op":
        ops = ", ".join(found.unexplained)
        return tr(
            "Some of these numbers come from earlier ops in here ({ops}). Press Into to see them.",
            ops=ops,
        )
    if found.unexplained:
        return tr("This op's arithmetic is not written out.")
    if not found.lines:
        return (
            tr("No arithmetic: this number was only moved.")
            if found.sources
            else tr("This is padding.")
        )
    return ""


def percent(share: float) -> str:
    return "<0.01%" if share < 1e-4 else f"{number(100 * share, 3 if share > 0.99 else 2)}%"


def working(found: Arithmetic, element: str, result: Any) -> Json:
    """One element's arithmetic, as the page lays it out."""
    lines = [
        line._asdict() | {"name": line.title, "result": number(line.result)} for line in found.lines
    ]
    result = "" if result is None else number(result)
    return {"element": element, "result": result, "lines": lines} | _windows(found)


def _windows(found: Arithmetic) -> Json:
    """The numbers under a window as small tables of text, in which padding is None."""

    def table(array: Any) -> list[list[str | None]]:
        return [[None if x is None else number(x, 2) for x in row] for row in array.tolist()]

    small = [window for window in found.windows if max(window["input"].shape) <= 7]
    windows = []
    for each in small[:_MOST_WINDOWS]:
        windows.append({"channel": each["channel"], "input": table(each["input"])})
        if "weight" in each:
            windows[-1] |= {"weight": table(each["weight"]), "sum": number(each["sum"])}
    return {"windows": windows, "more": len(small) - len(windows)}
