"""Imports point one way, and importing the framework stays light."""

import graphlib
import subprocess
import sys
from pathlib import Path

import grimp
from importlinter.cli import lint_imports

ROOT = Path(__file__).parents[1]
PACKAGES = ["mslab", "mslab_widgets", "mslab_datasets", "mslab_course"]


def test_the_layers_hold():
    assert lint_imports(str(ROOT / "pyproject.toml"), no_cache=True) == 0


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = graphlib.TopologicalSorter(imports).static_order()  # which raises at a circle
    assert len(list(order)) > 300


def test_importing_mslab_loads_nothing_heavy():
    heavy = {"IPython", "matplotlib", "numba", "llvmlite", "PIL", "pooch", "tqdm", "mindspore"}
    code = "import sys, mslab; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not heavy.intersection(loaded.stdout.split())
