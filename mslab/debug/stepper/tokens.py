"""Which token each element of a tensor belongs to, found by following the input through the ops."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mslab.debug.stepper.formulas import contraction
from mslab.debug.stepper.recording import Event, RecordedTensor, Recording

__all__ = ["Tokens"]

_SAMPLE, _STEP = "sample", "step"
_VISIBLE = str.maketrans({" ": "\N{OPEN BOX}", "\n": "\\n", "\t": "\\t", "\r": "\\r"})


class _Track(NamedTuple):
    """The sample or the step behind each element, or -1. An axis that makes no difference is 1."""

    kind: str
    codes: np.ndarray
    age: int = 0  # how many ops it has been through

    @property
    def axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.codes.shape) if size > 1]


class Tokens:
    """The tokens of a recording's inputs: the ids that an embedding looks up.

    Args:
        vocab: the name of each id: a list, a string of characters, a dict either way round, a
            `Vocab` or a function. For inputs in different languages, a tuple with one of those for
            each input. Without it, a token is shown as its id.
    """

    def __init__(self, recording: Recording, vocab: Any = None) -> None:
        self.recording, self.sizes = recording, set[int]()  # the sizes of the vocabularies
        self.inputs = self._find_inputs(named=vocab is not None)
        if vocab is not None and not self.inputs and not recording.error:
            raise ValueError(
                "vocab names token ids, but no input holds any. They must be an integer tensor of "
                "shape (batch, time) or (time,)."
            )
        several = isinstance(vocab, tuple | list) and not all(isinstance(x, str) for x in vocab)
        each = list(vocab) if several else [vocab] * len(recording.inputs)
        if len(each) != len(recording.inputs):
            raise ValueError(
                f"vocab holds {len(each)} things that are no strings, and there are "
                f"{len(recording.inputs)} inputs. Give a list of names, or a vocab for each input."
            )
        self._names = [_namer(each[recording.inputs.index(ids)]) for ids in self.inputs]
        self.sizes |= {len(x) for x in each if isinstance(x, Sequence | Mapping)}
        self._tracks: dict[RecordedTensor, list[_Track]] = {}
        self._follow(time_first=False)
        if self._reads_along_samples():
            self._follow(time_first=True)

    @property
    def samples(self) -> int:
        return len(self._ids[0]) if self._ids else 0

    def name(self, number: int, source: int = -1) -> str:
        """The token with this id, by default in the vocabulary of the last input."""
        return self._names[source](number).translate(_VISIBLE)

    def along(self, value: RecordedTensor, line: np.ndarray) -> list[str] | None:
        """The tokens of some elements, given by flat index, if they are not all at one step."""
        samples = self.samples_at(value, line)
        for steps in self._codes(value, line, _STEP):
            if (steps != steps[0]).any():
                return [*map(self.token, samples, steps)]
        return None

    def token(self, sample: int, step: int) -> str:
        """Steps are numbered on from one input to the next."""
        for source, ids in enumerate(self._ids):
            if 0 <= step < ids.shape[1]:
                return self.name(int(ids[min(sample, len(ids) - 1), step]), source)
            step -= ids.shape[1]
        return ""

    def samples_at(self, value: RecordedTensor, flat: np.ndarray) -> np.ndarray:
        return next(self._codes(value, flat, _SAMPLE), np.zeros_like(flat)).clip(0)

    def steps_at(self, value: RecordedTensor, flat: np.ndarray) -> np.ndarray:
        return next(self._codes(value, flat, _STEP), np.full_like(flat, -1))

    def time_axes(self, value: RecordedTensor) -> list[int]:
        """The axes along which the tokens change."""
        return sorted({axis for x in self._of(value) if x.kind == _STEP for axis in x.axes})

    def reaches(self, value: RecordedTensor) -> bool:
        return bool(self._of(value))

    def _of(self, value: RecordedTensor) -> list[_Track]:
        return self._tracks.get(value.gradient_of or value, [])

    def _codes(self, value: RecordedTensor, flat: np.ndarray, kind: str) -> Iterator[np.ndarray]:
        tracks = (each for each in self._of(value) if each.kind == kind)
        return (np.broadcast_to(each.codes, value.shape).flat[flat] for each in tracks)

    def _find_inputs(self, named: bool) -> list[RecordedTensor]:
        """Other integers, such as lengths and masks, are no tokens."""
        whole = [
            x for x in self.recording.inputs
            if x.dtype.kind in "iu" and x.array is not None and x.size
            if len(x.shape) == 2 or (named and len(x.shape) == 1)
        ]  # fmt: skip
        sources, found = {x: x for x in whole}, set()
        for op in self.recording.ops if whole else ():
            given = [sources[x] for x in op.tensors if x in sources]
            if given and op.op and op.op.kind in ("copy", "identity", "view", "join"):
                sources |= {x: given[0] for x in op.outputs if x.dtype.kind in "iu"}
            if given and _is_lookup(op) and op.tensors[1] in sources:
                found.add(given[0])
                self.sizes.add(op.tensors[0].shape[0])
        return [x for x in whole if x in found] or whole[: int(named)]

    def _follow(self, time_first: bool) -> None:
        self._tracks, start = {}, 0
        self._ids: list[np.ndarray] = []  # each as (batch, time)
        for value in self.inputs:
            ids: Any = value.array
            time = 0 if time_first else ids.ndim - 1
            grids = np.indices(ids.shape, np.int32, sparse=True)
            self._tracks[value] = [
                _Track(_STEP, grid + start) if axis == time else _Track(_SAMPLE, grid)
                for axis, grid in enumerate(grids)
            ]
            self._ids.append(np.atleast_2d(ids.T if time_first else ids))
            start += ids.shape[time]
        for op in self.recording.ops:
            given = [self._tracks.get(x, []) for x in op.tensors]
            for output in op.outputs if any(given) else ():
                self._tracks[output] = _merged(list(_passed_on(op, given, output)))

    def _reads_along_samples(self) -> bool:
        """Whether the first layer that relates steps to each other takes axis 0 for time."""
        for op in self.recording.ops:
            if op.op and op.op.kind == "recurrent":
                return any(x.kind == _SAMPLE and x.axes == [0] for x in self._of(op.tensors[0]))
            if contraction(op) and op.outputs and all(map(self.reaches, op.tensors)):
                tracks = self._of(op.outputs[0])
                return sum(x.kind == _SAMPLE and bool(x.axes) for x in tracks) > 1
        return False


def _namer(vocab: Any) -> Callable[[int], str]:
    vocab = vocab.vocab() if hasattr(vocab, "vocab") and callable(vocab.vocab) else vocab
    if vocab is None or callable(vocab):
        return lambda number: str(vocab(number) if vocab else number)
    if not isinstance(vocab, Mapping | Sequence | np.ndarray):
        raise TypeError(
            f"vocab is a list, a dict, a Vocab or a function, but got {type(vocab).__name__}."
        )
    pairs = vocab.items() if isinstance(vocab, Mapping) else enumerate(vocab)
    names = dict((b, a) if isinstance(a, str) else (a, b) for a, b in pairs)
    return lambda number: str(names.get(number, number))


def _is_lookup(op: Event) -> bool:
    """`Embedding`, `gather` or `table[ids]`."""
    if op.op is None or op.op.kind not in ("lookup", "view") or len(op.tensors) != 2:
        return False
    table, ids = op.tensors
    rows = [x.shape for x in op.outputs] == [ids.shape + table.shape[1:]]
    return rows and table.dtype.kind == "f" and ids.dtype.kind in "iu"


def _passed_on(op: Event, given: list[list[_Track]], output: RecordedTensor) -> Iterator[_Track]:
    assert op.op
    if op.op.kind == "recurrent" and output is op.outputs[0]:
        yield from _of_states(op, given[0])
    elif _is_lookup(op) and not given[0]:
        rank = len(op.tensors[1].shape)
        yield from _mapped(given[1], list(range(rank)), output)
    elif op.op.kind in ("copy", "view", "lookup", "join"):
        yield from _moved(op, given, output)
    else:
        for position, (value, tracks) in enumerate(zip(op.tensors, given, strict=True)):
            yield from _mapped(tracks, _axes_in_output(op, position, value, output), output)


def _axes_in_output(op: Event, position: int, x: RecordedTensor, output: RecordedTensor) -> list:
    """For each axis of an input, the axis of the output that it becomes, or None."""
    rank, extra, kind = len(x.shape), len(output.shape) - len(x.shape), op.op and op.op.kind
    if letters := contraction(op):
        terms, result = letters
        return [result.index(each) if each in result else None for each in terms[position]]
    if kind in ("elementwise", "activation"):
        return [axis + extra for axis in range(rank)]
    if extra < 0 and op.settings.get("axis") is not None:
        gone = {int(axis) % rank for axis in np.ravel(op.settings["axis"])}
        kept = [axis for axis in range(rank) if axis not in gone]
        return [kept.index(axis) if axis in kept else None for axis in range(rank)]
    trusted = position == 0 or extra == 0  # by and large, an op keeps its input's first axes
    return [axis if trusted else None for axis in range(rank)]


def _mapped(tracks: list[_Track], axes: list, output: RecordedTensor) -> Iterator[_Track]:
    """A track ends where an axis along which it changes is summed up or resized."""
    for track in tracks:
        pairs = [(axes[axis], track.codes.shape[axis]) for axis in track.axes]
        if all(to is not None and output.shape[to : to + 1] == (size,) for to, size in pairs):
            shape = [dict(pairs).get(axis, 1) for axis in range(len(output.shape))]
            codes = track.codes.squeeze().transpose(np.argsort([to for to, _ in pairs]))
            yield _Track(track.kind, codes.reshape(shape), track.age + 1)


def _moved(op: Event, given: list[list[_Track]], output: RecordedTensor) -> Iterator[_Track]:
    """Run the op on the codes, and see where they land."""
    count = len(given) if op.op and op.op.kind == "join" else 1
    if not output.size or any(x.array is None for x in op.tensors[count:]):
        return
    for kind in (_SAMPLE, _STEP):
        own = [[x for x in tracks if x.kind == kind] for tracks in given[:count]]
        for slot in range(max(map(len, own))):
            tracks = [each[slot] if each[slot:] else None for each in own]
            codes = [
                np.broadcast_to(track.codes if track else np.int32(-1), value.shape)
                for track, value in zip(tracks, op.tensors, strict=False)
            ]
            age = 1 + min(track.age for track in tracks if track)
            yield _Track(kind, _compact(op.moving(codes, padding=-1)), age)


def _of_states(op: Event, tracks: list[_Track]) -> Iterator[_Track]:
    """A recurrent op's states have one more step than its input: the first state."""
    for track in tracks:
        if 2 not in track.axes:
            widths = (0, 1) if op.settings["reverse"] else (1, 0)
            padded = np.pad(track.codes, (widths, (0, 0), (0, 0)), constant_values=-1)
            yield track._replace(codes=(padded if 0 in track.axes else track.codes)[None])


def _compact(codes: np.ndarray) -> np.ndarray:
    for axis in range(codes.ndim)[::-1]:
        first = codes[(slice(None),) * axis + (slice(1),)]
        if codes.strides[axis] == 0 or (codes == first).all():
            codes = first
    return codes.copy()


def _merged(tracks: list[_Track]) -> list[_Track]:
    """Of two that disagree, the one with the shorter way wins: a step's input, not its state."""
    changing = {each.kind for each in tracks if each.axes}
    oldest_first = sorted(tracks, key=lambda each: each.age)[::-1]
    found = {(x.kind, *x.axes): x for x in oldest_first if x.axes or x.kind not in changing}
    return [found[key] for key in sorted(found)]
