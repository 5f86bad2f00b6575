"""Text for users in their language, from gettext catalogues. English needs none, and loads none."""

import locale
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, reduce
from pathlib import Path
from typing import Any

ENGLISH, VARIABLE = "en", "MSLAB_LANGUAGE"
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the catalogues inside the package; in a checkout they lie beside it.
CATALOGUES = (
    _PACKAGE if (_PACKAGE / "translations").is_dir() else _PACKAGE.parent
) / "translations"

_spoken: ContextVar[str] = ContextVar("language", default="")


def tr(text: str, /, **values: Any) -> str:
    """`text` in the user's language, with `values` in its `{placeholders}`."""
    translated = messages(language()).get(text, text)
    with suppress(LookupError, ValueError):  # a slip in a translation leaves the English
        return translated.format(**values) if values else translated
    return text.format(**values)


def tr_count(one: str, many: str, count: float, /, **values: Any) -> str:
    """Likewise, in the form that suits `count`, which fills the placeholder `{count}`."""
    forms = messages(language()).get((one, many))
    text = forms[_plural(language())(int(count))] if forms else one if count == 1 else many
    return text.format(count=count, **values)


def tr_later(text: str, /) -> str:
    """Marks a constant for the catalogues. Whoever shows it calls `tr`."""
    return text


def listed(items: Iterable[str], joint: str = "and") -> str:
    """`a, b and c`, or `a, b or c`."""
    *first, last = [*items] or [""]
    if not first:
        return last
    ends = {"first": reduce(lambda a, b: tr("{item}, {next}", item=a, next=b), first), "last": last}
    return tr("{first} or {last}", **ends) if joint == "or" else tr("{first} and {last}", **ends)


def sentences(*parts: str) -> str:
    """Those that are not empty, one after the other. Not every language puts a space between."""
    said = [part for part in parts if part] or [""]
    return reduce(lambda a, b: tr("{sentence} {next}", sentence=a, next=b), said)


def language() -> str:
    """The language that is asked for, or else the computer's. English, if we have neither."""
    return _spoken.get() or _closest(os.environ.get(VARIABLE, ""))


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """Within the block, text is in this language."""
    token = _spoken.set(_closest(code))
    try:
        yield
    finally:
        _spoken.reset(token)


def languages() -> list[str]:
    return [ENGLISH, *sorted(path.name for path in CATALOGUES.iterdir() if path.is_dir())]


@cache
def messages(code: str) -> dict[Any, Any]:
    """Those of errors are left to `retelling`, which reads them when something has gone wrong."""
    paths = sorted(path for path in (CATALOGUES / code).glob("*.po") if path.stem != "messages")
    return {text: translated for path in paths for text, translated in read(path).items()}


@cache
def read(path: Path) -> dict[Any, Any]:
    """A catalogue's finished entries. A message with a plural is a tuple, and so are its forms."""
    from babel.messages.pofile import read_po

    with path.open("rb") as file:
        entries = [each for each in read_po(file) if each.id and not each.fuzzy]
    return {each.id: each.string for each in entries if each.string and all(each.string)}


@cache
def _closest(name: str) -> str:
    """`zh` for `zh_CN.UTF-8`."""
    name = (name or _system_language()).lower().replace("-", "_")
    return next((code for code in languages() if name.startswith(code)), ENGLISH)


def _system_language() -> str:
    with warnings.catch_warnings(action="ignore"):  # nothing else gives `zh_CN` on Windows too
        try:
            return locale.getdefaultlocale(("LC_ALL", "LC_MESSAGES", "LANG"))[0] or ENGLISH
        except ValueError:
            return ENGLISH


@cache
def _plural(code: str) -> Callable[[int], int]:
    from gettext import c2py

    from babel.messages.plurals import get_plural

    return c2py(get_plural(code).plural_expr)
