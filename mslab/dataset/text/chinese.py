"""Chinese has no spaces between its words, so they are found by their probabilities."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby
from typing import Any

from mslab._base import checks
from mslab.dataset.text.tokenizers import Tokenizer
from mslab.dataset.text.vocab import lines_in

JiebaMode = IntEnum("JiebaMode", "MIX MP HMM", start=0)
_BEGIN, _END, _MIDDLE, _SINGLE = _STATES = range(4)  # a character's place in its word
_NEVER = -3.14e100  # what the model's file writes for the logarithm of 0


class JiebaTokenizer(Tokenizer):
    """Cut Chinese into words: the likeliest by a dictionary (MP), by a hidden Markov model (HMM),
    or by the first and then, where that leaves single characters, the second (MIX).

    The paths are those of cppjieba's hmm_model.utf8 and jieba.dict.utf8.
    """

    def __init__(
        self,
        hmm_path: str,
        mp_path: str,
        mode: JiebaMode = JiebaMode.MIX,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.mode = checks.of_type("mode", mode, JiebaMode)
        self.__model, entries = _MarkovModel(hmm_path), lines_in(mp_path)
        if wrong := [
            entry for entry in entries or [""] if not re.match(r"\S+ [1-9]\d*( |$)", entry)
        ]:
            raise ValueError(f"{mp_path} needs a word and its count on each line: {wrong[0]!r:.60}")
        self.__counts = {word: int(count) for word, count, *_ in map(str.split, entries)}
        counts, self.__longest = self.__counts.values(), max(map(len, self.__counts))
        self.__total, self.__rarest = sum(counts), min(counts)
        self.__usual = statistics.median_high(counts)

    def add_word(self, word: str, freq: int | None = None) -> None:
        """Add to the dictionary. The higher `freq`, the likelier the word stays whole."""
        self.__longest = max(self.__longest, len(checks.of_type("word", word, str)))
        self.__counts[word] = checks.integer("freq", freq or self.__usual)

    def add_dict(self, user_dict: str | dict[str, int]) -> None:
        """`add_word` for each item of a dict, or each line of a file: a word, and maybe a count."""
        if not isinstance(user_dict, dict):
            lines = (re.match(r"(\S+)\s*(\d*)", line) for line in lines_in(user_dict))
            user_dict = {line[1]: int(line[2] or 0) for line in lines if line}
        for word, count in user_dict.items():
            self.add_word(word, count)

    def _mslab_cut(self, text: str) -> Iterator[str]:
        for phrase in re.split("([ \t\n\uff0c\u3002])", text):  # and the Chinese comma and stop
            words = phrase if self.mode == JiebaMode.HMM else self.__by_dictionary(phrase)
            for single, group in groupby(words, lambda word: len(word) == 1):
                run, guess = list(group), single and self.mode != JiebaMode.MP
                yield from self.__model.cut("".join(run)) if guess else run

    def __by_dictionary(self, phrase: str) -> Iterator[str]:
        best = {len(phrase): (0.0, "")}  # from each place on: the log-probability, the first word
        for start in reversed(range(len(phrase))):
            counts = {phrase[start]: self.__rarest}
            heads = (phrase[start : start + size + 1] for size in range(self.__longest))
            counts |= {word: self.__counts[word] for word in heads if word in self.__counts}
            best[start] = max(
                (math.log(count / self.__total) + best[start + len(word)][0], word)
                for word, count in counts.items()
            )
        start = 0
        while word := best[start][1]:
            yield word
            start += len(word)


class _MarkovModel:
    """The log-probabilities of the first state, of the next state, and of a state's characters."""

    def __init__(self, path: str) -> None:
        lines = [line for line in lines_in(path) if not line.startswith("#")]
        try:
            self.first, *self.next = ([float(p) for p in line.split()] for line in lines[:5])
            pairs = ([pair.rsplit(":", 1) for pair in line.split(",")] for line in lines[5:])
            self.characters = [{c: float(p) for c, p in state} for state in pairs]
            tables: list[Any] = [self.first, self.next, *self.next, self.characters]
        except ValueError:
            tables = []
        if set(map(len, tables)) != {len(_STATES)}:
            raise ValueError(f"{path} is no hmm_model.utf8. Are the two paths swapped?")

    def cut(self, phrase: str) -> Iterator[str]:
        for run in re.findall(r"[a-zA-Z][a-zA-Z0-9]*|[0-9][0-9.]*|[\0-\x7f]|[^\0-\x7f]+", phrase):
            ends = [] if run.isascii() else self.likeliest(run)[:-1]
            stops = [place for place, state in enumerate(ends, 1) if state in (_END, _SINGLE)]
            yield from (run[a:b] for a, b in zip([0, *stops], [*stops, len(run)], strict=True))

    def likeliest(self, run: str) -> list[int]:
        """Viterbi's algorithm: for each state, keep the best path that ends in it."""
        scores = [self.first[s] + self.characters[s].get(run[0], _NEVER) for s in _STATES]
        origins = []
        for character in run[1:]:
            steps = [self.best_step(scores, state, character) for state in _STATES]
            scores = [score for score, _ in steps]
            origins.append([origin for _, origin in steps])
        path = [_END if scores[_END] >= scores[_SINGLE] else _SINGLE]
        for before in reversed(origins):
            path.append(before[path[-1]])
        return path[::-1]

    def best_step(self, scores: list[float], state: int, character: str) -> tuple[float, int]:
        """The score, and the state before. Before an unknown character, a word ends."""
        seen = self.characters[state].get(character, _NEVER)
        steps = [(scores[old] + self.next[old][state] + seen, old) for old in _STATES]
        return max([(_NEVER, _END), *steps], key=lambda step: step[0])
