"""A code cell in another language: its comments, and the strings that people read.

The code stays as it is, so that cells of different languages work together.
"""

import ast
import io
import json
import re
import string
import textwrap
import tokenize
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

Translate = Callable[[str], str]
Edit = tuple[int, int, str]  # from which byte to which, and the new text
Text = ast.Constant | ast.JoinedStr

_WORD = re.compile(r"[A-Za-z]{2}")
_MAGIC = re.compile(r"(?m)^( *)([%!](?:.*\\\n)*.*)")
_BROKEN = re.compile(r"(?s)(?<=### BEGIN BROKEN\n).*?(?=^ *### END BROKEN)", re.MULTILINE)
# Calls and keywords whose text is shown. Elsewhere a single word is taken for a name.
_SHOWN = re.compile(
    r"print|say|titled|text|annotate|legend|suptitle|fail|trying|Option|Slider|Choice|Text|Position"
    r"|(set_)?(title|[xy]?label|[xy]?ticklabels)|labels|hints|praise|otherwise|facts"
)


def translated(source: str, translate: Translate, verdicts: Mapping[str, bool]) -> str:
    """`verdicts` says of some strings whether they are text for people, whatever they look like."""
    source = _BROKEN.sub(lambda m: re.sub(r"(?m)^( *)# ?", r"\1", m[0]), source)
    strings = _Strings(source, translate, verdicts)
    source = _edited(source, [*_comments(source, translate), *strings.edits])
    return _BROKEN.sub(lambda m: _commented_out(m[0]), source)


def keys_in(source: str) -> Iterator[str]:
    """Strings that the code looks up or compares, and that must stay as they are."""
    for node in ast.walk(_parsed(source)):
        match node:
            case ast.Subscript(_, ast.Constant(str(key)), ast.Load()):
                yield key
            case ast.Compare(left, _, others):
                yield from (each.value for each in (left, *others) if _is_string(each))  # type: ignore[attr-defined]


def template(node: Text) -> tuple[str, dict[str, ast.FormattedValue]]:
    """An f-string as a message with named placeholders, and what stands in each."""
    if isinstance(node, ast.Constant):
        return str(node.value), {}
    text, fields = "", dict[str, ast.FormattedValue]()
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            names = (each.id for each in ast.walk(part.value) if isinstance(each, ast.Name))
            name = next(names, "value")
            name += str(len(fields) + 1) if name in fields else ""
            text, fields[name] = f"{text}{{{name}}}", part
        else:
            text += template(part)[0].replace("{", "{{").replace("}", "}}")  # type: ignore[arg-type]
    return text, fields


class _Strings:
    """Walks a cell, and notes an edit for each string that has a translation."""

    def __init__(self, source: str, translate: Translate, verdicts: Mapping[str, bool]) -> None:
        self.translate, self.verdicts, self.starts = translate, verdicts, _line_starts(source)
        self.source = source.encode()
        self.edits: list[Edit] = []
        self.visit(_parsed(source))

    def visit(self, node: ast.AST, shown: bool = False) -> None:
        match node:
            case ast.Call(ast.Attribute(ast.Name("quiz"), "Option"), [_, text]):
                self.visit(text, True)
            case ast.Call(ast.Attribute(ast.Name("quiz"))):
                self.question(node)
            case ast.Call(function, arguments, keywords):
                self.visit(function, shown)
                name = getattr(function, "attr", getattr(function, "id", ""))
                for each in arguments:
                    self.visit(each, bool(_SHOWN.fullmatch(name)))
                for keyword in keywords:
                    self.visit(keyword.value, bool(_SHOWN.fullmatch(keyword.arg or "")))
            case ast.Constant(str()) | ast.JoinedStr():
                if new := self.literal(node, shown):
                    self.replace(node, new)
            case _:
                for child in ast.iter_child_nodes(node):
                    self.visit(child, shown)

    def question(self, call: ast.Call) -> None:
        for text in call.args[1:]:
            self.visit(text, True)
        for keyword in call.keywords:
            match keyword:
                case ast.keyword("code", ast.Constant(str(code))):  # its outcome must not change
                    code = textwrap.dedent(code)
                    new = _edited(code, list(_comments(code, self.translate)))
                    self.replace(keyword.value, repr(new))
                case ast.keyword("right" | "wrong", ast.Dict(answers, explanations)):
                    for answer in answers:
                        for each in answer.elts if isinstance(answer, ast.Tuple) else [answer]:
                            self.option(each)  # type: ignore[arg-type]
                    for explanation in explanations:
                        self.visit(explanation, True)
                case _:
                    self.visit(keyword.value, True)

    def option(self, node: ast.expr) -> None:
        """Plain text is an option's id, under which answers are stored."""
        if not isinstance(node, ast.Constant):
            self.visit(node, True)
        elif _is_string(node) and (new := self.literal(node, True)):
            self.replace(node, f"quiz.Option({node.value!r}, {new})")

    def literal(self, node: Text, shown: bool) -> str:
        """The source of the translated string, or nothing if it stays."""
        text, fields = template(node)
        words = re.sub(r"\{\w+\}", "", text) if fields else text
        is_prose = _WORD.search(words) and (shown or self.verdicts.get(text, " " in words))
        if not is_prose or (new := self.translate(text)) == text:
            return ""
        if isinstance(node, ast.JoinedStr):
            with suppress(KeyError, ValueError):  # a slip in a translation leaves the English
                return _formatted(new, fields)
            return ""
        plain = json.dumps(new, ensure_ascii=False)
        is_block = self.is_triple_quoted(node) and not re.search(r'\\|"""|"$', new)
        return f'"""{new}"""' if is_block else plain

    def is_triple_quoted(self, node: ast.expr) -> bool:
        return self.source[self.starts[node.lineno - 1] + node.col_offset :].startswith(b'"""')

    def replace(self, node: ast.expr, new: str) -> None:
        start = self.starts[node.lineno - 1] + node.col_offset
        end = self.starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        self.edits.append((start, end, new))


def _formatted(text: str, fields: dict[str, ast.FormattedValue]) -> str:
    parts: list[ast.expr] = []
    for words, name, _, _ in string.Formatter().parse(text):
        parts += [ast.Constant(words), *([fields[name]] if name else [])]
    source = ast.unparse(ast.JoinedStr(parts))
    return source if re.search("[\"']", source[2:-1]) else f'f"{source[2:-1]}"'


def _comments(source: str, translate: Translate) -> Iterator[Edit]:
    """Comments on lines of their own, one below the other, are one message."""
    groups: list[list[tokenize.TokenInfo]] = []
    for token in tokenize.generate_tokens(io.StringIO(_without_magics(source)).readline):
        if token.type == tokenize.COMMENT and not re.match(r"###|# (noqa|fmt:)", token.string):
            last = groups[-1][-1] if groups else None
            below = last and token.start == (last.start[0] + 1, last.start[1])
            if below and last and all(t.line.strip() == t.string for t in (last, token)):
                groups[-1].append(token)
            else:
                groups.append([token])
    starts = _line_starts(source)
    for group in groups:
        text = "\n".join(token.string[1:].removeprefix(" ") for token in group)
        if _WORD.search(text):
            (row, column), last = group[0].start, group[-1]
            start = starts[row - 1] + len(group[0].line[:column].encode())
            end = starts[last.end[0] - 1] + len(last.line[: last.end[1]].encode())
            lines = (f"# {line}".rstrip() for line in translate(text).split("\n"))
            yield start, end, f"\n{' ' * column}".join(lines)


def _commented_out(code: str) -> str:
    indent = re.match(" *", code)[0]  # type: ignore[index]
    return "".join(
        f"{indent}# {line.removeprefix(indent)}".rstrip() + "\n" for line in code.splitlines()
    )


def _is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _parsed(source: str) -> ast.Module:
    return ast.parse(_without_magics(source))


def _without_magics(source: str) -> str:
    """Python of the same length in bytes, in the place of IPython's `%` and `!` lines."""
    return _MAGIC.sub(lambda m: m[1] + re.sub(rb"[^\n]", b"0", m[2].encode()).decode(), source)


def _line_starts(source: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer(b"\n", source.encode()))]


def _edited(source: str, edits: list[Edit]) -> str:
    content = source.encode()
    for start, end, new in sorted(edits, reverse=True):
        content = content[:start] + new.encode() + content[end:]
    return content.decode()
