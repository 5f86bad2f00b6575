"""Transforms that change each text on its own, in a column of any shape."""

from __future__ import annotations

import re
import unicodedata
from enum import IntEnum
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dataset.transform import Transform
from mslab.dtype import as_numpy

NormalizeForm = IntEnum("NormalizeForm", "NONE NFC NFKC NFD NFKD", start=0)


@internal
def require_text(transform: Transform, value: Any, *axes: int) -> np.ndarray:
    """An array of text, with one of these numbers of axes if any are given."""
    if value.dtype.kind != "U":
        raise RuntimeError(
            f"{transform._mslab_name} needs text, but got {value.dtype} of shape {value.shape}. "
            "Check `input_columns`, and decode bytes first."
        )
    if axes and value.ndim not in axes:
        if value.ndim == 0:
            raise RuntimeError(f"{transform._mslab_name} needs tokens. Put a tokenizer before it.")
        raise RuntimeError(
            f"{transform._mslab_name} cannot take text of shape {value.shape}. Apply it to each "
            "row before `batch`, and tokenize only once."
        )
    return np.asarray(value)


@internal
def compiled(pattern: str) -> Any:
    """MindSpore's patterns are ICU's, with classes such as \\p{Han} that Python's `re` lacks."""
    import regex

    checks.of_type("pattern", pattern, str)
    try:
        return regex.compile(re.sub(r"\\x\{(\w+)\}", lambda code: f"\\U{code[1]:0>8}", pattern))
    except regex.error as error:
        raise RuntimeError(f"{pattern!r} is no regular expression: {error}.") from None


@internal
class EachText(Transform):
    _mslab_dtype: Any = str

    def _mslab_change(self, text: str) -> Any:
        raise NotImplementedError

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        texts = require_text(self, value).ravel().tolist()
        changed = np.array(list(map(self._mslab_change, texts)), self._mslab_dtype)
        return changed.reshape(value.shape + changed.shape[1:])


class CaseFold(EachText):
    """Lower case, in every script, with look-alikes such as wide letters made plain."""

    def _mslab_change(self, text: str) -> str:
        folded = unicodedata.normalize("NFKC", text).casefold()
        return unicodedata.normalize("NFKC", compiled(r"\p{DI}").sub("", folded))  # the invisible


class NormalizeUTF8(EachText):
    """Write characters that mean the same in one way."""

    def __init__(self, normalize_form: NormalizeForm = NormalizeForm.NFKC) -> None:
        self.normalize_form = checks.of_type("normalize_form", normalize_form, NormalizeForm)

    def _mslab_change(self, text: str) -> str:
        form: Any = self.normalize_form.name
        return text if form == "NONE" else unicodedata.normalize(form, text)


class RegexReplace(EachText):
    """Replace what matches `pattern`. In `replace`, $1 stands for the first group."""

    def __init__(self, pattern: str, replace: str, replace_all: bool = True) -> None:
        self.pattern, self.replace = compiled(pattern), checks.of_type("replace", replace, str)
        self.replace_all = checks.flag("replace_all", replace_all)

    def _mslab_change(self, text: str) -> str:
        return str(self.pattern.sub(self.__filled_in, text, count=0 if self.replace_all else 1))

    def __filled_in(self, match: Any) -> str:
        def meaning(mark: re.Match[str]) -> str:
            return mark[1] or match[mark[3] or int(mark[2])] or ""

        return re.sub(r"\\(.)|\$(\d)|\$\{(\w+)\}", meaning, self.replace)


class ToNumber(EachText):
    """Read each text as a number of this dtype."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = self._mslab_dtype = as_numpy(data_type)
        if self.data_type.kind not in "iuf":
            raise TypeError(f"`data_type` must be a type of number, but got {data_type}.")

    def _mslab_change(self, text: str) -> Any:
        try:
            with np.errstate(over="raise"):
                return self.data_type.type((float if self.data_type.kind == "f" else int)(text))
        except (ValueError, ArithmeticError):
            raise RuntimeError(f"ToNumber cannot read {text!r:.40} as {self.data_type}.") from None


def to_str(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """An array of bytes as an array of text. In MindSpore 1.x, columns of text held bytes."""
    is_text = checks.of_type("array", array, np.ndarray).dtype.kind == "U"
    return array if is_text else np.char.decode(array, encoding)


def to_bytes(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """An array of text as an array of bytes."""
    return np.char.encode(checks.of_type("array", array, np.ndarray), encoding)
