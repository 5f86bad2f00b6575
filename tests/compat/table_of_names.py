"""Write the table of names in docs/compatibility.md: `python tests/compat/table_of_names.py`."""

import pkgutil
from pathlib import Path

from mslab.compat import missing, paths

PAGE = Path(__file__).parents[2] / "docs" / "compatibility.md"
START = "<!-- From here on, written by tests/compat/table_of_names.py -->\n"


def rows():
    for path, real in missing.real_names().items():
        if path == "communication":  # it can be imported, but only to refuse
            continue
        owner = pkgutil.resolve_name(f"mslab:{path}")
        offered = dir(owner) if isinstance(owner, type) else owner.__all__
        spellings = paths.tables.SPELLINGS.get(path, {})
        ours = {name for name in {*offered, *spellings} if name in real}
        if path == "Parameter":
            ours -= set(dir(owner.__base__))
        names = ", ".join(sorted(ours, key=lambda name: (name.lower(), name)))
        yield f"| `{f'mindspore.{path}'.rstrip('.')}` | {len(ours)} | {names} |\n"


def page():
    text = PAGE.read_text(encoding="utf-8").partition(START)[0]
    return f"{text}{START}\n| where | count | names |\n|---|---|---|\n{''.join(rows())}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
