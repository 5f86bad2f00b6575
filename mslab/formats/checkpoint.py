"""MindSpore's `.ckpt` file: named arrays in protobuf's wire format, and nothing that can run.

    file   = entry* ["crc_num" + the CRC-32 of the entries, in 10 bytes]
    entry  = 1: {1: name, 2: tensor}
    tensor = {1: dimension (repeated), 2: the dtype's name, 3: the values, little-endian}

A field is a key (its number * 8 + its kind), then a number (kind 0) or a length and that many
bytes (kind 2). A big tensor is cut into consecutive entries of the same name.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np

SLICE_BYTES = 512 * 2**20
_CRC_MARK, _CRC_BYTES = b"crc_num", 10
_NUMBER, _BYTES = 0, 2
_DTYPES = {
    name: np.dtype(name.lower()).newbyteorder("<")
    for name in (
        *("Bool", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64"),
        *("Float16", "Float32", "Float64", "Complex64", "Complex128"),
    )
}
_NAMES = {dtype.name: name for name, dtype in _DTYPES.items()}

# What other files begin with, for when one has been given a checkpoint's name.
_IMPOSTORS = {
    b"<": "It is a web page, probably from a download that failed. Download it again.",
    b"PK\x03\x04": "It is a zip archive, as PyTorch and NumPy write. Unpack or convert it first.",
    b"\x80": "It is a Python pickle, such as PyTorch writes. Convert it there into NumPy arrays.",
    b"\x1f\x8b": "It is compressed with gzip. Unpack it first.",
    b"\x89HDF": "It is an HDF5 file, such as Keras writes. Convert it there into NumPy arrays.",
    b"\x93NUMPY": "It is a NumPy array. Read it with np.load.",
    b"version https://git-lfs": "It is a Git LFS pointer. Fetch the real file with `git lfs pull`.",
    b"{": "It is JSON text, probably from a download that failed. Download it again.",
}


class BadCheckpoint(ValueError):
    """Why a file cannot be read."""


def write(file: BinaryIO, values: Mapping[str, np.ndarray | str], crc: bool) -> None:
    """Write arrays and texts by name, byte for byte as MindSpore does."""
    checksum = 0
    for name, value in values.items():
        for piece in _entries(name, value):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum) if crc else 0
    if crc:
        file.write(_CRC_MARK + checksum.to_bytes(_CRC_BYTES, "big"))


def _entries(name: str, value: np.ndarray | str) -> Iterator[Any]:
    if isinstance(value, str):
        dims, kind, content = (0,), "str", memoryview((value or "\0").encode("utf-32-le"))
    elif value.dtype.name in _NAMES:
        dims, kind = value.shape, _NAMES[value.dtype.name]
        content = np.ascontiguousarray(value, _DTYPES[kind]).reshape(-1).view(np.uint8).data
    else:
        raise TypeError(f"A checkpoint holds numbers, but {name} has dtype {value.dtype}.")
    about = b"".join(_varint(1 * 8 + _NUMBER) + _varint(size) for size in dims)
    about += _opening(2, kind.encode())
    for start in range(0, len(content), SLICE_BYTES):
        piece = content[start : start + SLICE_BYTES]
        tensor = _opening(2, about + _opening(3, b"", len(piece)), len(piece))
        yield _opening(1, _opening(1, name.encode()) + tensor, len(piece))
        yield piece


def _opening(number: int, start: bytes, to_follow: int = 0) -> bytes:
    """A field's first bytes. The values follow separately, which saves copying them."""
    return _varint(number * 8 + _BYTES) + _varint(len(start) + to_follow) + start


def _varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first. The eighth bit says that more follow."""
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def read(file: BinaryIO) -> tuple[dict[str, np.ndarray | str], bool]:
    """The arrays and texts by name, and whether a checksum vouched for them."""
    _check_start(file.read(64))
    file.seek(0)
    data = memoryview(file.read())
    has_crc = data[-len(_CRC_MARK) - _CRC_BYTES : -_CRC_BYTES] == _CRC_MARK
    if has_crc:
        data, claimed = data[: -len(_CRC_MARK) - _CRC_BYTES], data[-_CRC_BYTES:]
        if zlib.crc32(data) != int.from_bytes(claimed, "big"):
            raise damaged("Its contents do not match its CRC checksum.")
    entries = map(_entry, _fields(data, {1: _BYTES}))
    values = {}
    for name, slices in groupby(entries, key=lambda entry: entry[0]):
        values[name] = _value(*zip(*slices, strict=True))
    return values, has_crc


def _check_start(start: bytes) -> None:
    if start[6:9] == b"\0\0{":
        raise BadCheckpoint(
            "It is a safetensors file. End its name so, and load it with format='safetensors'."
        )
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    # A real one begins with a line feed and a length, which can be the code of "<" or "{".
    if start[:1] == b"\n" and not text.lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return
    if what := what_else(start):
        raise BadCheckpoint(f"It is not a MindSpore checkpoint. {what}")
    raise BadCheckpoint(
        "It is not a MindSpore checkpoint, or is encrypted, or its beginning is damaged."
    )


def what_else(start: bytes) -> str | None:
    """What a file that begins so is, if it is of a kind that gets mistaken for weights."""
    if not start:
        return "It is empty. Save or download it again."
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((what for mark, what in _IMPOSTORS.items() if text.startswith(mark)), None)


def _fields(data: memoryview, kinds: dict[int, int]) -> Iterator[tuple[int, Any]]:
    """A message's fields. Lengths are checked against what is there, and nothing is copied."""
    at = 0
    while at < len(data):
        key, at = _read_varint(data, at)
        number, kind = divmod(key, 8)
        if kinds.get(number) != kind:
            raise damaged("Part of it is not in the format of a checkpoint.")
        value, at = _read_varint(data, at)
        if kind == _NUMBER:
            yield number, value
        elif value > len(data) - at:
            raise damaged(f"It is cut short: {value:,} bytes should follow, {len(data) - at:,} do.")
        else:
            yield number, data[at : at + value]
            at += value


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(data[at : at + 10]):
        number += byte % 128 << 7 * place
        if byte < 128:
            return number, at + place + 1
    raise damaged("It is cut short in the middle of a number.")


def _entry(field: tuple[int, memoryview]) -> tuple[str, tuple[int, ...], str, memoryview]:
    entry = dict(_fields(field[1], {1: _BYTES, 2: _BYTES, 3: _BYTES}))
    if 3 in entry:
        raise BadCheckpoint("It holds a MapParameter. Sparse tensors are left out of mslab.")
    tensor = list(_fields(entry.get(2, memoryview(b"")), {1: _NUMBER, 2: _BYTES, 3: _BYTES}))
    dims, parts = tuple(value for number, value in tensor if number == 1), dict(tensor)
    try:
        return str(entry[1], "utf-8"), dims, str(parts[2], "utf-8"), parts[3]
    except (KeyError, UnicodeDecodeError):
        raise damaged("An entry's name, dtype or values cannot be read.") from None


def _value(names: tuple, shapes: tuple, kinds: tuple, slices: tuple) -> np.ndarray | str:
    name, kind, content = names[0], kinds[0], b"".join(slices)
    if kind == "str":
        return content.decode("utf-32-le", "replace").rstrip("\0")
    dtype = np.dtype("<u2") if kind == "BFloat16" else _DTYPES.get(kind)
    if dtype is None or len(shapes[0]) > 32:
        raise damaged(f"{name!r:.80} has an unknown dtype ({kind!r:.20}) or too many dimensions.")
    shape = () if shapes[0] == (0,) else shapes[0]  # how early versions marked a scalar
    needed = math.prod(shape) * dtype.itemsize
    if needed != len(content) or not needed:
        raise damaged(
            f"{name!r:.80} claims the shape {shape}, or {needed:,} bytes, but has {len(content):,}."
        )
    array = np.frombuffer(content, dtype).reshape(shape)
    return from_bfloat16(array) if kind == "BFloat16" else array.astype(dtype.name, copy=False)


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    """A bfloat16 is the upper half of a float32."""
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


def damaged(how: str) -> BadCheckpoint:
    return BadCheckpoint(f"It is damaged. {how} Use an earlier checkpoint, or copy this one again.")
