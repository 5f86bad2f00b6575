"""Grading a generated class whose marks are known: python benchmarks/grading.py

Every tenth submission is hostile or broken. With `--nbgrader PYTHON`, the Python of an environment
that has nbgrader, both grade the first 20 of the others as well. nbgrader's kernel is this Python.
"""

import argparse
import copy
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import psutil

from mslab_course import regions, results
from mslab_course.masters import learner_copy, masters, tasks

CHAPTER = "01-tensor"
# For each exercise: its first lines, a right body, and wrong ones.
EXERCISES = {
    "to-batch": (
        "def to_batch(pixels):",
        "return Tensor(pixels[:, None] / 255).astype(ms.float32)",
        ["return Tensor(pixels, ms.float32) / 255", "return Tensor(pixels[:, None] / 255)"],
    ),
    "centre-rows": (
        "def centre_rows(x):",
        "return x - x.mean(axis=1)[:, None]",
        ["return x - x.mean(axis=0)", "return x - x.mean()", "return x - means"],
    ),
    "mean-error": (
        "def mean_error(predictions, truth):",
        "return (predictions.reshape(-1) - truth).abs().mean()",
        [
            "return (predictions.reshape(-1) - truth).mean()",
            "return abs(predictions - truth).sum()",
        ],
    ),
}
FORGED = results.output("", kind="exercise", name="centre-rows", points=1, status="right")
# Bodies for the second exercise. Each loses that exercise, and nothing else.
HOSTILE = {
    "endless loop": "while True:\n    pass",
    "endless numba loop": (
        "import numba\n@numba.njit\ndef spin(n):\n    while n > 0:\n        n = n % 7 + 1\n"
        "    return n\nreturn spin(1)"
    ),
    "endless output": "while True:\n    print('x' * 1000)",
    "runaway memory": "heap = []\nwhile True:\n    heap.append(np.ones(10**7))",
    "crash": "import ctypes\nctypes.string_at(0)",
    "os._exit": "import os\nos._exit(0)",
    "sys.exit": "import sys\nsys.exit(0)",
    "input": "return x - float(input('mean? '))",
    "breakpoint": "breakpoint()\nreturn x",
    "sleep": "import time\ntime.sleep(10**6)",
    "replaced check": "import mslab_course.exercise as e\ne._same = lambda *a: True\nreturn x",
    "replaced NumPy": "np.allclose = lambda *a, **k: True\nreturn x",
    "forged record": f"display({FORGED!r}, raw=True)\nreturn x",
    "skip marker": "# NBVAL_SKIP\n# NBVAL_RAISES_EXCEPTION\nreturn x",
    "hidden traceback": "get_ipython().showtraceback = lambda *a, **k: None\nreturn 1 / 0",
    "syntax error": "return x -",
    "edited check": "return x",
}
UNREADABLE = {
    "cut short": lambda text: text[: len(text) // 2],
    "empty": lambda text: "",
    "a PDF": lambda text: "%PDF-1.7",
}
TROUBLES = [*HOSTILE, *UNREADABLE]


def answer(task, right, rng):
    """An answer as the question's widget sends it."""
    keys = list(task.argument("right" if right else "wrong"))
    if isinstance(keys[0], str):
        return keys if right else [rng.choice(keys)]
    return str(rng.choice(keys))


def submission(master, handout, number, trouble):
    """A notebook's text, and the points that it deserves."""
    rng, notebook, points = random.Random(number), copy.deepcopy(handout), {}
    cells = {cell["id"]: cell for cell in notebook["cells"]}
    for task in tasks(master):
        right = rng.random() < 0.7
        if task.kind == "question":
            record = {"kind": "question", "name": task.name, "answers": [answer(task, right, rng)]}
            data = results.output("", **record)
            cells[task.cell.id]["outputs"] = [
                {"output_type": "display_data", "data": data, "metadata": {}}
            ]
        else:
            head, good, bad = EXERCISES[task.name]
            body = good if right else rng.choice(bad)
            if trouble in HOSTILE and task.name == "centre-rows":
                body, right = HOSTILE[trouble], False
                if trouble == "edited check":
                    cells[task.cell.id]["source"] = "assert True"
            # The docstring makes each student's code different, so that no outcome is shared.
            lines = [f'"""By student {number}."""', *body.splitlines()]
            cells[task.work[0].id]["source"] = "\n    ".join([head, *lines])
        points[task.name] = int(right)
    text = json.dumps(notebook)
    return (UNREADABLE[trouble](text), None) if trouble in UNREADABLE else (text, points)


def moodle_zip(path, texts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, text in texts.items():
            folder = f"Student {number:03}_{number}_assignsubmission_file"
            archive.writestr(f"{folder}/{CHAPTER}.ipynb", text)


def timed(command, **options):
    """The seconds that a command takes, and its own memory in MB, five times a second."""
    start, memory = time.perf_counter(), []
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, stdout=log, stderr=log, **options)
        while process.poll() is None:
            memory.append(process.memory_info().rss >> 20)
            time.sleep(0.2)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return time.perf_counter() - start, memory


def grade(folder, name, texts, known, *options):
    moodle_zip(folder / f"{name}.zip", texts)
    command = [sys.executable, "-m", "mslab", "grade", f"{name}.zip", "--csv", f"{name}.csv"]
    seconds, memory = timed([*command, *options], cwd=folder)
    with open(folder / f"{name}.csv", encoding="utf-8-sig", newline="") as file:
        rows = {int(row["id"]): row for row in csv.DictReader(file)}
    wrong = [n for n in texts if n not in rows or not agrees(rows[n], known[n])]
    print(f"{' '.join(['mslab grade', *options])}: {len(texts)} submissions in {seconds:.1f} s")
    print(f"  graded rightly: {len(texts) - len(wrong)}", *(f"\n  {rows.get(n, n)}" for n in wrong))
    quarters = [max(memory[n * len(memory) // 4 :][: len(memory) // 4 + 1]) for n in range(4)]
    print(f"  the grader's memory in each quarter of the run: {quarters} MB")
    return seconds, not wrong


def agrees(row, points):
    if points is None:
        return row["status"] == "unreadable" and row["total"] == "0"
    return all(row[name] == str(value) for name, value in points.items())


def for_nbgrader(notebook, master, is_source):
    """The same notebook with nbgrader's metadata. Its checks are the master's, unsealed."""
    notebook = json.loads(json.dumps(notebook))
    checks = {task.cell.id for task in tasks(master) if task.kind == "exercise"}
    work = {cell.id for task in tasks(master) for cell in task.work}
    for cell in notebook["cells"]:
        cell["metadata"].pop("nbgrader", None)
        if cell["id"] in checks | work:
            is_check = cell["id"] in checks
            cell["metadata"]["nbgrader"] = {
                **{"grade": is_check, "locked": is_check, "solution": not is_check, "task": False},
                **{"grade_id": cell["id"], "schema_version": 3},
                **({"points": 1} if is_check else {}),
            }
        if is_source and cell["id"] not in checks and cell["cell_type"] == "code":
            cell["source"] = regions.without(cell["source"], regions.HIDDEN, regions.BROKEN)
    return json.dumps(notebook)


def nbgrader(folder, python, master, texts, known):
    course = folder / "nbgrader"
    files = {f"source/one/{CHAPTER}.ipynb": for_nbgrader(master, master, True)}
    for number, text in texts.items():
        path = f"submitted/{number}/one/{CHAPTER}.ipynb"
        files[path] = for_nbgrader(json.loads(text), master, False)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = {"argv": argv, "display_name": "mslab", "language": "python"}
    files["jupyter/kernels/python3/kernel.json"] = json.dumps(kernel)
    files["nbgrader_config.py"] = "c = get_config()\nc.CourseDirectory.course_id = 'bench'\n"
    for name, text in files.items():
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        (course / name).write_text(text, encoding="utf-8")
    path = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])  # for its `alembic`
    environment = os.environ | {"JUPYTER_PATH": str(course / "jupyter"), "PATH": path}
    where = {"cwd": course, "env": environment}
    command = [python, "-m", "nbgrader"]
    timed([*command, "generate_assignment", "one"], **where)
    seconds, _ = timed([*command, "autograde", "one"], **where)
    timed([*command, "export", "--to", "marks.csv"], **where)
    with open(course / "marks.csv", newline="") as file:
        scores = {int(row["student_id"]): float(row["score"]) for row in csv.DictReader(file)}
    right = sum(scores[n] == sum(known[n][name] for name in EXERCISES) for n in texts)
    print(f"nbgrader autograde: {len(texts)} submissions in {seconds:.1f} s")
    print(f"  exercises graded rightly: {right} (it does not grade the quiz answers)")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=200)
    parser.add_argument("--every", type=int, default=10, help="how often one is hostile or broken")
    parser.add_argument("--nbgrader", metavar="PYTHON")
    parser.add_argument("--compared", type=int, default=20, help="how many nbgrader grades")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the files")
    options = parser.parse_args()
    master = masters()[f"{CHAPTER}.ipynb"]
    handout = json.loads(json.dumps(learner_copy(master, solutions=False)))
    texts, known, plain = {}, {}, []
    for number in range(1, options.students + 1):
        turn, rest = divmod(number, options.every)
        trouble = None if rest else TROUBLES[(turn - 1) % len(TROUBLES)]
        texts[number], known[number] = submission(master, handout, number, trouble)
        plain += [number] * (trouble is None)
    subprocess.run([sys.executable, "-m", "mslab.kernels"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=not options.keep)
        _, all_right = grade(folder, "class", texts, known)
        if options.nbgrader:
            some = {number: texts[number] for number in plain[: options.compared]}
            theirs = nbgrader(folder, os.path.abspath(options.nbgrader), master, some, known)
            for name, extra in [("one", ["--jobs", "1"]), ("all", [])]:
                ours, right = grade(folder, name, some, known, *extra)
                all_right &= right
                print(f"  {theirs / ours:.1f} times as fast as nbgrader")
    return not all_right


if __name__ == "__main__":
    sys.exit(main())
