"""Text in a terminal, where a Chinese character takes two columns and lines break anywhere."""

import re
import textwrap

# What no line break may part: a word or a wide character, with the punctuation that clings to it.
_WIDE = "\u2e80-\u9fff\uff00-\uff60"
_UNIT = re.compile(rf" *[“（《]*(?:[^ {_WIDE}]+|[^ ])[，。、；：！？”）》]*")  # noqa: RUF001


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcwidth

    return sum(max(wcwidth(each), 0) for each in text)


def padded(text: str, columns: int, align: str = "<") -> str:
    """Like `format`, with `<`, `>` or `^`."""
    return format(text, f"{align}{max(columns + len(text) - width(text), 1)}")


def wrapped(text: str, columns: int, first: str = "", rest: str = "") -> list[str]:
    """Lines of at most `columns`, after the indents `first` and `rest`. No word is cut."""
    if width(text + first) == len(text + first):
        return textwrap.wrap(
            text, columns, initial_indent=first, subsequent_indent=rest,
            break_long_words=False, break_on_hyphens=False,
        )  # fmt: skip
    start, *units = _UNIT.findall(" ".join(text.split())) or [""]
    lines = [first + start]
    for unit in units:
        if width(lines[-1] + unit) > columns:
            lines.append(rest + unit.lstrip())
        else:
            lines[-1] += unit
    return lines
