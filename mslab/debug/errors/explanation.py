"""Putting it together: from an exception to what the learner reads."""

from __future__ import annotations

import math
import re
import sys
import textwrap
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from mslab._base import columns
from mslab._base.facts import GraphNote, StageNote
from mslab._base.retelling import retold
from mslab._base.translation import sentences, tr, tr_later
from mslab.debug.errors import arguments, batches, cells, inputs, losses, punctuation, shapes
from mslab.debug.errors.failure import Cause, Failure, fact_and_advice
from mslab.debug.errors.replay import Provenance
from mslab.debug.source.places import Place
from mslab.dtype import as_dtype

_LINES, _WIDTH = 25, 100
_MOST_FRAMES = 3
_RED, _BOLD = "\x1b[31m{}\x1b[0m", "\x1b[1m{}\x1b[0m"
_STUMBLES: tuple[type[Exception], ...] = (Exception,)
_SLIPS = (cells.class_for_instance, arguments.unknown_keyword, *punctuation.FINDERS)
_VALUES = re.compile(r", value=\s*\[[^()]*\](?=\))")  # the numbers of a tensor that is quoted
_HEADING = tr_later("Traceback (mslab's own frames are folded: see mslab.debug.show_frames):")
_TITLES = (
    (
        tr_later("How the shape arose:"),
        tr_later("How the first shape arose:"),
        tr_later("How the second shape arose:"),
    ),
    (
        tr_later("How the tensor arose:"),
        tr_later("How the first tensor arose:"),
        tr_later("How the second tensor arose:"),
    ),
)


class TensorStage(NamedTuple):
    """One step in how a tensor came about."""

    shape: tuple[int, ...]
    dtype: str
    name: str
    settings: str = ""


@dataclass
class Explanation:
    """An error as mslab shows it. Print it, or read its parts.

    Attributes:
        frames: the learner's own calls, outermost first.
        history: for each tensor that was refused, how it came about.
        cause: the line to change. For something left out, the line where it belongs.
        through: lines that carry the value from the cause to the failure.
        fix: what to change there. Empty if only the error's message says so.
        mended: the cause's line after the fix, where it can be written out.
    """

    error: BaseException
    frames: list[Place]
    history: list[list[TensorStage]] = field(default_factory=list)
    cause: Place | None = None
    through: tuple[Place, ...] = ()
    fix: str = ""
    mended: str | None = None
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return self.text()

    def text(self, colours: bool = False) -> str:
        """All of it. `colours` are those of a terminal, which a notebook shows too."""
        message, ending = self._message(), self._ending()
        frames = self._frames(marks=not self.fix)
        used = sum(
            math.ceil(columns.width(_plain(line)) / _WIDTH) or 1 for line in (*message, *ending)
        )
        history = self._history(_LINES - used - len(frames))
        lines = [*frames, *message, *history, *ending]
        return "\n".join(lines if colours else map(_plain, lines))

    __repr__ = __str__

    def _frames(self, marks: bool) -> list[str]:
        lines, frames = [tr(_HEADING)], self.frames
        # Where an explanation follows, the calls in the middle make room for it.
        skipped = len(frames) - _MOST_FRAMES if self.fix or self.history else len(frames) - 10
        for index, place in enumerate(frames):
            if skipped > 0 and 0 < index <= skipped:
                lines += [tr("  ... {skipped} more of your calls", skipped=skipped)] * (index == 1)
            else:
                lines.append(
                    "  " + tr("{place}, in {function}", place=place, function=place.function)
                )
                lines += _quoted(place, marks=marks and index == len(frames) - 1)
        return lines

    def _message(self) -> list[str]:
        plain = traceback.TracebackException(type(self.error), self.error, None, compact=True)
        plain.__notes__ = None
        text = "".join(plain.format_exception_only()).rstrip()
        if self.fix:  # the first sentence says what happened, and the others guess at the fix
            text = _VALUES.sub("", fact_and_advice(text)[0])
        name = type(self.error).__name__
        # The message stays English, to be searched for. Its meaning follows.
        said = text.partition(": ")[2]
        meaning = retold(said).splitlines() if retold(said) != said else []
        meaning = [each for line in meaning for each in columns.wrapped(line, _WIDTH)]
        notes = map(retold, self.notes)
        return [*text.replace(name, _RED.format(name), 1).splitlines(), *meaning, *notes]

    def _history(self, room: int) -> list[str]:
        lines: list[str] = []
        width = max((len(str(s.shape)) for stages in self.history for s in stages), default=0)
        with_dtype = isinstance(self.error, TypeError)
        for index, stages in enumerate(self.history):
            rows = [
                f"    {s.shape!s:<{width}}  {f'{s.dtype}  ' * with_dtype}{s.name}{s.settings}"
                for s in stages
            ]
            most = (room - len(lines)) // (len(self.history) - index) - 1
            if len(rows) > most >= 3:
                rows[1 : 2 - most] = [tr("    ... {count} more steps", count=len(rows) - most + 1)]
            title = tr(_TITLES[with_dtype][index + (len(self.history) > 1)])
            lines += [_BOLD.format(title), *rows[-most:]] if most > 0 else []
        return lines

    def _ending(self) -> list[str]:
        if self.cause is None or (
            not self.fix and self.cause[:2] in [f[:2] for f in self.frames[-1:]]
        ):
            return []
        lines, cause = [], self.cause
        for place in self.through:
            if place[:2] not in [each[:2] for each in (self.cause, *self.frames)]:
                lines += [tr("Used in {place}:", place=place), *_quoted(place, marks=False)]
        title = (
            tr("The cause is in {cause}:", cause=cause)
            if self.fix
            else tr("This was set up in {cause}:", cause=cause)
        )
        lines += [_BOLD.format(title), *_quoted(cause)]
        if self.fix:
            label = tr("Fix:")
            first, *rest = columns.wrapped(sentences(label, self.fix), _WIDTH, rest=" " * 5)
            lines += [_BOLD.format(label) + first.removeprefix(label), *rest]
        if self.mended:
            lines += textwrap.indent(textwrap.dedent(self.mended), "    ").splitlines()
        return lines


def _quoted(place: Place, marks: bool = True) -> list[str]:
    text = place.text.lstrip()
    before, part = place.text[: place.start].lstrip(), place.text[place.start : place.end]
    lines = [f"    {text}"] if text else []
    if marks and part and part != text.partition("  #")[0]:
        lines.append(_RED.format(f"    {' ' * columns.width(before)}{'^' * columns.width(part)}"))
    return lines


def _plain(line: str) -> str:
    return re.sub(r"\x1b\[\d+m", "", line)


def explain(error: BaseException | None = None) -> Explanation:
    """Trace an exception to its cause. By default: the one being handled, or else the last one.

    To learn how a shape arose, the failed forward pass is run again, in silence and without
    lasting effect. Ask before the network is changed.
    """
    error = error or sys.exception() or getattr(sys, "last_value", None)
    if not isinstance(error, BaseException):
        raise TypeError(
            f"explain takes an exception, but got {error!r}. Catch one, and pass it: "
            "`except Exception as error: print(explain(error))`."
        )
    failure = Failure(error)
    cause = _cause_of(failure) if failure.learners else None
    frames = [each.place for each in failure.learners]
    # Two notes name a line that the frames of a replay, or the cause, now show.
    shown = (GraphNote,) * bool(failure.replay) + (StageNote,) * bool(cause)
    notes = [str(each) for each in getattr(error, "__notes__", ()) if not isinstance(each, shown)]
    cause = cause or (Cause(frames[-1]) if frames else None)
    most = 1 if failure.layer and any(isinstance(x, tuple) for x in failure.given) else 2
    history = [_stages(failure, origin) for origin in failure.origins[:most]]
    # Where an input is at fault, what the network made of it is beside the point.
    history = [stages for stages in history if len(stages) > 1 and not (cause and cause.outside)]
    if cause is None:
        return Explanation(error, frames, history, notes=notes)
    parts = cause.place, cause.through, cause.fix, cause.mended
    return Explanation(error, frames, history, *parts, notes)


def is_slip(failure: Failure) -> bool:
    """Whether an error that Python raised by itself is about one of mslab's objects."""
    return _first_cause(failure, *_SLIPS) is not None


def _cause_of(failure: Failure) -> Cause | None:
    """Ask the finders in turn: those that need no replay, then the input, then the network."""
    if cause := _first_cause(failure, *cells.FINDERS, *_SLIPS):
        return cause
    failure.run_again()
    replayed = (
        shapes.returns_nothing, shapes.several_outputs, batches.fixed_batch_size,
        inputs.faulty_input,
    )  # fmt: skip
    resizing = (
        arguments.own_weight, shapes.wrong_reshape, shapes.missing_flatten,
        losses.wrong_for_the_loss, shapes.wrong_size, shapes.parted_branches,
        shapes.missing_transpose,
    )  # fmt: skip
    return _first_cause(
        failure, batches.wrong_state, losses.class_axis, *(replayed if failure.replay else ()),
        arguments.array_argument, *(() if failure.proven else resizing), shapes.changed_dtype,
        arguments.refused_argument, batches.unlike_before, shapes.refusing_layer,
    )  # fmt: skip


def _first_cause(failure: Failure, *finders: Callable[[Failure], Cause | None]) -> Cause | None:
    for finder in finders:
        # A finder reads code that nobody foresaw. If it stumbles, the real error must still show.
        with suppress(*_STUMBLES):
            if cause := finder(failure):
                return cause
    return None


def _stages(failure: Failure, last: Provenance) -> list[TensorStage]:
    """The steps that changed the shape or dtype, or whose settings might have."""
    # One expression may be several ops.
    groups = groupby(last.path(), lambda each: each.call if each.op else each)
    stages: list[TensorStage] = []
    for *_, origin in (list(group) for _, group in groups):
        stage = _stage(failure, origin)
        if not stages or stage[:2] != stages[-1][:2] or hasattr(origin.layer, "_mslab_sliding"):
            stages.append(stage)
    return stages


def _stage(failure: Failure, origin: Provenance) -> TensorStage:
    layer, facts = origin.layer, (origin.shape, str(as_dtype(origin.array.dtype)))
    if layer is None:
        place = Place.of(origin.call) if origin.op and origin.call else None
        written = place and place.text[place.start : place.end]
        return TensorStage(*facts, textwrap.shorten(written or origin.op or tr("the input"), 60))
    settings = [
        str(getattr(layer, n)) for n in ("in_channels", "out_channels") if hasattr(layer, n)
    ]
    if how := getattr(layer, "_mslab_sliding", None):
        for name, pair in (("kernel_size", how.window.kernel), ("stride", how.window.stride)):
            settings.append(f"{name}={pair[1] if len({*pair}) == 1 or '1d' in how.who else pair}")
        settings.append(f"pad_mode={how.pad_mode!r}")
    name, made = failure.name(layer), f"({', '.join(settings)})"
    if name.startswith(layer.cls_name):
        return TensorStage(*facts, layer.cls_name, made)
    return TensorStage(*facts, name, f": {layer.cls_name}{made}")
