"""A metric for translations."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mslab.nn.metrics.base import Metric, rearrange_inputs


def _phrases(words: Sequence[Any], length: int) -> Counter:
    return Counter(tuple(words[i : i + length]) for i in range(len(words) - length + 1))


class BleuScore(Metric):
    """How many phrases of up to `n_gram` words a translation shares with its references.

    `update` takes a list of translations, each a list of words, and for each a list of references.
    """

    def __init__(self, n_gram: int = 4, smooth: bool = False) -> None:
        super().__init__()
        if n_gram not in range(1, 5):
            raise ValueError(f"n_gram must be from 1 to 4, but got {n_gram!r}.")
        self.n_gram, self.smooth = n_gram, smooth
        self.clear()

    def clear(self) -> None:
        self.__shared, self.__written = np.zeros((2, self.n_gram))
        self.__expected_words, self.__updated = 0, False

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        if len(inputs) != 2 or len(inputs[0]) != len(inputs[1]):
            raise ValueError("BleuScore takes translations, and a list of references for each.")
        self.__updated = True
        for words, references in zip(*inputs, strict=True):
            self.__expected_words += min(map(len, references), key=lambda n: abs(n - len(words)))
            for length in range(1, self.n_gram + 1):
                written, allowed = _phrases(words, length), Counter[Any]()
                for reference in references:
                    allowed |= _phrases(reference, length)
                self.__shared[length - 1] += (written & allowed).total()
                self.__written[length - 1] += written.total()

    def eval(self) -> float:
        if not self.__updated:
            raise RuntimeError("BleuScore has seen no translations. Call update first.")
        if not self.__shared.all():
            return 0.0
        precisions = (self.__shared + self.smooth) / (self.__written + self.smooth)
        too_short = min(0, 1 - self.__expected_words / self.__written[0])
        return math.exp(too_short + np.log(precisions).mean())
