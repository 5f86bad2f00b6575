"""Pretrained word vectors, from a file with a word and its numbers on each line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np

from mslab._base import checks
from mslab.dataset.text.strings import EachText


class Vectors:
    """A vector for each word. `ToVectors` looks them up."""

    def __init__(self, table: dict[str, np.ndarray]) -> None:
        self._mslab_table = table

    @classmethod
    def from_file(cls, file_path: str, max_vectors: int | None = None) -> Self:
        """Read the first `max_vectors` words, or all. The file is UTF-8, and not packed."""
        count = checks.integer("max_vectors", max_vectors or 0, 0) or None
        table: dict[str, np.ndarray] = {}
        try:
            with open(file_path, encoding="utf-8-sig") as file:
                for word, vector in islice(_entries(file, file_path), count):
                    table.setdefault(word, vector)
        except UnicodeDecodeError:
            raise RuntimeError(
                f"{file_path} is not text in UTF-8. Unpack it if it is packed, take the text "
                "version if it is a .bin file, or save it again as UTF-8."
            ) from None
        if not table:
            raise RuntimeError(f"{file_path} has no line with a word and its numbers.")
        return cls(table)


class GloVe(Vectors):
    """The vectors in a file such as glove.6B.100d.txt."""


class FastText(Vectors):
    """The vectors in a file such as wiki.zh.vec."""


def _entries(lines: Iterable[str], path: str) -> Iterator[tuple[str, np.ndarray]]:
    size = 0
    for number, line in enumerate(lines, 1):
        word, _, rest = line.replace("\t", " ").partition(" ")
        fields = rest.split()
        if line.isspace() or (not size and len(fields) == 1):  # a heading: the count and the size
            continue
        size = size or len(fields)
        if len(fields) != size or not size:
            raise RuntimeError(
                f"Line {number} of {path} has {len(fields)} numbers after its word, but the first "
                f"vector has {size}. The file is cut short, or spaces do not separate its fields."
            )
        try:
            yield word, np.array(fields, np.float32)
        except ValueError as error:
            raise RuntimeError(f"Line {number} of {path} is no word vector: {error}.") from None


class ToVectors(EachText):
    """Replace each token by its vector. An unknown one gets `unk_init`, or zeros.

    With `lower_case_backup`, a token that is not found is looked up in lower case.
    """

    _mslab_dtype = np.float32

    def __init__(
        self,
        vectors: Vectors,
        unk_init: Sequence[float] | None = None,
        lower_case_backup: bool = False,
    ) -> None:
        self.vectors = checks.of_type("vectors", vectors, Vectors)
        size = len(next(iter(vectors._mslab_table.values())))
        self.unk_init = checks.sequence("unk_init", unk_init or [0.0] * size, size)
        self.lower_case_backup = checks.flag("lower_case_backup", lower_case_backup)

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        vectors = super()._mslab_one(value, random)
        return vectors.ravel() if value.size == 1 else vectors  # as in MindSpore

    def _mslab_change(self, text: str) -> Sequence[float] | np.ndarray:
        table = self.vectors._mslab_table
        if self.lower_case_backup and text not in table:
            text = text.lower()
        return table.get(text, self.unk_init)
