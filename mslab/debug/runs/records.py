"""Following a file of framed records while it grows, past any that are damaged."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mslab.formats.summary.events import FOOTER, HEADER, checksum, unframe

BLOCK = 2**23  # bytes read at a time
LONGEST_RECORD = 2**29
_FRAME = HEADER.size + FOOTER.size
_END_OF_A_LENGTH = re.compile(rb"[^\0]\0\0\0\0")
_STREAK, _LOOK_AHEAD = 32, 2048  # after so many records of one length, NumPy tries so many more
_STILL_WRITING = 10  # seconds for which half a record is no cause for concern


@dataclass(frozen=True)
class RecordBlock:
    """Sound messages: `data[start:end]` for each pair. `data` begins at `offset` in the file."""

    data: bytes
    offset: int
    starts: np.ndarray
    ends: np.ndarray


class RecordFile:
    """Each call of `fresh` gives the records that the last one did not."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, 0
        self.size, self.changed = 0, 0.0
        self._damaged, self._first_damage = 0, 0
        self._lost = False  # in damage, looking for the next record
        self._last_bytes = b""

    def is_behind(self) -> bool:
        now = self.path.stat()
        return (now.st_size, now.st_mtime) != (self.size, self.changed)

    def was_replaced(self) -> bool:
        """Whether what was read is no longer there. A longer copy of the same file is fine."""
        with open(self.path, "rb") as file:
            file.seek(self.offset - len(self._last_bytes))
            return file.read(len(self._last_bytes)) != self._last_bytes

    def fresh(self) -> Iterator[RecordBlock]:
        now, wanted = self.path.stat(), BLOCK
        with open(self.path, "rb") as file:
            while True:
                file.seek(self.offset)
                data = file.read(max(min(wanted, now.st_size - self.offset), 0))
                starts, lengths, used = self._walk(data)
                yield self._checked(data, starts, lengths)
                self._last_bytes = data[max(used - 32, 0) : used] or self._last_bytes
                self.offset += used
                if len(data) < wanted:
                    break
                wanted = BLOCK if used else wanted * 4  # one record is larger than the block
        self.size, self.changed = now.st_size, now.st_mtime

    def decoded(
        self, block: RecordBlock, kind: Any, which: Any = ...
    ) -> Iterator[tuple[Any, int, int]]:
        """A block's messages, each with its start and end in the file. Others count as damage."""
        starts, ends = block.starts[which].tolist(), block.ends[which].tolist()
        for start, end in zip(starts, ends, strict=True):
            if (message := parsed(kind, block.data[start:end])) is None:
                self.note_damage(block.offset + start - HEADER.size)
            else:
                yield message, block.offset + start, block.offset + end

    def message_at(self, start: int, end: int) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(start - HEADER.size)
            return unframe(file.read(end - start + _FRAME))[0]

    def note_damage(self, offset: int) -> None:
        self._first_damage = min(offset, self._first_damage) if self._damaged else offset
        self._damaged += 1

    def problems(self) -> list[str]:
        found, name, first = [], self.path.name, self._first_damage
        if self._damaged == 1:
            found.append(f"{name} is damaged at byte {first:,}. That record was skipped.")
        elif self._damaged:
            found.append(
                f"{name} is damaged in {self._damaged:,} places, first at byte {first:,}. "
                "Those records were skipped."
            )
        stopped = time.time() - self.changed > _STILL_WRITING
        if self.offset < self.size and stopped and not self._lost:
            found.append(
                f"{name} is cut off at byte {self.size:,}, perhaps by a crash. "
                "Everything before the cut was read."
            )
        return found

    def _walk(self, data: bytes) -> tuple[np.ndarray, np.ndarray, int]:
        """Where the whole records begin, their messages' lengths, and how many bytes they use."""
        starts: list[int] = []
        lengths: list[int] = []
        repeats: dict[int, int] = {}  # for some of those, how many alike stand there in a row
        streak = 0
        sound: dict[bytes, int] = {}  # most records have the header of an earlier one
        at, size = 0, len(data)
        while at + 12 <= size:
            length = sound.get(data[at : at + 12])
            if length is None:
                if (length := _length_at(data, at)) is None:
                    if not self._lost:
                        self.note_damage(self.offset + at)
                    self._lost, at = True, _next_header(data, at + 1)
                    continue
                sound[data[at : at + 12]] = length
            self._lost = False
            if at + length + _FRAME > size:
                break
            streak = streak + 1 if lengths and length == lengths[-1] else 0
            starts.append(at)
            lengths.append(length)
            if streak >= _STREAK:
                count = repeats[len(starts) - 1] = _alike_from(data, at, length + _FRAME)
                at += (count - 1) * (length + _FRAME)
            at += length + _FRAME
        return *_spelled_out(starts, lengths, repeats), at

    def _checked(self, data: bytes, records: np.ndarray, lengths: np.ndarray) -> RecordBlock:
        from google_crc32c import value as crc_of

        starts = records + HEADER.size
        ends = starts + lengths
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        crc = np.array([crc_of(data[start:end]) for start, end in spans], np.uint32)
        stored = np.frombuffer(data, np.uint8)[ends[:, None] + np.arange(4)].view("<u4")[:, 0]
        good = (crc >> 15 | crc << 17) + np.uint32(0xA282EAD8) == stored  # `checksum`, in bulk
        for start in starts[~good].tolist():
            self.note_damage(self.offset + start - HEADER.size)
        return RecordBlock(data, self.offset, starts[good], ends[good])


def _alike_from(data: bytes, at: int, stride: int) -> int:
    """How many whole records in a row have the header of the one at `at`."""
    count = min((len(data) - at) // stride, _LOOK_AHEAD)
    headers = np.ndarray(count, f"S{HEADER.size}", data, at, (stride,))
    return int(np.argmax(headers != headers[0])) or count


def _spelled_out(
    starts: list[int], lengths: list[int], repeats: dict[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    counts = np.ones(len(starts), np.int64)
    counts[list(repeats)] = list(repeats.values())
    firsts, sizes = (np.array(each, np.int64).repeat(counts) for each in (starts, lengths))
    nth = np.arange(len(sizes)) - (counts.cumsum() - counts).repeat(counts)
    return firsts + nth * (sizes + _FRAME), sizes


def _length_at(data: bytes, at: int) -> int | None:
    length, expected = HEADER.unpack_from(data, at)
    return length if length <= LONGEST_RECORD and checksum(data[at : at + 8]) == expected else None


def _next_header(data: bytes, start: int) -> int:
    """The next sound header, or else the last place at which one could yet begin."""
    last = len(data) - HEADER.size
    for match in _END_OF_A_LENGTH.finditer(data, start):
        for at in range(max(match.start() - 3, start), min(match.start(), last) + 1):
            if _length_at(data, at) is not None:
                return at
    return last + 1


def parsed(message_class: Any, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return message_class.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        return None


def text(string: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return string if isinstance(string, str) else string.decode(errors="replace")
