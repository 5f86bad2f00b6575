"""What one summary file holds: all its scalars, and where to find everything else."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from mslab.debug.runs.records import RecordBlock, RecordFile, parsed, text
from mslab.formats.summary.events import messages

# One value of one tag. Its message lies from `start` to `end` in the file.
ENTRY = np.dtype([("step", "i8"), ("time", "f8"), ("value", "f4"), ("start", "i8"), ("end", "i8")])
_FIELDS = {"scalar": "scalar_value", "histogram": "histogram", "image": "image", "tensor": "tensor"}
KINDS = tuple(_FIELDS)
_MANY, _SHORT = 16, 2048  # records of one length, and bytes, for which bulk decoding pays
_TIME, _STEP = slice(1, 9), 10  # where they stand in a message


class EventFile(RecordFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.graph: tuple[int, int] | None = None
        self.parts: dict[tuple[str, str], list[np.ndarray]] = {}  # by kind and tag
        self.went_back: set[str] = set()  # the tags whose steps began again, and were repeated

    def read(self) -> None:
        for block in self.fresh():
            self._read_singly(block, self._read_in_bulk(block))

    def entries(self, kind: str, tag: str) -> np.ndarray:
        """By rising step. Of a step that was written twice, the later value counts."""
        parts = self.parts.get((kind, tag), [])
        if not parts:
            return np.empty(0, ENTRY)
        found = parts[0] if len(parts) == 1 else _joined(parts)
        if (np.diff(found["step"]) <= 0).any():
            order = np.lexsort((found["start"], found["step"]))
            last = np.append(np.diff(found["step"][order]) != 0, True)
            if not last.all() and (np.diff(found["start"][order]) < 0).any():
                self.went_back.add(tag)
            found = found.take(order[last])
        parts[:] = [found]
        return found

    def problems(self) -> list[str]:
        for key in self.parts:
            self.entries(*key)
        return super().problems() + [
            f"The steps of {tag!r} begin again, and later values hide earlier ones. Give `record` "
            "a step that goes on counting from epoch to epoch."
            for tag in sorted(self.went_back)[:1]
        ]

    def event_at(self, start: int, end: int) -> Any:
        return messages().Event.FromString(self.message_at(start, end))

    def _read_singly(self, block: RecordBlock, which: np.ndarray) -> None:
        rows = defaultdict(list)
        for event, start, end in self.decoded(block, messages().Event, which):
            if event.HasField("graph_def"):
                self.graph = start, end
            for value in event.summary.value:
                if kind := next((k for k, field in _FIELDS.items() if value.HasField(field)), None):
                    entry = event.step, event.wall_time, value.scalar_value, start, end
                    rows[kind, text(value.tag)].append(entry)
        for key, found in rows.items():
            self.parts.setdefault(key, []).append(np.array(found, ENTRY))

    def _read_in_bulk(self, block: RecordBlock) -> np.ndarray:
        """Decode look-alike records as the rows of a matrix. Returns the records that are left.

        A million calls of protobuf take seconds. But a long run writes the same message again and
        again, with other numbers in the same places.
        """
        lengths, data = block.ends - block.starts, np.frombuffer(block.data, np.uint8)
        left = np.ones(len(lengths), bool)
        counts = np.bincount(np.minimum(lengths, _SHORT), minlength=_SHORT)[:_SHORT]
        for length in (np.flatnonzero(counts[1:] >= _MANY) + 1).tolist():
            which, misses = np.flatnonzero(lengths == length), 0
            rows = np.lib.stride_tricks.sliding_window_view(data, length)[block.starts[which]]
            while len(which) >= _MANY and misses < 8:
                alike = self._read_like_first(rows, block.offset + block.starts[which])
                left[which[alike]] = False
                misses += int(alike.sum() < _MANY)
                alike[0] = True
                which, rows = which[~alike], rows[~alike]
        return np.flatnonzero(left)

    def _read_like_first(self, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        pattern = _pattern(rows[0].tobytes())
        if pattern is None:
            return np.zeros(len(rows), bool)
        fixed, step_bytes, places = pattern
        alike = ~((rows ^ rows[0]) & fixed).any(axis=1)
        rows, entries = rows[alike], np.zeros(alike.sum(), ENTRY)
        entries["start"], entries["end"] = starts[alike], starts[alike] + rows.shape[1]
        entries["time"] = rows[:, _TIME].copy().view("<f8")[:, 0]
        entries["step"] = sum(
            (rows[:, _STEP + i] & 127).astype(np.int64) << 7 * i for i in range(step_bytes)
        )
        for tag, at in places:
            entries["value"] = rows[:, at : at + 4].copy().view("<f4")[:, 0]
            self.parts.setdefault(("scalar", tag), []).append(_joined([entries]))
        return alike


def _pattern(message: bytes) -> tuple[np.ndarray, int, list[tuple[str, int]]] | None:
    """For an event of scalars: the bits that others like it share, the length of its step, and
    where each tag's value stands."""
    event = parsed(messages().Event, message)
    if event is None or event.SerializeToString() != message or event.step < 0:
        return None
    values = event.summary.value
    if not (values and event.HasField("wall_time") and event.HasField("step")):
        return None
    if event.HasField("graph_def") or not all(each.HasField("scalar_value") for each in values):
        return None
    probes = []
    for number in (0.0, 0.1):  # these differ in all four bytes
        for value in values:
            value.scalar_value = number
        probes.append(np.frombuffer(event.SerializeToString(), np.uint8))
    fixed = np.where(probes[0] == probes[1], 255, 0).astype(np.uint8)
    places = np.flatnonzero(fixed == 0)[::4].tolist()
    step_bytes = max(-(-event.step.bit_length() // 7), 1)
    fixed[_TIME], fixed[_STEP : _STEP + step_bytes] = 0, 128  # seven bits of each are the number's
    tags = [text(each.tag) for each in values]
    return fixed, step_bytes, list(zip(tags, places, strict=True))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """NumPy copies records field by field, and bytes many times faster."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(ENTRY)
