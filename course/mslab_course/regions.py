"""The marked regions of a master's cell, such as `### BEGIN SOLUTION` to `### END SOLUTION`."""

import re
import textwrap
from collections.abc import Callable

from mslab._base.translation import tr

SOLUTION, BROKEN, HIDDEN = "SOLUTION", "BROKEN", "HIDDEN TESTS"


def has(source: str, name: str) -> bool:
    return re.search(rf"# *(BEGIN|END) {name}\b", source) is not None


def replace(source: str, name: str, change: Callable[[str, bool], str]) -> str:
    """Put `change(code, indented)` in the place of each region. Neither side has the indent."""
    region = rf"^([ \t]*)#+ *BEGIN {name}\b[^\n]*\n(.*?)^[ \t]*#+ *END {name}\b[^\n]*\n?"

    def replacement(match: re.Match[str]) -> str:
        code = change(textwrap.dedent(match[2]), bool(match[1])).strip("\n")
        return textwrap.indent(f"{code}\n", match[1]) if code else ""

    result = re.sub(region, replacement, source, flags=re.MULTILINE | re.DOTALL)
    if has(result, name):
        said = tr("BEGIN {name} and END {name} do not pair up in this cell.", name=name)
        raise ValueError(f"{said}\n{source}")
    return result


def without(source: str, *names: str) -> str:
    for name in names:
        source = replace(source, name, lambda *_: "")
    return source


def solved(source: str) -> str:
    """The cell as a learner who got it right might have it."""
    return replace(without(source, HIDDEN, BROKEN), SOLUTION, lambda code, _: code).strip()


def unsolved(source: str) -> str:
    """The cell as it is handed out: with the broken code, or else with a gap to fill."""
    source = without(source, HIDDEN)
    if has(source, BROKEN):
        return replace(without(source, SOLUTION), BROKEN, _uncommented).strip()
    return replace(source, SOLUTION, _gap).strip()


def _uncommented(code: str, _: bool) -> str:
    return re.sub(r"^# ?", "", code, flags=re.MULTILINE)


def _gap(_: str, indented: bool) -> str:
    # Outside a function, a raise would stop Run All.
    return "# " + tr("YOUR CODE HERE") + "\nraise NotImplementedError()" * indented
