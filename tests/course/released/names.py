"""Whether a lesson's imports, dotted names and keywords exist, found without running it.

This runs in a kernel, where `%load_ext mslab` has made `mindspore` importable.
"""

import ast
import inspect
from contextlib import suppress
from functools import reduce
from pathlib import Path

import nbformat
from IPython import get_ipython

from mslab_course import sealing

OURS = ("mslab", "mindspore", "moxing")


def trees(lesson):
    """Each cell, what is under its seal, and the solution that comes with that."""
    for cell in nbformat.read(lesson, 4).cells:
        if cell.cell_type == "code":
            script = cell.source.partition("\n")[2] if cell.source.startswith("%%") else cell.source
            yield ast.parse(get_ipython().transform_cell(script))
            yield ast.parse(sealing.code_of(cell.source))
            yield from (ast.parse(each["solution"]) for each in handouts(cell.source).values())


def handouts(cell):
    first = sealing.code_of(cell).partition("\n")[0]
    return ast.literal_eval(first.partition("= ")[2]) if first.startswith("__handouts__") else {}


def look_up(node, imported):
    first, *rest = ast.unparse(node).split(".")
    if first in imported and all(map(str.isidentifier, rest)):
        return reduce(getattr, rest, imported[first])
    return None


def check(node, imported):
    match node:
        case ast.Import([ast.alias(module), *_]) | ast.ImportFrom(module) if module.startswith(
            OURS
        ):
            exec(ast.unparse(node), {}, imported)
        case ast.Attribute():
            look_up(node, imported)
        case ast.Call(function, _, keywords) if found := look_up(function, imported):
            with suppress(ValueError):  # it has no signature
                inspect.signature(found).bind_partial(**{k.arg: 0 for k in keywords if k.arg})


def unresolved(folder):
    for lesson in sorted(Path(folder).glob("*.ipynb")):
        imported = {}
        for node in (node for tree in trees(lesson) for node in ast.walk(tree)):
            try:
                check(node, imported)
            except (ImportError, AttributeError, TypeError) as error:
                yield f"{lesson.name}: {ast.unparse(node)[:80]}: {error}"
