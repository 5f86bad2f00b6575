"""The compatibility page claims no more than there is. Run as a program, this prints its rows."""

import pkgutil
import re
from pathlib import Path
from unittest import mock

from mslab.compat import missing, paths

PAGE = Path(__file__).parents[2] / "docs/reference/compatibility.md"
ROWS = re.findall(r"(?m)^\| `([\w.]+)` \| (\d+) \| (\d+) \|", PAGE.read_text(encoding="utf-8"))


def coverage(namespace):
    path = namespace.removeprefix("mindspore")
    names, owner = missing.real_names()[path], pkgutil.resolve_name(f"mslab:{path}")
    with mock.patch.object(paths, "_explain", lambda *_: ""):  # a thousand messages take a while
        return sum(hasattr(owner, name) for name in names), len(names)


def test_each_namespace_has_at_least_the_names_that_are_claimed():
    assert len(ROWS) > 15
    for namespace, claimed, total in ROWS:
        here, there = coverage(namespace)
        assert here >= int(claimed) and there == int(total), namespace


if __name__ == "__main__":
    for namespace, *_ in ROWS:
        print("| `{}` | {} | {} |".format(namespace, *coverage(namespace)))
