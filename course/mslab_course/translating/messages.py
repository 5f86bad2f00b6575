"""The sentences of errors and notices, which `mslab._base.retelling` looks up."""

import ast
import re
from collections.abc import Callable, Iterator
from itertools import count

from mslab._base import retelling
from mslab_course.translating.cells import template

_TRANSLATED = ("tr", "tr_count", "tr_later")
_TELLING = ("say", "say_once", "warn", "add_note", "error", "clause")


def sentences_in(source: str) -> Iterator[str]:
    for text in _texts(ast.parse(source), told=False):
        text = re.sub(r"(?<=[.?])(\{\w+\})+(?=$|\n| [A-Z{])", "", text)  # a further sentence
        for sentence in (each for line in text.splitlines() for each in retelling.split(line)):
            sentence = re.sub(r"^\{\w+\} (?=[A-Z][a-z]* )", "", sentence)  # an earlier one
            if re.search(r"[A-Za-z]{2}.* .*[a-z]{2}", re.sub(r"\{\w+\}", "", sentence)):
                yield sentence


def _texts(node: ast.AST, told: bool) -> Iterator[str]:
    """Strings that are raised or said, and whole sentences anywhere else."""
    match node:
        case ast.Expr(ast.Constant()) | ast.Assert():
            return
        case ast.Call(ast.Name(name)) if name in _TRANSLATED:
            return
        case ast.Constant(str()) | ast.JoinedStr():
            text = template(node)[0]
            if isinstance(node, ast.Constant):
                text = re.sub(r"\{(\w*)[^{}]*\}", _gaps(), text)
            if told or re.search(r"\w \w.*\S[.?](\s|\{\w+\})*$", text):
                yield text
            return
        case ast.Call(function):
            told = told or getattr(function, "attr", getattr(function, "id", "")) in _TELLING
    for child in ast.iter_child_nodes(node):
        yield from _texts(child, told or isinstance(node, ast.Raise))


def _gaps() -> Callable[[re.Match[str]], str]:
    """Names for the gaps of a string that `format` fills later. No two are alike."""
    numbers = count(1)
    return lambda gap: f"{{{gap[1] if gap[1].isalpha() else 'value'}{next(numbers)}}}"
