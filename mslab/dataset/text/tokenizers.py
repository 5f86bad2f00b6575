"""Tokenizers cut a text into tokens: characters, words or pieces of words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.text.strings import (
    CaseFold,
    NormalizeForm,
    NormalizeUTF8,
    compiled,
    require_text,
)
from mslab.dataset.text.vocab import Vocab
from mslab.dataset.transform import Transform

Token = tuple[str, int, int]  # and where it starts and stops, in bytes of UTF-8

# What BERT makes a token of its own: punctuation, and each Chinese character.
_ALONE = r"[!-/:-@\[-`{-~\p{P}\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\U00020000-\U0002A6DF"
_ALONE += r"\U0002A700-\U0002CEAF\U0002F800-\U0002FA1F]"
_SPECIAL = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\]"


@internal
class Tokenizer(Transform):
    """With `with_offsets`, two more columns say at which byte each token starts and stops."""

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = self._mslab_joint = checks.flag("with_offsets", with_offsets)

    def _mslab_cut(self, text: str) -> Iterable[str]:
        """Pieces that together are the whole text."""
        raise NotImplementedError

    def _mslab_keeps(self, piece: str) -> bool:
        return True

    def _mslab_tokens(self, value: np.ndarray) -> Iterator[Token]:
        stop = 0
        for piece in self._mslab_cut(require_text(self, value, 0).item()):
            start, stop = stop, stop + len(piece.encode())
            if piece and self._mslab_keeps(piece):
                yield piece, start, stop

    def _mslab_one(self, value: Any, random: Any) -> Any:
        tokens, *offsets = zip(*(list(self._mslab_tokens(value)) or [("", 0, 0)]), strict=True)
        if self.with_offsets:
            return np.array(tokens), *np.array(offsets, np.uint32)
        return np.array(tokens)

    def _mslab_row(self, values: tuple[Any, ...], random: Any) -> tuple[Any, ...]:
        row = super()._mslab_row(values, random)
        return tuple(row[0]) if self.with_offsets else row


class UnicodeCharTokenizer(Tokenizer):
    """Each character is a token."""

    def _mslab_cut(self, text: str) -> Iterable[str]:
        return text


class WhitespaceTokenizer(Tokenizer):
    """The tokens are what spaces, tabs and line ends separate.

    >>> ds.text.WhitespaceTokenizer()("a good  film").tolist()
    ['a', 'good', 'film']
    """

    def _mslab_cut(self, text: str) -> Iterable[str]:
        return re.split(r"(\s+)", text)

    def _mslab_keeps(self, piece: str) -> bool:
        return not piece.isspace()


class UnicodeScriptTokenizer(Tokenizer):
    """Cut where the script changes, as from Latin to Chinese or to punctuation."""

    def __init__(self, keep_whitespace: bool = False, with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.keep_whitespace = checks.flag("keep_whitespace", keep_whitespace)

    def _mslab_cut(self, text: str) -> Iterable[str]:
        from fontTools.unicodedata import script

        return ("".join(run) for _, run in groupby(text, lambda c: c.isspace() or script(c)))

    def _mslab_keeps(self, piece: str) -> bool:
        return self.keep_whitespace or not piece.isspace()


class RegexTokenizer(Tokenizer):
    """Cut at what matches `delim_pattern`. It is a token too if it matches `keep_delim_pattern`."""

    def __init__(
        self, delim_pattern: str, keep_delim_pattern: str = "", with_offsets: bool = False
    ) -> None:
        super().__init__(with_offsets)
        self.__delimiter, self.__kept = compiled(delim_pattern), compiled(keep_delim_pattern)

    def _mslab_cut(self, text: str) -> Iterator[str]:
        start = 0
        for match in self.__delimiter.finditer(text):
            yield text[start : match.start()]
            yield _Delimiter(match[0])
            start = match.end()
        yield text[start:]

    def _mslab_keeps(self, piece: str) -> bool:
        return not isinstance(piece, _Delimiter) or bool(self.__kept.fullmatch(piece))


class _Delimiter(str):
    """A piece that stands between two tokens."""


class BasicTokenizer(RegexTokenizer):
    """BERT's first step: words, punctuation marks and Chinese characters.

    `lower_case` also takes accents off. `preserve_unused_token` keeps marks such as [CLS] whole.
    """

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        self.lower_case = checks.flag("lower_case", lower_case)
        self.preserve_unused_token = checks.flag("preserve_unused_token", preserve_unused_token)
        self.__normalize = NormalizeUTF8(normalization_form)
        alone = f"{_SPECIAL}|{_ALONE}" if preserve_unused_token else _ALONE
        kept = r"(?s).+" if checks.flag("keep_whitespace", keep_whitespace) else alone
        super().__init__(rf"\s+|{alone}", kept, with_offsets)

    def _mslab_cut(self, text: str) -> Iterator[str]:
        text = self.__lowered(text) if self.lower_case else self.__normalize._mslab_change(text)
        return super()._mslab_cut(compiled(r"\p{Cc}|\p{Cf}").sub(" ", text))

    def __lowered(self, text: str) -> str:
        parts = re.split(f"({_SPECIAL})", text) if self.preserve_unused_token else [text]
        parts[::2] = map(CaseFold()._mslab_change, parts[::2])
        return str(compiled(r"\p{Mn}").sub("", unicodedata.normalize("NFD", "".join(parts))))


class WordpieceTokenizer(Tokenizer):
    """Cut each word into the longest pieces that `vocab` has, as "playing" into "play", "##ing"."""

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.vocab = checks.of_type("vocab", vocab, Vocab)
        self.suffix_indicator = checks.of_type("suffix_indicator", suffix_indicator, str)
        self.max_bytes_per_token = checks.integer("max_bytes_per_token", max_bytes_per_token, 0)
        self.unknown_token = checks.of_type("unknown_token", unknown_token, str)

    def _mslab_tokens(self, value: np.ndarray) -> Iterator[Token]:
        for word in require_text(self, value, 0, 1).ravel().tolist():
            yield from self._mslab_pieces(word, 0)

    def _mslab_pieces(self, word: str, start: int) -> list[Token]:
        unknown = [(self.unknown_token or word, start, start + len(word.encode()))]
        if len(word.encode()) > self.max_bytes_per_token:
            return unknown
        pieces: list[Token] = []
        while word:
            mark = self.suffix_indicator if pieces else ""
            heads = (word[:size] for size in range(len(word), 0, -1))
            head = next((head for head in heads if mark + head in self.vocab._mslab_ids), None)
            if head is None:
                return unknown
            pieces.append((mark + head, start, start + len(head.encode())))
            word, start = word[len(head) :], pieces[-1][2]
        return pieces


class BertTokenizer(WordpieceTokenizer):
    """`BasicTokenizer`, and then `WordpieceTokenizer`."""

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(vocab, suffix_indicator, max_bytes_per_token, unknown_token, with_offsets)
        self.__words = BasicTokenizer(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )

    def _mslab_tokens(self, value: np.ndarray) -> Iterator[Token]:
        for word, start, _ in self.__words._mslab_tokens(require_text(self, value, 0)):
            yield from self._mslab_pieces(word, start)


class PythonTokenizer:
    """Cut with a function of yours, from a str to a list of them, such as `jieba.lcut`."""

    def __init__(self, tokenizer: Callable[[str], Any]) -> None:
        if not callable(tokenizer):
            raise TypeError(f"`tokenizer` must be a function, but got {tokenizer!r:.60}.")
        self.tokenizer = tokenizer

    def __call__(self, in_array: Any) -> np.ndarray:
        texts = np.asarray(in_array)
        tokens = np.array([self.tokenizer(text) for text in texts.ravel().tolist()], str)
        return tokens.reshape(texts.shape + tokens.shape[1:])
