"""A call that MindSpore accepts means the same here: same parameter names, order and defaults."""

from compat.record_api import CLASSES, HERE, find, signature
from mslab.compat import paths


def lines(name):
    text = (HERE / name).read_text(encoding="utf-8")
    return [line.split() for line in text.splitlines() if line and not line.startswith("#")]


def faults(ours, theirs):
    """MindSpore's parameters that we lack, or have in another place or with another default.

    We may have more: `*` and `**` take anything, and a parameter may be optional here only.
    """
    by_name = {word.lstrip("+").partition("=")[0]: word for word in ours}
    for position, word in enumerate(theirs):
        name, has_default, default = word.lstrip("+").partition("=")
        mine = by_name.get(name)
        if name in ("*", "**") or (mine is None and "**" in ours):
            continue
        placed = mine and (word.startswith("+") or ours[position : position + 1] == [mine])
        known_default = has_default and default != "?"
        if not placed or (known_default and mine.partition("=")[2] != default):
            yield name


def differences():
    for path, *theirs in lines("real_signatures.txt"):
        owner, _, name = path.rpartition(".")
        function = getattr(find("mslab", owner), name, None)
        ours = signature(function, owner in CLASSES)
        if ours is not None:
            yield path, set(faults(ours, theirs)), ours, theirs


def test_signatures_match_except_where_listed(monkeypatch):
    monkeypatch.setattr(paths, "_explain", lambda *_: "")  # a thousand suggestions take a while
    listed = {path: set(names) for path, *names in lines("other_signatures.txt")}
    compared = list(differences())
    assert len(compared) > 700
    assert [each for each in compared if each[1] - listed.get(each[0], set())] == []


def test_the_comparison_notices_each_kind_of_fault():
    theirs = ["x", "axis=0", "+dtype=None"]
    assert list(faults(["x", "axis=0", "dtype=None", "more=1"], theirs)) == []
    assert list(faults(["input", "axis=1"], theirs)) == ["x", "axis", "dtype"]
    assert list(faults(["x", "dtype=None", "axis=0"], theirs)) == ["axis"]
