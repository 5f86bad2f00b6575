"""The `.safetensors` file, which PyTorch's users and MindSpore share: named arrays and a few notes.

The library of that name reads and writes it. MindSpore's additions are in the notes.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from mslab.formats.checkpoint import BadCheckpoint, damaged, from_bfloat16, what_else

_DTYPES = {"BOOL": "?", "BF16": "<u2", "C64": "<c8"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)
}


def write(file: BinaryIO, values: Mapping[str, Any], crc: bool) -> None:
    """Write arrays by name, with the notes that MindSpore writes."""
    from safetensors.numpy import save

    for name, value in values.items():
        if isinstance(value, str) or value.dtype.kind not in "biuf":
            raise TypeError(
                f"A safetensors file holds only real numbers, but {name!r} is {value!r:.40}. "
                "Leave it out, or use format='ckpt'."
            )
    # The library writes an array's memory as it lies.
    arrays = {name: np.asarray(value, order="C") for name, value in values.items()}
    file.write(save(arrays, {"format": "ms"} | ({"crc_num": _checksum(arrays)} if crc else {})))


def read(file: BinaryIO) -> tuple[dict[str, np.ndarray], bool]:
    """The arrays by name, and whether a checksum vouched for them."""
    arrays, notes = read_with_notes(file)
    return arrays, "crc_num" in notes


def read_with_notes(file: BinaryIO) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    from safetensors import SafetensorError, deserialize

    start = file.read(64)  # the header's length in 8 bytes, and then the header, in JSON
    if start[7:9] != b"\0{":
        other = what_else(start) or "Its beginning is damaged, or it is a .ckpt file."
        raise BadCheckpoint(f"It is not a safetensors file. {other}")
    file.seek(0)
    data = file.read()
    try:
        stored = dict(sorted(deserialize(data)))
    except SafetensorError as error:
        raise damaged(f"It is cut short, or its header is wrong ({error!s:.200}).") from None
    notes = json.loads(data[8 : 8 + int.from_bytes(start[:8], "little")]).get("__metadata__") or {}
    arrays = {name: _array(name, **each) for name, each in stored.items()}
    if "crc_num" in notes and notes["crc_num"] != _checksum(arrays):
        raise damaged("Its contents do not match its CRC checksum.")
    halves = [name for name, each in stored.items() if each["dtype"] == "BF16"]
    return arrays | {name: from_bfloat16(arrays[name]) for name in halves}, notes


def _array(name: str, dtype: str, shape: list[int], data: bytearray) -> np.ndarray:
    if dtype not in _DTYPES:
        raise BadCheckpoint(f"{name!r:.80} is stored as {dtype}. Use weights of 16 bits or more.")
    return np.frombuffer(data, _DTYPES[dtype]).reshape(shape)


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    checksum = 0
    for name, array in sorted(arrays.items()):
        # MindSpore sums `bytes(array)`, which for a single whole number is so many zeros.
        is_count = not array.ndim and array.dtype.kind in "iu" and 0 <= array < 2**30
        content = bytes(int(array)) if is_count else array.tobytes()
        checksum = zlib.crc32(content, zlib.crc32(name.encode(), checksum))
    return str(checksum)
