"""Deriving the learner's copy of a lesson from its master notebook."""

import ast
import copy
import re
import textwrap
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from mslab_course.sealing import seal

_HERE = Path(__file__).resolve().parent
# A wheel carries the masters inside the package; in a checkout they lie beside it.
MASTERS = _HERE / "lessons" if (_HERE / "lessons").is_dir() else _HERE.parent / "lessons"


def lessons() -> dict[str, bytes]:
    """The learner's copy of every lesson, by file name, in the order of the course."""
    return {
        path.name: (nbformat.writes(learner_copy(nbformat.read(path, 4))) + "\n").encode()
        for path in sorted(MASTERS.glob("*.ipynb"))
    }


def learner_copy(master: NotebookNode) -> NotebookNode:
    """The notebook without outputs, solutions and hidden tests, and with its answers sealed."""
    notebook = copy.deepcopy(master)
    cells = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            source = _replace_regions(cell.source, "HIDDEN TESTS", [])
            if cell.source.strip() and not source.strip():
                continue
            stub = ["# YOUR CODE HERE", "raise NotImplementedError()"]
            cell.source = _replace_regions(source, "SOLUTION", stub).rstrip()
            if "sealed" in cell.metadata.get("tags", []):
                cell.source = _sealed_cell(cell.source)
                cell.metadata.update(jupyter={"source_hidden": True}, editable=False)
        cells.append(cell)
    notebook.cells = cells
    return notebook


def _replace_regions(source: str, name: str, stub: list[str]) -> str:
    """Put `stub` in the place of each region from `### BEGIN name` to `### END name`."""
    region = rf"^([ \t]*)#+ *BEGIN {name}\b.*?^[ \t]*#+ *END {name}\b[^\n]*\n?"

    def replacement(match: re.Match[str]) -> str:
        indent = match[1]
        lines = stub if indent else stub[:1]  # outside a function, a raise would stop Run All
        return "".join(f"{indent}{line}\n" for line in lines)

    result = re.sub(region, replacement, source, flags=re.MULTILINE | re.DOTALL)
    if re.search(rf"# *(BEGIN|END) {name}\b", result):
        raise ValueError(f"BEGIN {name} and END {name} do not pair up in this cell:\n{source}")
    return result


def _sealed_cell(source: str) -> str:
    """The cell's opening comment and its questions stay readable; the rest is sealed."""
    lines = source.splitlines()[:1] if source.startswith("#") else []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Attribute(ast.Name("quiz")), [_, ast.Constant(str(question)), *_]):
                lines += [f"# {line}" for line in textwrap.wrap(question, 90)]
    packed = "\n".join(textwrap.wrap(seal(source), 92))
    lines += [
        "from mslab_course import run_sealed",
        "",
        f'run_sealed("""\n{packed}\n""", globals())',
    ]
    return "\n".join(lines)
