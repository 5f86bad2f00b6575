"""Run the lessons' plain cells on real MindSpore, to prove that they are plain MindSpore.

This module picks the cells. `on_mindspore_runner.py` runs them, in MindSpore's own environment.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import nbformat
from nbformat import NotebookNode

import mslab_datasets
from mslab_course import regions
from mslab_course.masters import MASTERS, tagged, tasks

PICTURES = ("mnist", "fashion_mnist")


def plain_cells(master: NotebookNode) -> list[dict]:
    """The solved cells without hidden tests and magics, and the code of each prediction."""
    predictions = {task.cell.id: task for task in tasks(master) if task.form == "predict"}
    cells = []
    for cell in master.cells:
        if cell.cell_type != "code" or tagged(cell, "mslab-only"):
            continue
        if task := predictions.get(cell.id):
            (outcome,) = dict(task.argument("right"))  # type: ignore[call-overload]
            code, raises = textwrap.dedent(str(task.argument("code"))), "Error" in str(outcome)
            cells.append({"id": cell.id, "code": code, "raises": raises, "aside": True})
        elif not tagged(cell, "sealed"):
            code = re.sub(r"(?m)^[%!].*", "", regions.solved(cell.source))
            raises = tagged(cell, "raises-exception")
            cells.append({"id": cell.id, "code": code, "raises": raises, "aside": False})
    return [cell for cell in cells if cell["code"].strip()]


def shortened(cell: dict) -> dict:
    """A hand-written training loop takes its length from a constant such as `STEPS = 600`."""
    return cell | {"code": re.sub(r"(?m)^(\w*(?:STEPS|EPOCHS) = )[\d_]+", r"\g<1>2", cell["code"])}


def main(argv: list[str] | None = None) -> int:
    """Run the lessons' plain cells on real MindSpore, with shortened training."""
    parser = argparse.ArgumentParser(
        prog="python -m mslab_course.on_mindspore", description=main.__doc__
    )
    parser.add_argument("python", help="a Python that has mindspore and matplotlib")
    parser.add_argument("lessons", nargs="*", help="notebooks, or how their names begin")
    parser.add_argument("--full", action="store_true", help="do not shorten training")
    parser.add_argument("--show", action="store_true", help="show what the cells print")
    options = parser.parse_args(argv)
    if not (python := shutil.which(options.python)):
        parser.error(f"there is no program {options.python}")
    paths = []
    for name in options.lessons or [""]:
        found = [Path(name)] if Path(name).is_file() else sorted(MASTERS.glob(f"{name}*.ipynb"))
        if not found:
            parser.error(f"no lesson's name begins with {name}")
        paths += found

    failed = []
    for path in paths:
        print(path.name, flush=True)
        cells = plain_cells(nbformat.read(path, 4))
        job = {
            "cells": cells if options.full else list(map(shortened, cells)),
            "pictures": {name: getattr(mslab_datasets, name)() for name in PICTURES},
            "most": sys.maxsize if options.full else 256,
            "full": options.full,
            "show": options.show,
        }
        with tempfile.TemporaryDirectory() as scratch:
            # Copies, so that the other Python finds nothing else of mslab's beside them.
            shutil.copy(Path(__file__).with_name("on_mindspore_runner.py"), scratch)
            shutil.copytree(Path(mslab_datasets.__file__).parent, Path(scratch, "data_sets"))
            Path(scratch, "job.json").write_text(json.dumps(job, default=str), encoding="utf-8")
            if subprocess.call([Path(python).absolute(), "on_mindspore_runner.py"], cwd=scratch):
                failed.append(path.name)
    print(f"Failed: {', '.join(failed)}" if failed else "Every plain cell ran.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
