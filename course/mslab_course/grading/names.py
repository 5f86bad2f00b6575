"""Names and ids as people and spreadsheets write them."""

import functools
import re
import unicodedata

_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"  # with kana and hangul
_NUMERAL = "[一二三四五六七八九十]"
# What a file's name says about the work, and not about its author.
_ABOUT_WORK_HAN = (
    f"第{_NUMERAL}*[章次周节讲]?|(?:作业|实验|练习){_NUMERAL}*|报告|课后|最终版?|修改版?|补交|迟交|"
    "提交|重交|副本|答案|代码|附件|深度学习|神经网络|机器学习|人工智能"
)
_ABOUT_WORK = re.compile(
    "(?:homework|assignment|exercise|solution|submission|notebook|answer|chapter|lab|task)s?|hw|ex|"
    "ch|week|lesson|sheet|project|report|quiz|part|final|late|new|old|fixed|corrected|revised|"
    "updated|resubmission|resubmit|draft|done|solved|completed?|version|copy|untitled|my|mine|"
    f"work|code|ipynb|mslab|mindspore|aufgabe|abgabe|blatt|[章次周节讲班级组]|{_ABOUT_WORK_HAN}"
)
_WORD = re.compile(
    rf"\d+|{_ABOUT_WORK_HAN}|(?:(?!{_ABOUT_WORK_HAN})[{_HAN}])+|(?:(?![{_HAN}])[^\W\d_])+"
)
_DATE = re.compile(r"20\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?")
ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+?\d+")  # what Excel leaves of an id of 12 digits


@functools.lru_cache(maxsize=50_000)
def words(text: str) -> tuple[str, ...]:
    """Without case or accents. `AnnLee2` and `张伟作业2` have three words each."""
    letters = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    bare = "".join(c for c in letters if not unicodedata.combining(c))
    return tuple(_WORD.findall(unicodedata.normalize("NFC", bare)))


def plain(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(words(text))


def is_han(text: str) -> bool:
    """Whether it is in a script that puts no space between family name and given name."""
    return re.fullmatch(f"[{_HAN} ]+", text) is not None


def is_about_work(word: str) -> bool:
    return _ABOUT_WORK.fullmatch(word) is not None


def is_date(number: str) -> bool:
    return _DATE.fullmatch(number) is not None


def personal(label: str) -> list[str]:
    """The words that may tell who it is: `ann_hw2` and `Ann final` have the same."""
    found = words(label)
    return [
        word
        for before, word in zip(("", *found), found, strict=False)
        if not is_about_work(word)
        and not (word.isdigit() and len(word) < 3 and is_about_work(before))
    ]


@functools.lru_cache(maxsize=50_000)
def key(label: str) -> str:
    """What two labels share if, with no roster to ask, they are one student's."""
    accents = [c for c in unicodedata.normalize("NFD", label) if unicodedata.combining(c)]
    return " ".join(
        [*sorted(personal(label) or words(label) or [label], key=str.isdigit), *accents]
    )


def id_key(id: str) -> str:
    """An id without its punctuation, or the zeros that a spreadsheet drops."""
    return plain(id).lstrip("0") or plain(id)


def same_id(typed: str, id: str) -> bool:
    """Whether a cell can be what a spreadsheet made of the id."""
    if ROUNDED.fullmatch(typed) and id.isdecimal():
        digits = len(re.sub(r"[.,]|[Ee].*", "", typed))
        return float(typed.replace(",", ".")) == float(f"{float(id):.{digits - 1}e}")
    return id_key(unformatted(typed)) == id_key(id)


def unformatted(id: str) -> str:
    """An id without the marks that a spreadsheet's number format gave it."""
    id = re.sub(r"""^(?:'(\d+)|="(.*)")$""", r"\1\2", unicodedata.normalize("NFKC", id))
    id = re.sub(r"^(\d+)[.,]00?$", r"\1", id)
    return re.sub(r"\D", "", id) if re.fullmatch(r"\d{1,3}([ ,.']\d{3})+", id) else id
