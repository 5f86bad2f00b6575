"""Masters and handed-in notebooks for the grader's tests."""

import csv
import json
import os
import re
import sys
import zipfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from mslab_course import results
from mslab_course.grading import chapters, command, notebooks, sandbox
from mslab_course.grading.job import Mark, Outcome
from mslab_course.masters import learner_copy

RIGHT = "def relu(x):\n    return x * (x > 0)"
ABSOLUTE = "def relu(x):\n    return x.abs()"
CAPPED = "def relu(x):\n    return ms.ops.clip(x, 0, 6)"
# Lets a kernel serve the next chapter: to start one, with its imports, costs more than most do.
AS_IF_RESTARTED = """
import mslab, mslab_course.quiz
get_ipython().extension_manager.unload_extension("mslab")
mslab.set_context(mode=mslab.PYNATIVE_MODE)
mslab_course.quiz._asked.clear()
get_ipython().reset()"""


def contained():
    """Whether the tests use the sandbox. On Linux, CI must."""
    return not sandbox.obstacle() or (sys.platform == "linux" and bool(os.environ.get("CI")))


def grade(arguments):
    """`mslab grade`. The tests' own notebooks are trusted where there is no sandbox."""
    return command.main([*map(str, arguments), *["--no-sandbox"] * (not contained())])


def master_of(*sources):
    cells = [new_markdown_cell("# A chapter")]
    for source in sources:
        sealed = re.search(r"quiz\.|exercise\.check", source)
        cells.append(new_code_cell(source, metadata={"tags": ["sealed"] if sealed else []}))
    return new_notebook(cells=cells)


def guides_master():
    """The chapter that the teacher's guide writes: title, imports, question, exercise, checks."""
    guide = (Path(__file__).parents[1] / "docs/teach/teaching.md").read_text(encoding="utf-8")
    return master_of(*re.findall(r"(?s)```python\n(.*?)\n```", guide))


def doubling(*names):
    """A master with an exercise for each name: a function that doubles a number."""
    sources = ["import numpy as np"]
    for name in names:
        sources += [
            f"def {name}(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION",
            f"from mslab_course import exercise\n@exercise.check('{name}', rounds=2)\n"
            f"def result(rng):\n    x = rng.uniform(3, 99)\n"
            f"    exercise.expect('it', {name}(x), np.add(x, x))",
        ]
    return master_of(*sources)


def handed_in(master, *solutions, answers=()):
    """The students' copy, with each solution in the cell that defines the same function."""
    notebook = json.loads(json.dumps(learner_copy(master, solutions=False)))
    for solution in solutions:
        head = re.search(r"def \w+\(", solution)[0]
        next(c for c in notebook["cells"] if c["source"].startswith(head))["source"] = solution
    if answers:
        notebook["cells"][2]["outputs"] = [record("question", "relu-of-minus-3", answers=answers)]
    return notebook


def record(kind, name, **fields):
    data = results.output("", kind=kind, name=name, **fields)
    return {"output_type": "display_data", "metadata": {}, "data": data}


def code(source):
    return dict(new_code_cell(source))


def read(notebook):
    return notebooks.read(json.dumps(notebook).encode())


def chapter(master):
    return chapters.chapter_of("relu", notebooks.read(nbformat.writes(master).encode()))


def _bytes(content):
    content = json.dumps(content) if isinstance(content, dict) else content
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_bytes(content))
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, _bytes(content))
    return path


def rows(path, separator=","):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file, delimiter=separator)}


def mark_by_reading(job, halt=None):
    """In the place of a kernel, for tests of the book: a function is right if it doubles."""
    program = "\n".join(step.code for step in job.steps)
    marks = {}
    for step in (step for step in job.steps if step.judges):
        body = program.rpartition(f"def {step.request['name']}(")[2].split("\ndef ")[0]
        marks[step.serves[0]] = Mark("right" if "2 * x" in body else "wrong")
    return Outcome(marks)
