"""The tokenizer that goes with GPT-2's weights: byte-pair encoding. MindSpore has none."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import pairwise

from mslab._base import checks
from mslab._base.exports import internal

# No token reaches across these: an ending such as 's, a word, a number, signs, or spaces.
_WORDS = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _letters() -> dict[int, str]:
    """How the files spell each byte: as itself if that is visible, or else from 256 upwards."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    return {b: chr(b) for b in visible} | {b: chr(256 + n) for n, b in enumerate(others)}


@internal
class BytePairs:
    """Text to ids and back. A word starts as bytes, and neighbours merge in a learned order."""

    def __init__(self, ids: dict[str, int], merges: list[tuple[str, ...]]) -> None:
        self._ids, self._tokens = ids, {number: token for token, number in ids.items()}
        self._ranks = {pair: rank for rank, pair in enumerate(merges)}
        self._letters = _letters()
        self._bytes = {letter: byte for byte, letter in self._letters.items()}

    def __len__(self) -> int:
        return len(self._ids)

    def encode(self, text: str) -> list[int]:
        """The ids of a text. All of it is plain text, even `<|endoftext|>`."""
        import regex

        words = regex.findall(_WORDS, checks.of_type("text", text, str))
        return [self._ids[token] for word in words for token in self._merged(word)]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of some ids. Bytes that make no whole character become U+FFFD."""
        numbers = [int(each) for each in ids]
        if unknown := [each for each in numbers if each not in self._tokens]:
            raise ValueError(f"The ids go from 0 to {len(self) - 1}, but got {unknown[0]}.")
        spelled = "".join(self._tokens[each] for each in numbers)
        return bytes(self._bytes[letter] for letter in spelled).decode(errors="replace")

    def _merged(self, word: str) -> list[str]:
        parts = [self._letters[byte] for byte in word.encode()]
        while known := [
            (self._ranks[pair], at)
            for at, pair in enumerate(pairwise(parts))
            if pair in self._ranks
        ]:
            _, at = min(known)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return parts


def load_tokenizer(source: str | os.PathLike[str], mirror: str | None = None) -> BytePairs:
    """The tokenizer of a GPT-2 model, with `encode(text)` and `decode(ids)`.

    Args:
        source: a model's name on Hugging Face, or a folder with vocab.json and merges.txt.
        mirror: the address of a server to download from in place of Hugging Face.

    The smallest such folder has a letter for each of the 256 bytes, and here one merge:

    >>> import json, pathlib, tempfile
    >>> tokens = [*map(chr, [*range(33, 127), *range(161, 173), *range(174, 324)]), "hi"]
    >>> vocab = json.dumps({token: number for number, token in enumerate(tokens)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "vocab.json").write_text(vocab, "utf-8")
    ...     _ = pathlib.Path(folder, "merges.txt").write_text("h i", "utf-8")
    ...     tokenizer = mindspore.load_tokenizer(folder)
    >>> tokenizer.encode("hi!"), tokenizer.decode([256, 0])
    ([256, 0], 'hi!')
    """
    from mslab.formats import hub

    ids = hub.read_json(hub.file_of(source, "vocab.json", mirror))
    lines = hub.file_of(source, "merges.txt", mirror).read_text("utf-8", "replace").splitlines()
    merges = [tuple(line.split()) for line in lines if line and not line.startswith("#version")]
    letters = {*_letters().values()}
    if {*"".join(ids)} != letters or letters - ids.keys() or not _fit(merges, ids):
        raise ValueError(
            f"The vocab.json and merges.txt of {source} are damaged, or are not of GPT-2's kind, "
            "which starts from the 256 bytes."
        )
    return BytePairs(ids, merges)


def _fit(merges: list[tuple[str, ...]], ids: dict[str, int]) -> bool:
    return bool(merges) and all(len(pair) == 2 and "".join(pair) in ids for pair in merges)
