"""Reading numbers and shapes as people type them."""

import re
import unicodedata
from fractions import Fraction

from mslab._base.translation import tr

LONGEST = 200
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<gap>[,.' _])\d{3}(?:(?P=gap)\d{3})*(?:[.,]\d+)?")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?|[+-]?\d+/0*[1-9]\d*")
# Besides full-width forms: the minus sign, en dash, curly apostrophe, times sign, and the
# Chinese full stop, list comma and brackets.
_LOOK_ALIKES = str.maketrans("\u2212\u2013\u2019\u00d7\u3002\u3001\u3010\u3011", "--'x.,[]")


def _clean(text: str) -> str:
    if len(text) > LONGEST:
        raise ValueError(tr("An answer has at most {most} characters.", most=LONGEST))
    text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES).lower()
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return " ".join(visible.split()).rstrip(".")


def numbers(text: str) -> list[float]:
    """What a typed number may mean, likeliest first: `1,875` is 1875 or, in Europe, 1.875."""
    text = _clean(text)
    percent = text.endswith("%")
    text = re.sub(r" ?/ ?", "/", text.removesuffix("%").strip())
    spellings = [text]
    if grouped := _GROUPED.fullmatch(text):
        spellings.append(text.replace(grouped["gap"], "").replace(",", "."))
    spellings.append(text.replace(",", "."))
    values = [float(Fraction(each)) for each in spellings if _PLAIN.fullmatch(each)]
    if not values:
        raise ValueError(tr("Type one number and nothing else, such as 42 or 0.5."))
    if percent:
        values = [value / 100 for value in values] + values
    return list(dict.fromkeys(values))


def shape(text: str) -> tuple[int, ...]:
    """A shape typed as `(32, 6, 28)`, `[32 6 28]`, `32x6x28` or the like."""
    text = _clean(text)
    sizes = [size for size in re.split(r"[ ,;x*]+", text.strip("()[] ")) if size]
    if not all(size.isdecimal() for size in sizes) or not (sizes or text.replace(" ", "") == "()"):
        raise ValueError(
            tr("Type a shape: whole numbers with commas between them, such as (2, 3).")
        )
    return tuple(map(int, sizes))
