"""Imports point one way, and importing the framework stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["mslab", "widgets/mslab_widgets", "datasets/mslab_datasets", "course/mslab_course"]

# A part may import those in the rows below its own, and its neighbours in the row.
LEVELS = [
    "mslab_course",
    "mslab_widgets mslab_datasets",
    "__init__ __main__",
    "compat cloud debug",
    "train",
    "formats",
    "nn dataset",
    "graph",
    "ops parameter initializer",
    "autograd",
    "dispatch",
    "nested",
    "tensor kernels",
    "context dtype listeners",
]
LEVEL = {part: -row for row, parts in enumerate(LEVELS) for part in parts.split()}
BOTTOM = -len(LEVELS)  # `_base`
NOT_IN_THE_FRAMEWORK = {
    "IPython",
    "anywidget",
    "ipywidgets",
    "jupyterlab",
    "matplotlib",
    "traitlets",
}


def part_of(module):
    package, *inner = module.split(".")
    return inner[0] if package == "mslab" and inner else package


def imports_in(tree):
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield from imports_in(node)


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_point_downwards(package):
    upwards = []
    for path in (ROOT / package).rglob("*.py"):
        module = ".".join(path.relative_to((ROOT / package).parent).with_suffix("").parts)
        for name in imports_in(ast.parse(path.read_text(encoding="utf-8"))):
            ours, theirs = (LEVEL.get(part_of(each), BOTTOM) for each in (module, name))
            above = name.startswith("mslab") and theirs > ours
            if above or (package == "mslab" and name.split(".")[0] in NOT_IN_THE_FRAMEWORK):
                upwards.append(f"{module} imports {name}")
    assert upwards == []


def test_importing_mslab_loads_nothing_heavy():
    heavy = NOT_IN_THE_FRAMEWORK | {"numba", "llvmlite", "PIL", "pooch", "tqdm", "mindspore"}
    code = "import sys, mslab; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not heavy.intersection(loaded.stdout.split())
