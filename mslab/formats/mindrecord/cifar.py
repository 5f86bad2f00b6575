"""From CIFAR-10's Python version to MindRecord."""

from __future__ import annotations

import io
import pickletools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mslab.formats.mindrecord.files import FileWriter

_SCHEMA = {"id": {"type": "int64"}, "label": {"type": "int64"}, "data": {"type": "bytes"}}


class Cifar10ToMR:
    """Writes the training set to `destination`, and the test set to that name with `_test`.

    `source` is the folder cifar-10-batches-py. A row has an `id`, a `label`, and `data`, a JPEG.
    """

    def __init__(self, source: Any, destination: Any) -> None:
        self.source, self.destination = source, destination
        self.__train = sorted(Path(source).glob("data_batch_[1-5]"))
        self.__test = Path(source, "test_batch")
        if not self.__train or not self.__test.is_file():
            raise ValueError(
                f"'{source}' lacks data_batch_1 or test_batch. Give the folder of CIFAR-10's "
                "Python version. For the binary one, use `Cifar10Dataset(folder).save(name)`."
            )

    def transform(self, fields: list[str] | None = None) -> None:
        """Write both files. `fields` are those for the index."""
        _convert(self.__train, self.destination, "img_train", fields)
        _convert([self.__test], f"{self.destination}_test", "img_test", fields)


def _convert(paths: list[Path], name: Any, description: str, fields: list[str] | None) -> None:
    from PIL import Image

    writer = FileWriter(name)
    writer.add_schema(_SCHEMA, description)
    writer.add_index(fields or [])
    for number, (image, label) in enumerate(row for path in paths for row in _rows(path)):
        Image.fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=95)
        writer.write_raw_data([{"id": number, "label": label, "data": jpeg.getvalue()}])
    writer.commit()


def _rows(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    """Loading a pickle can run code. So this only looks through it, for its numbers and bytes."""
    pixels = latest = b""
    labels: list[Any] = []
    try:
        for instruction, value, _ in pickletools.genops(path.read_bytes()):
            if isinstance(value, str | bytes):
                latest = value.encode("latin-1") if isinstance(value, str) else value
                pixels = max(pixels, latest, key=len)
            elif latest == b"labels" and instruction.name == "BININT1":
                labels.append(value)
        images = np.frombuffer(pixels, np.uint8).reshape(len(labels) or 1, 3, 32, 32)
        return zip(images.transpose(0, 2, 3, 1), labels, strict=True)
    except ValueError as error:
        raise RuntimeError(
            f"'{path}' is damaged, or is not of CIFAR-10's Python version ({error})."
        ) from None
