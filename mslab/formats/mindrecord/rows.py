"""How a row is stored: its numbers and texts as MessagePack, its bytes and arrays as a blob."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import msgpack
import numpy as np

_NUMBERS = ("int32", "int64", "float32", "float64")
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


class Schema:
    """The fields of a row, such as {"label": {"type": "int32"}, "image": {"type": "bytes"}}."""

    def __init__(self, fields: Any, desc: str = "", blobs: list[str] | None = None) -> None:
        if not fields or not isinstance(fields, dict):
            raise ValueError(f"A schema is a dict with an item for each field, not {fields!r:.60}.")
        for name, field in fields.items():
            _check_field(name, field)
        self.fields = {name: dict(field) for name, field in sorted(fields.items())}
        large = [
            n for n, field in self.fields.items() if "shape" in field or field["type"] == "bytes"
        ]
        self.desc, self.blobs = desc, blobs or large
        self.scalars = [name for name in self.fields if name not in self.blobs]

    def pack(self, row: dict[str, Any]) -> tuple[bytes, bytes]:
        """The scalars and the blob. A ValueError says why the row does not fit."""
        values = {name: _fitted(name, row, field) for name, field in self.fields.items()}
        parts = [values.pop(name) for name in self.blobs]
        if len(parts) > 1:
            parts = [len(part).to_bytes(8, "big") + part for part in parts]
        # MindSpore wants both halves, and stores these where there is nothing else.
        return msgpack.packb(values or {"id": 0}), b"".join(parts or [bytes(4)])

    def unpack(self, scalars: bytes, blob: bytes) -> dict[str, Any]:
        stored = msgpack.unpackb(scalars)
        row = {name: stored[name] for name in self.scalars}
        parts = _parts(blob, len(self.blobs))
        for name, part in zip(self.blobs, parts, strict=True):
            field = self.fields[name]
            row[name] = part if field["type"] == "bytes" else _array(part, field)
        return row


def _check_field(name: str, field: Any) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        raise ValueError(f"A field's name has only English letters, digits and _, unlike {name!r}.")
    match field:
        case {"type": kind, **rest} if not rest and kind in (*_NUMBERS, "string", "bytes"):
            return
        case {"type": kind, "shape": [*sizes], **rest} if not rest and kind in _NUMBERS:
            if all(isinstance(size, int) for size in sizes):
                return
    raise ValueError(
        f"The field {name!r} is {field!r:.80}. Write {{'type': T}}, where T is 'string', 'bytes' "
        f"or one of {_NUMBERS}; or for an array of such numbers, {{'type': T, 'shape': [-1]}}."
    )


def _fitted(name: str, row: dict[str, Any], field: dict[str, Any]) -> Any:
    """A scalar as Python's own, and anything else as bytes."""
    if name not in row:
        raise ValueError(f"It has no field {name!r}.")
    value, kind = row[name], field["type"]
    if kind in _NUMBERS:
        array = np.asarray(value)
        if array.dtype.kind in ("iuf" if "float" in kind else "iu") and _has_shape(array, field):
            cast = array.astype(kind)
            if "float" in kind or (cast == array).all():
                if "shape" not in field:
                    return array.item()
                return cast.tobytes() if "float" in kind else _narrowed(cast.ravel())
        value = f"{array.dtype} {array.shape}" if array.ndim else value
    elif isinstance(value, str if kind == "string" else bytes):
        return value
    raise ValueError(f"Its field {name!r} is {value!r:.40}, which does not fit {field}.")


def _has_shape(array: np.ndarray, field: dict[str, Any]) -> bool:
    if "shape" not in field:
        return array.ndim == 0
    try:
        array.reshape(field["shape"])
    except ValueError:
        return False
    return True


def _parts(blob: bytes, count: int) -> Iterator[bytes]:
    """Where a blob has several fields, each begins with its length."""
    end = 0
    for _ in range(count):
        start = end + 8 * (count > 1)
        end = start + int.from_bytes(blob[end:start], "big") if count > 1 else len(blob)
        if end > len(blob):
            raise ValueError("A field is longer than its row.")
        yield blob[start:end]


def _array(data: bytes, field: dict[str, Any]) -> np.ndarray:
    kind = field["type"]
    values = np.frombuffer(data, kind) if "float" in kind else _widened(data)
    return values.astype(kind).reshape(field["shape"])


# Integers take 1, 2, 4 or 8 bytes each. Before them stand their count, and two bits for each size.


def _narrowed(values: np.ndarray) -> bytes:
    wide = values.astype("<i8")
    codes = np.searchsorted([2**7, 2**15, 2**31], np.maximum(wide, ~wide), "right")
    sizes = np.append(codes, [0] * (-len(codes) % 4)).astype(np.uint8).reshape(-1, 4) << _SHIFTS
    kept = wide.view(np.uint8).reshape(-1, 8)[np.arange(8) < 1 << codes[:, None]]
    return len(values).to_bytes(4, "big") + sizes.sum(1, np.uint8).tobytes() + kept.tobytes()


def _widened(data: bytes) -> np.ndarray:
    count = int.from_bytes(data[:4], "big")
    sizes = np.frombuffer(data, np.uint8, (count + 3) // 4, offset=4)
    widths = 1 << (sizes[:, None] >> _SHIFTS & 3).ravel()[:count].astype(np.int64)
    wide = np.zeros((count, 8), np.uint8)
    wide[np.arange(8) < widths[:, None]] = np.frombuffer(data[4 + len(sizes) :], np.uint8)
    spare = 64 - 8 * widths
    return wide.view("<i8").ravel() << spare >> spare  # which copies the sign bit
