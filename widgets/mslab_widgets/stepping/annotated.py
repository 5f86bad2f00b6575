"""What holds at every stop of a recording: its flags, its scores and their counterparts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mslab._base.retelling import retold
from mslab._base.translation import tr
from mslab.debug import (
    Comparison,
    Event,
    RecordedTensor,
    Recording,
    Tokens,
    attention_in,
    recurrences_in,
)
from mslab.debug.stepper.predictions import class_axis
from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping import captions, counterparts
from mslab_widgets.stepping.pictures import is_weight
from mslab_widgets.stepping.stops import Stops


class AnnotatedRecording:
    """A recording, or a comparison of two, ready to be looked through.

    `classes` gives a name to each of the network's outputs, and `vocab` to each token id.
    """

    def __init__(
        self, run: Recording | Comparison, classes: Sequence[Any] | None = None, vocab: Any = None
    ) -> None:
        self.comparison = run if isinstance(run, Comparison) else None
        self.recording = run.recording if isinstance(run, Comparison) else run
        self.counterparts = (
            counterparts.counterparts(self.comparison) if self.comparison is not None else {}
        )
        self.stops = Stops(self.recording)
        self.classes = None if classes is None else [str(name) for name in classes]
        self.tokens = Tokens(self.recording, vocab)
        self.attention = attention_in(self.recording)
        self.recurrences = recurrences_in(self.recording)
        self.predicts = self._scores_tokens()
        self.scores = self._find_scores()
        self.error = captions.error(self.recording)  # now, before the network changes
        self.flags = list(self._find_flags())

    def _find_flags(self) -> Iterator[Json]:
        """What the reader is told at every stop."""
        recording, comparison = self.recording, self.comparison
        if comparison is not None and comparison.first and comparison.first.event:
            parting, worst = comparison.first.event, comparison.first.index or ()
            to = self._request(parting, worst, parting.outputs)
            yield _flag("parting", counterparts.verdict(comparison), to)
        elif comparison is not None:
            yield _flag("note", counterparts.verdict(comparison))
        if recording.failure:
            yield _flag("error", captions.failure(recording), self._request(recording.failure))
        if event := recording.first_nonfinite:
            value = recording.broken(event.tensors + event.outputs)[0]
            index = () if value.array is None else np.argwhere(~np.isfinite(value.array))[0]
            text = captions.nonfinite(recording, event, self.stops.visible(event))
            yield _flag("nan", text, self._request(event, index, [value]))
        for note in recording.notes if comparison is None else comparison.notes:
            yield _flag("note", retold(note))

    def _request(
        self, event: Event, index: Any = (), values: Sequence[RecordedTensor] = ()
    ) -> Json:
        """The stop for an event, and the sample that holds the element of interest."""
        at = self.stops.numbers.get(self.stops.visible(event), len(self.stops.events) - 1)
        in_a_sample = len(index) > 1 and not all(map(is_weight, values))
        return {"at": at} | ({"sample": int(index[0])} if in_a_sample else {})

    def _scores_tokens(self) -> bool:
        """Whether the output scores the vocabulary, or else the classes at each position."""
        for output in self.recording.outputs[:1]:
            if self.classes is None or self.tokens.time_axes(output):
                count = None if self.classes is None else len(self.classes)
                return class_axis(self.tokens, output, count) is not None
        return False

    def _find_scores(self) -> set[RecordedTensor]:
        """The network's output, if it has one score for each class, and what led up to it."""
        label, outputs = self.recording.label, self.recording.outputs
        numbered = label is not None and label.dtype.kind in "iu"
        found = {
            value
            for value in outputs
            if len(value.shape) == 2 and value.shape[1] > 1 and value.dtype.kind == "f"
            if self.classes or numbered or 6 < value.shape[1] <= 1000
            if not self.tokens.time_axes(value)
        }
        widths = {value.shape[1] for value in found}
        if (
            self.classes is not None
            and outputs
            and len(self.classes) not in widths
            and not self.predicts
        ):
            raise ValueError(
                f"classes has {len(self.classes)} names, but the output has shape "
                f"{outputs[0].shape}. Give one name for each column of (batch, classes)."
            )
        for op in reversed(self.recording.ops):
            keeps_the_order = op.op and op.op.kind in ("softmax", "identity")
            if keeps_the_order and len(op.inputs) == 1 and found & set(op.outputs):
                found.update(op.tensors)
        return found


def _flag(kind: str, text: str, to: Json | None = None) -> Json:
    """`to` is the request that leads to the place."""
    button = tr("Go to the error") if kind == "error" else tr("Go there")
    return {"kind": kind, "text": text} | ({"button": button, "to": to} if to else {})
