"""The examples in docstrings run, and what the lessons use has one: Shift-Tab is the reference."""

import ast
import doctest
import json
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import mslab
import mslab_datasets
from mslab.compat import alias

PACKAGES = [Path(package.__file__).parent for package in (mslab, mslab_datasets)]
LESSONS = Path(__file__).parents[1] / "course" / "lessons"
# The parts whose functions and classes need an example, if a lesson uses them.
EXPLAINED = ("ops", "nn", "initializer", "parameter", "dataset", "train", "tensor", "graph")
# What an example may use without importing it, as a lesson may after its first cell.
SCOPE = {
    "np": np,
    "mindspore": mslab,
    "ds": mslab.dataset,
    "vision": mslab.dataset.vision,
    "transforms": mslab.dataset.transforms,
    **{name: getattr(mslab, name) for name in ("Tensor", "Parameter", "nn", "ops")},
}


def all_examples():
    """A class that is made from a function is found in its package, not in its file."""
    found = {}
    for package, path in sorted((each, path) for each in PACKAGES for path in each.rglob("*.py")):
        if path.name == "__init__.py" or ">>> " in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            for test in doctest.DocTestFinder().find(import_module(name.removesuffix(".__init__"))):
                if test.examples:
                    found.setdefault(test.docstring, test)
    return list(found.values())


EXAMPLES = all_examples()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_gives_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MSLAB_JOBS_DIR", str(tmp_path / "jobs"))  # not the user's own list
    mslab.set_seed(0)
    example.globs = SCOPE | {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    alias.install()
    try:
        assert not runner.run(example).failed
    finally:
        alias.uninstall()


def names_in(lesson):
    """The full name of all that the lesson imports, or reaches through that in code or text."""
    cells = json.loads(lesson.read_text(encoding="utf-8"))["cells"]
    lines = [line for cell in cells if cell["cell_type"] == "code" for line in cell["source"]]
    code = "\n".join(line.rstrip() for line in lines if not line.startswith(("%", "!")))
    imported = {}
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            within = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {each.asname or each.name: within + each.name for each in node.names}
    text = "\n".join("".join(cell["source"]) for cell in cells)
    paths = re.findall(r"\b(\w+)((?:\.[A-Za-z]\w*)+)", text)
    reached = [imported[first] + rest for first, rest in paths if first in imported]
    return {name.replace("mindspore", "mslab", 1) for name in [*imported.values(), *reached]}


def find(name):
    """None for a name that does not exist, which a lesson may show as a mistake."""
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError):
        return None


def is_explained(thing):
    home = str(getattr(thing, "__module__", "")).split(".")
    return callable(thing) and home[0] == "mslab" and home[1] in EXPLAINED


def test_what_a_lesson_uses_has_an_example():
    names = set().union(*map(names_in, LESSONS.glob("*.ipynb")))
    used = {name: find(name) for name in names if name.startswith("mslab.")}
    wanted = {name: thing for name, thing in used.items() if is_explained(thing)}
    assert {"mslab.nn.Dense", "mslab.ops.Add", "mslab.grad"} <= wanted.keys()
    run = {example.docstring for example in EXAMPLES}
    assert sorted(name for name, thing in wanted.items() if thing.__doc__ not in run) == []
