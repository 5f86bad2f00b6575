"""Transforms for a row of tokens, or of their ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dataset.text.strings import require_text
from mslab.dataset.transform import Transform


def _require_row(transform: Transform, value: np.ndarray, most_axes: int = 1) -> None:
    if not 1 <= value.ndim <= most_axes:
        raise RuntimeError(
            f"{transform._mslab_name} needs a row of tokens or ids, but got the shape "
            f"{value.shape}. Put it after the tokenizer, and before `batch`."
        )


class AddToken(Transform):
    """Put `token` at the beginning, or else at the end."""

    def __init__(self, token: str, begin: bool = True) -> None:
        self.token, self.begin = checks.of_type("token", token, str), checks.flag("begin", begin)

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        extra = np.full((*require_text(self, value, 1, 2).shape[:-1], 1), self.token)
        return np.concatenate([extra, value] if self.begin else [value, extra], -1)


class Truncate(Transform):
    """Keep the first `max_seq_len` tokens."""

    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = checks.integer("max_seq_len", max_seq_len)

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        _require_row(self, value, most_axes=2)
        return np.array(value[..., : self.max_seq_len])


class TruncateSequencePair(Transform):
    """Shorten the longer of two columns until both together have at most `max_length` tokens."""

    _mslab_joint = True

    def __init__(self, max_length: int) -> None:
        self.max_length = checks.integer("max_length", max_length, 0)

    def _mslab_row(self, values: tuple[Any, ...], random: Any) -> tuple[Any, ...]:
        if len(values) != 2:
            raise RuntimeError(f"{self._mslab_name} needs two columns, but got {len(values)}.")
        for value in values:
            _require_row(self, value)
        first, second = values
        first = first[: max(self.max_length - len(second), (self.max_length + 1) // 2)]
        return first, second[: self.max_length - len(first)]


class SlidingWindow(Transform):
    """Each run of `width` neighbours, as a row of a matrix."""

    def __init__(self, width: int, axis: int = 0) -> None:
        self.width, self.axis = checks.integer("width", width), checks.integer("axis", axis, -1, 0)

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        _require_row(self, value)
        if len(value) < self.width:
            return np.array(value[:0])
        return np.lib.stride_tricks.sliding_window_view(value, self.width).copy()


class Ngram(Transform):
    """Each run of `n` neighbouring tokens, joined by `separator`. `n` may be a list.

    A pad is (token, count). At most n - 1 of them are used, so that no run is only padding.

    >>> ds.text.Ngram(2, left_pad=("<s>", 1))(["a", "b"]).tolist()
    ['<s> a', 'a b']
    """

    def __init__(
        self,
        n: int | list[int],
        left_pad: tuple[str, int] = ("", 0),
        right_pad: tuple[str, int] = ("", 0),
        separator: str = " ",
    ) -> None:
        self.ngrams = [checks.integer("n", size) for size in (n if isinstance(n, list) else [n])]
        self.left_pad = checks.sequence("left_pad", left_pad, 2)
        self.right_pad = checks.sequence("right_pad", right_pad, 2)
        self.separator = checks.of_type("separator", separator, str)

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        grams, pads = [], (self.left_pad, self.right_pad)
        for n in self.ngrams:
            left, right = ([token] * min(count, n - 1) for token, count in pads)
            tokens = [*left, *require_text(self, value, 1).tolist(), *right]
            runs = [tokens[start : start + n] for start in range(len(tokens) - n + 1)]
            grams += [self.separator.join(run) for run in runs] or [""]
        return np.array(grams)
