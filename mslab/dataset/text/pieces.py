"""SentencePiece, a library that learns the pieces of words from a text."""

from __future__ import annotations

import io
from enum import IntEnum
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.files import atomic_write
from mslab.dataset.pipeline.dataset import Dataset
from mslab.dataset.text.strings import require_text
from mslab.dataset.text.vocab import lines_in, texts_in
from mslab.dataset.transform import Transform

SentencePieceModel = IntEnum("SentencePieceModel", "UNIGRAM BPE CHAR WORD", start=0)
SPieceTokenizerLoadType = IntEnum("SPieceTokenizerLoadType", "FILE MODEL", start=0)
SPieceTokenizerOutType = IntEnum("SPieceTokenizerOutType", "STRING INT", start=0)


def _library() -> Any:
    try:
        return import_module("sentencepiece")
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "This needs the package sentencepiece. Run `%pip install sentencepiece` in a cell."
        ) from None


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
        lines = [
            line for path in checks.sequence("file_path", file_path) for line in lines_in(path)
        ]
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
    _library().SentencePieceTrainer.train(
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
        self.__model = _library().SentencePieceProcessor()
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
