"""What to say about a name that mslab does not have."""

from __future__ import annotations

import difflib
import functools
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from mslab.compat import tables


@functools.cache
def real_names() -> dict[str, set[str]]:
    """The public names of real MindSpore, by module path or class."""
    text = Path(__file__).with_name("real_names.txt").read_text(encoding="utf-8")
    sections = (section.split() for section in text.split("\n[")[1:])
    return {head.removesuffix("]"): set(names) for head, *names in sections}


def nearest(name: str, candidates: Iterable[str], cutoff: float) -> str | None:
    """The most similar name, taking no notice of letter case or underscores."""

    def plain(text: str) -> str:
        return text.lower().replace("_", "")

    # Of `ReLU` and `relu`, prefer the one that begins as `name` does.
    ordered = sorted(sorted(candidates), key=lambda each: each[:1].isupper() == name[:1].isupper())
    by_plain = {plain(each): each for each in ordered}
    matches = difflib.get_close_matches(plain(name), by_plain, n=1, cutoff=cutoff)
    return by_plain[matches[0]] if matches else None


def explain(
    path: str, source: str | None, name: str, ours: list[str], elsewhere: dict[str, list[str]]
) -> str:
    """The message for `path.name`.

    Args:
        source: the path whose names `path` shows.
        ours: the names that it does have.
        elsewhere: the names of the other modules, in case it is one of those.
    """
    alias = getattr(sys.modules.get("mindspore"), "Tensor", None)
    root = "mindspore" if alias is sys.modules["mslab"].Tensor else "mslab"

    def dotted(*parts: str | None) -> str:
        return ".".join(filter(None, parts))

    homes = {path, source, *(real for real, own in tables.SHARED.items() if own == source)}
    if path and not homes & real_names().keys():  # a file of a package, such as `management`
        homes.add(path.partition(".")[0])
    real = {each for home in homes if home is not None for each in _real_in(home)}
    instead = tables.INSTEAD.get(dotted(path, name)) or tables.INSTEAD.get(dotted(source, name))
    if name in real:
        for message, pattern in tables.LEFT_OUT.items():
            if re.search(pattern, name):
                return message.format(name=dotted(root, path, name))
        # A name that merely looks alike does something else: `uniform` is no `unfold`.
        same = nearest(name, ours, cutoff=1)
        instead = instead or (same and dotted(path, same))
        fact = f"{dotted('mindspore', path, name)} exists in MindSpore, but mslab does not have it."
        return f"{fact} See whether {dotted(root, instead)} serves." if instead else fact

    near = nearest(name, real.union(ours), cutoff=0.75)
    home = next((module for module, names in elsewhere.items() if name in names), None)
    if instead is None and home is not None and (near or "").lower() != name.lower():
        instead = dotted(home, name)
    instead = instead or (dotted(path, near) if near in ours else None)
    fact = f"{dotted(root, path)} has no {name!r}."
    return f"{fact} Did you mean {dotted(root, instead)}?" if instead else fact


def _real_in(path: str) -> set[str]:
    """A module's names in MindSpore, with its submodules."""
    return real_names().get(path, set()) | real_names().get(f"{path}.*", set())
