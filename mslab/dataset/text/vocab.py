"""A vocabulary gives each token a number, its id."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.pipeline.dataset import Dataset, Names
from mslab.dataset.sources.lines import open_text
from mslab.dataset.text.strings import EachText
from mslab.dataset.values import as_array
from mslab.dtype import as_numpy, int32


class Vocab:
    """Tokens and their ids. Make one with `from_list`, `from_dict`, `from_file` or `from_dataset`.

    `special_tokens` get the first ids, or without `special_first` the last.

    >>> vocab = ds.text.Vocab.from_list(["good", "film"], special_tokens=["<pad>", "<unk>"])
    >>> vocab.tokens_to_ids(["good", "film"])
    [2, 3]
    """

    def __init__(self) -> None:
        self._mslab_ids: dict[str, int] = {}
        self.__tokens: dict[int, str] = {}

    @classmethod
    def from_dict(cls, word_dict: dict[str, int]) -> Vocab:
        """The ids that `word_dict` gives."""
        vocab = cls()
        for word, number in checks.of_type("word_dict", word_dict, dict).items():
            word, number = checks.of_type("A word", word, str), checks.integer("An id", number, 0)
            vocab._mslab_ids[str(word)], vocab.__tokens[number] = number, str(word)
        return vocab

    @classmethod
    def from_list(
        cls,
        word_list: Sequence[str],
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """Ids that count through the words."""
        words = checks.sequence("word_list", word_list)
        special = checks.sequence("special_tokens", special_tokens or [])
        first = checks.flag("special_first", special_first)
        words = [*special, *words] if first else [*words, *special]
        if twice := [word for word, count in Counter(words).items() if count > 1]:
            raise ValueError(
                f"A token has only one id, but {twice[0]!r} comes more than once among the words "
                "and `special_tokens`."
            )
        return cls.from_dict({word: number for number, word in enumerate(words)})

    @classmethod
    def from_file(
        cls,
        file_path: str,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """A word from each of the first `vocab_size` lines. It ends at a `delimiter` character."""
        count = None if vocab_size in (None, -1) else checks.integer("vocab_size", vocab_size)
        end = re.compile(f"[{re.escape(delimiter)}\n]")
        with open_text(file_path, newline=None) as file:
            words = [end.split(line, 1)[0] for line in islice(file, count)]
        while words and not words[-1]:  # a blank line before a word takes an id, as in MindSpore
            words.pop()
        if not words:
            raise ValueError(f"{file_path} holds no words. Copy or write it again.")
        if words.count("") > 1:
            raise ValueError(f"{file_path} has blank lines between its words. Delete them.")
        return cls.from_list(words, special_tokens, special_first)

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        columns: Names | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """The `top_k` commonest tokens, of those whose count is within `freq_range`."""
        least, most = checks.sequence("freq_range", freq_range or (None, None), 2)
        least, most = checks.interval("freq_range", (least or 0, np.inf if most is None else most))
        top_k = None if top_k is None else checks.integer("top_k", top_k)
        counts = Counter(texts_in(dataset, columns))
        words = [word for word in sorted(counts) if least <= counts[word] <= most]
        if not words:
            raise RuntimeError(f"None of the {len(counts)} tokens has a count within {freq_range}.")
        words.sort(key=counts.__getitem__, reverse=True)
        words = [word for word in words[:top_k] if word not in (special_tokens or ())]
        return cls.from_list(words, special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        """Each token's id."""
        return dict(self._mslab_ids)

    def tokens_to_ids(self, tokens: Any) -> int | list[int]:
        """The ids, with -1 for an unknown token. One token gives its id, and no list."""
        return _looked_up(tokens, str, self._mslab_ids, -1)

    def ids_to_tokens(self, ids: Any) -> str | list[str]:
        """The tokens, with "" for an unknown id. One id gives its token, and no list."""
        return _looked_up(ids, int, self.__tokens, "")


def _looked_up(keys: Any, kind: type, table: dict[Any, Any], unknown: Any) -> Any:
    listed = np.atleast_1d(as_array(keys)).tolist()
    found = [table.get(checks.of_type("Each item", key, kind), unknown) for key in listed]
    return found[0] if len(found) == 1 else found


@internal
def lines_in(path: str) -> list[str]:
    """Each line of a file that is not blank."""
    with open_text(path, newline=None) as file:
        return [line.strip() for line in file if not line.isspace()]


@internal
def texts_in(dataset: Dataset, columns: Names | None) -> Iterator[str]:
    """Each text or token in some columns."""
    rows = checks.of_type("dataset", dataset, Dataset).create_tuple_iterator(
        columns or None, 1, True
    )
    for row in rows:
        for name, value in zip(rows.get_col_names(), row, strict=True):
            if value.dtype.kind != "U":
                raise RuntimeError(f"The column {name!r} holds no text. Name the ones that do.")
            yield from value.ravel().tolist()


class Lookup(EachText):
    """Replace each token by its id. One that `vocab` lacks gets the id of `unknown_token`."""

    def __init__(
        self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = int32
    ) -> None:
        self.vocab, self.unknown_token = checks.of_type("vocab", vocab, Vocab), unknown_token
        self.data_type = self._mslab_dtype = as_numpy(data_type)
        if unknown_token is not None and unknown_token not in vocab._mslab_ids:
            raise RuntimeError(
                f"The vocabulary has no {unknown_token!r}. Add it to its `special_tokens`."
            )

    def _mslab_change(self, text: str) -> int:
        ids = self.vocab._mslab_ids
        if text in ids:
            return ids[text]
        if self.unknown_token is None:
            raise RuntimeError(f"The vocabulary has no {text!r}. Give Lookup an `unknown_token`.")
        return ids[self.unknown_token]
