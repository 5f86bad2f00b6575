"""Finding the learner's copies of each lesson, whatever they are called and wherever they lie."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mslab_course import progress, saved
from mslab_course.saved import Key

MANIFEST = ".mslab-lessons.json"
MOST_ENTRIES = 200_000  # files and folders that are looked at, the shallowest first


@dataclass
class Lesson:
    """A lesson as it is installed, and what the learner's folder holds of it."""

    name: str
    content: bytes
    copies: list[Path] = field(default_factory=list)
    strays: list[Path] = field(default_factory=list)  # stores whose notebook is gone

    def __post_init__(self) -> None:
        self.stem, edition = Path(self.name).stem, saved.edition(self.content)
        self.tasks, self.fingerprint = edition.tasks, edition.fingerprint
        self.title = title_in(edition.heading)
        self.language = edition.language

    def number_of(self, stem: str) -> int:
        """1 for the lesson's own name, 2 for `a (2)` and so on, and 0 for any other name."""
        match = re.fullmatch(rf"{re.escape(self.stem)}(?: \(([2-9]|[1-9]\d+)\))?", stem)
        return int(match[1] or 1) if match else 0


def title_in(heading: str) -> str:
    """A lesson's heading without its number."""
    return re.sub(r"^# *((Chapter )?\d+[.:] )?", "", heading.replace("`", ""))


def find(course: dict[str, bytes], root: Path) -> dict[str, Lesson]:
    """A notebook is known by its questions and checks and, failing that, by its name."""
    lessons = [Lesson(name, content) for name, content in course.items()]
    for folder, notebooks in _folders(root):
        for path in notebooks:
            held = saved.read(path)
            lesson = _likeliest(lessons, held.tasks, path.stem if folder == root else "")
            # A teacher's own chapter may have been made from a lesson.
            if lesson and held.assignment in ("", lesson.stem):
                lesson.copies.append(path)
        for store in sorted((folder / progress.FOLDER).glob("*")):
            kept = {} if (folder / f"{store.name}.ipynb").exists() else progress.stored(store)
            if kept and (lesson := _likeliest(lessons, kept, store.name)):
                lesson.strays.append(store)
    return {lesson.name: lesson for lesson in lessons}


def _likeliest(lessons: list[Lesson], tasks: Collection[Key], stem: str) -> Lesson | None:
    def likeness(lesson: Lesson) -> tuple[int, bool]:
        shared = len(lesson.tasks.keys() & tasks)
        enough = 2 * shared >= min(len(lesson.tasks), len(tasks))
        return shared if enough else 0, lesson.number_of(stem) > 0

    best = max(lessons, key=likeness)
    return best if any(likeness(best)) else None


def _folders(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its notebooks, but none that is hidden, a Python's or another course's."""
    waiting, seen = [root], 0
    for folder in waiting:
        with suppress(OSError):  # a folder that is closed to the learner
            entries = {each.name: each for each in os.scandir(folder)}
            if folder == root or not entries.keys() & {MANIFEST, "pyvenv.cfg", "conda-meta"}:
                names = sorted(name for name in entries if not name.startswith("."))
                waiting += [folder / n for n in names if entries[n].is_dir(follow_symlinks=False)]
                yield folder, [folder / name for name in names if name.endswith(".ipynb")]
            if (seen := seen + len(entries)) > MOST_ENTRIES:
                return
