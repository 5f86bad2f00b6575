"""The tokenizers that need a library of their own: Jieba for Chinese words, and SentencePiece."""

from __future__ import annotations

import io
import re
import statistics
import warnings
from collections.abc import Iterable, Iterator
from enum import IntEnum
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.files import atomic_write
from mslab.dataset.pipeline.dataset import Dataset
from mslab.dataset.sources.lines import open_text
from mslab.dataset.text.strings import require_text
from mslab.dataset.text.tokenizers import Tokenizer
from mslab.dataset.text.vocab import texts_in
from mslab.dataset.transform import Transform

JiebaMode = IntEnum("JiebaMode", "MIX MP HMM", start=0)
SentencePieceModel = IntEnum("SentencePieceModel", "UNIGRAM BPE CHAR WORD", start=0)
SPieceTokenizerLoadType = IntEnum("SPieceTokenizerLoadType", "FILE MODEL", start=0)
SPieceTokenizerOutType = IntEnum("SPieceTokenizerOutType", "STRING INT", start=0)
_STATES = "BEMS"  # a character begins a word, ends it, is in its middle, or is a single one


def _library(name: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # Jieba is older than today's Python
            return import_module(name)
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"This tokenizer needs the package {name}. Run `%pip install {name}` in a cell."
        ) from None


def _lines(path: str) -> list[str]:
    with open_text(path, newline=None) as file:
        return [line.strip() for line in file if not line.isspace()]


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
        self.__model, entries = _markov_model(hmm_path), _lines(mp_path)
        jieba = _library("jieba")
        self.__viterbi, self.__words = jieba.finalseg.viterbi, jieba.Tokenizer()
        if wrong := [entry for entry in entries or [""] if not re.match(r"\S+ \d+( |$)", entry)]:
            raise ValueError(f"{mp_path} needs a word and its count on each line: {wrong[0]!r:.60}")
        # Jieba's own way in would leave a cache file behind.
        self.__counts, total = jieba.Tokenizer.gen_pfdict(io.BytesIO("\n".join(entries).encode()))
        vars(self.__words).update(FREQ=self.__counts, total=total, initialized=True)
        counts = list(filter(None, self.__counts.values()))
        self.__rarest, self.__usual = min(counts), statistics.median_high(counts)

    def add_word(self, word: str, freq: int | None = None) -> None:
        """Add to the dictionary. The higher `freq`, the likelier the word stays whole."""
        for size in range(1, len(checks.of_type("word", word, str))):
            self.__counts.setdefault(word[:size], 0)
        self.__counts[word] = checks.integer("freq", freq or self.__usual)

    def add_dict(self, user_dict: str | dict[str, int]) -> None:
        """`add_word` for each item of a dict, or each line of a file: a word, and maybe a count."""
        if not isinstance(user_dict, dict):
            lines = (re.fullmatch(r"(\S+?)\s*(\d*)", line) for line in _lines(user_dict))
            user_dict = {line[1]: int(line[2] or 0) for line in lines if line}
        for word, count in user_dict.items():
            self.add_word(word, count)

    def _mslab_cut(self, text: str) -> Iterator[str]:
        for phrase in re.split("([ \t\n\uff0c\u3002])", text):  # and the Chinese comma and stop
            words = phrase if self.mode == JiebaMode.HMM else self.__by_dictionary(phrase)
            for single, group in groupby(words, lambda word: len(word) == 1):
                run, guess = list(group), single and self.mode != JiebaMode.MP
                yield from self.__by_model("".join(run)) if guess else run

    def __by_dictionary(self, phrase: str) -> Iterator[str]:
        self.__counts.update({c: self.__rarest for c in phrase if not self.__counts.get(c)})
        route: dict[int, tuple[float, int]] = {}
        self.__words.calc(phrase, self.__words.get_DAG(phrase), route)
        start = 0
        while start < len(phrase):
            yield phrase[start : route[start][1] + 1]
            start = route[start][1] + 1

    def __by_model(self, phrase: str) -> Iterator[str]:
        for run in re.findall(r"[a-zA-Z][a-zA-Z0-9]*|[0-9][0-9.]*|[\0-\x7f]|[^\0-\x7f]+", phrase):
            states = (
                "S" if run.isascii() else "".join(self.__viterbi(run, _STATES, *self.__model)[1])
            )
            stops = [found.end() for found in re.finditer("[ES]", states)][:-1]
            yield from (run[a:b] for a, b in zip([0, *stops], [*stops, len(run)], strict=True))


def _markov_model(path: str) -> list[dict[str, Any]]:
    """The log-probabilities of the first state, of the next state, and of a state's characters."""

    def by_state(values: Iterable[Any]) -> dict[str, Any]:
        return dict(zip(_STATES, values, strict=True))

    lines = [line for line in _lines(path) if not line.startswith("#")]
    try:
        first, *following = (by_state(map(float, line.split())) for line in lines[:5])
        pairs = ([pair.rsplit(":", 1) for pair in line.split(",")] for line in lines[5:])
        return [first, by_state(following), by_state({c: float(p) for c, p in x} for x in pairs)]
    except ValueError:
        raise ValueError(f"{path} is no hmm_model.utf8. Are the two paths swapped?") from None


class SentencePieceVocab:
    """Pieces of words, learned from a text. `params` are further options of SentencePiece."""

    def __init__(self, model: bytes = b"") -> None:
        self._mslab_model = model

    @classmethod
    def from_file(
        cls,
        file_path: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, Any],
    ) -> SentencePieceVocab:
        """Learn from the lines of some files."""
        lines = [line for path in checks.sequence("file_path", file_path) for line in _lines(path)]
        return cls(_learn(lines, vocab_size, character_coverage, model_type, params))

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        col_names: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, Any],
    ) -> SentencePieceVocab:
        """Learn from columns of text."""
        lines = list(texts_in(dataset, col_names))
        return cls(_learn(lines, vocab_size, character_coverage, model_type, params))

    @classmethod
    def save_model(cls, vocab: SentencePieceVocab, path: str, filename: str) -> None:
        """Write a file that `SentencePieceTokenizer` takes in place of the vocabulary."""
        with atomic_write(Path(path, filename)) as file:
            file.write(vocab._mslab_model)


def _learn(lines: list[str], size: int, coverage: float, kind: Any, params: Any) -> bytes:
    model = io.BytesIO()
    _library("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=checks.integer("vocab_size", size),
        character_coverage=checks.number("character_coverage", coverage, 0, 1),
        model_type=checks.of_type("model_type", kind, SentencePieceModel).name.lower(),
        **{"minloglevel": 2, **params},
    )
    return model.getvalue()


class SentencePieceTokenizer(Transform):
    """Cut into pieces or their ids. `mode` is a `SentencePieceVocab`, or a model file's path."""

    def __init__(self, mode: Any, out_type: SPieceTokenizerOutType) -> None:
        self.out_type = checks.of_type("out_type", out_type, SPieceTokenizerOutType)
        learned = isinstance(mode, SentencePieceVocab)
        self.__model = _library("sentencepiece").SentencePieceProcessor()
        try:
            self.__model.load_from_serialized_proto(
                mode._mslab_model if learned else Path(mode).read_bytes()
            )
        except RuntimeError:
            raise RuntimeError(f"{mode} is damaged, or is no SentencePiece model.") from None

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        text = require_text(self, value, 0).item()
        if self.out_type == SPieceTokenizerOutType.INT:
            return np.array(self.__model.encode_as_ids(text), np.int32)
        return np.array(self.__model.encode_as_pieces(text), str)
