"""Keeping the learner's folder up to date without ever losing their work.

A manifest in the folder remembers what each lesson looked like when it was handed out. Only a
lesson that still looks like that is renewed. Without the manifest, every lesson counts as edited.
It also remembers the language, if the learner has chosen one.
"""

import json
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from mslab._base.files import write_whole
from mslab._base.translation import languages, tr
from mslab_course import copies, progress, saved, switching
from mslab_course.copies import MANIFEST, Lesson

FORMAT = 1

Editions = Callable[[str, str], bytes]  # gives a lesson by its name and language


class Folder:
    """The lessons in a learner's folder, as they are now."""

    def __init__(self, course: dict[str, bytes], root: Path) -> None:
        self.root, self.lessons = root, copies.find(course, root)
        # `handed` goes by the path that each copy had then.
        self.handed, self.chosen = _read_manifest(root / MANIFEST)
        self._editions = {*self.handed.values(), *(x.fingerprint for x in self.lessons.values())}

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def is_untouched(self, path: Path) -> bool:
        return saved.read(path).fingerprint in self._editions

    def is_outdated(self, lesson: Lesson) -> bool:
        """Whether the lesson was handed out, but never in the edition that is installed."""
        known = any(lesson.number_of(Path(name).stem) for name in self.handed)
        return known and lesson.fingerprint not in self.handed.values()

    def copies_of(self, name: str) -> list[Path]:
        """A lesson's copies. The last is the one to go on with: that last answered in or asked for.

        A blank that nobody asked for does not hide any work, and nor do a few copied cells.
        """
        lesson = self.lessons[name]
        marks = Counter(saved.read(path).fingerprint for path in lesson.copies)

        def rank(path: Path) -> tuple[bool, bool, float, int, float]:
            unasked = path.name == name and self.is_untouched(path)
            whole = 2 * len(saved.read(path).tasks) >= len(lesson.tasks)
            asked_for, number = self.name(path) in self.handed, lesson.number_of(path.stem)
            # Duplicate makes a new file, but that is no work: its answers keep their dates.
            is_duplicate = marks[saved.read(path).fingerprint] > 1 and not asked_for
            worked = answered(progress.store_of(path)) or (0 if is_duplicate else changed(path))
            return whole and not unasked, not unasked, worked, number, -changed(path)

        return sorted(lesson.copies, key=rank)

    def complete(self) -> None:
        """Copy in each lesson of which there is no copy. A renamed copy gets its store back."""
        for name, lesson in self.lessons.items():
            if lesson.copies:
                self._reunite(lesson)
            elif (path := self.root / name).exists():  # another lesson has taken its name
                self.fresh_copy(name)
            else:
                lesson.copies.append(self._write(lesson, path))
                lesson.strays = [each for each in lesson.strays if each != progress.store_of(path)]

    def choose(self, language: str) -> None:
        self.chosen = language
        self._save()

    def translate(self, editions: Editions) -> None:
        """Bring copies of the installed edition in another language over to the lessons' own."""
        for name, lesson in self.lessons.items():
            foreign = [p for p in lesson.copies if saved.read(p).language != lesson.language]
            if not foreign and not self.is_outdated(lesson):
                continue
            others = [editions(name, code) for code in languages() if code != lesson.language]
            marks = {saved.edition(content).fingerprint for content in others}
            for path in foreign:
                held = saved.read(path)
                if held.assignment or path.is_symlink() or not os.access(path, os.W_OK):
                    continue
                if held.fingerprint in marks:
                    _replace(path, lesson.content)
                elif held.tasks and not self.is_untouched(path):
                    content = switching.switched(path.read_bytes(), others, lesson.content)
                    if content:
                        _replace(path, content)
            for handed in [each for each, mark in self.handed.items() if mark in marks]:
                self._note(self.root / handed, lesson.fingerprint)

    def renew(self) -> list[str]:
        """Bring untouched copies up to the installed edition. Returns notes for the learner."""
        notes = []
        for name, lesson in self.lessons.items():
            for path in lesson.copies:
                if saved.read(path).fingerprint == lesson.fingerprint:
                    self._note(path, lesson.fingerprint)
                elif self.is_untouched(path) and not path.is_symlink():
                    _replace(path, lesson.content)
                    self._note(path, lesson.fingerprint)
                    notes.append(
                        tr("{name} was renewed: there is a new edition.", name=self.name(path))
                    )
            if self.is_outdated(lesson):
                notes.append(
                    tr(
                        "{name} has a new edition. Your copy has your work in it, so it was kept. "
                        "To get the new one too, choose Fresh copy on the contents page.",
                        name=self.name(self.copies_of(name)[-1]),
                    )
                )
        return notes

    def fresh_copy(self, name: str) -> str:
        """Put a new copy beside the others, and give its name.

        One that looks untouched will not do: it may be open, and full of unsaved changes.
        """
        lesson = self.lessons[name]
        last = max([1, *(lesson.number_of(path.stem) for path in lesson.copies)])
        paths = (self.root / f"{lesson.stem} ({n}).ipynb" for n in count(last + 1))
        # A copy that is gone may have left its answers behind.
        path = next(p for p in paths if not p.exists() and not progress.store_of(p).exists())
        lesson.copies.append(self._write(lesson, path))
        with suppress(OSError):  # with a store of its own, it never takes on another's
            progress.store_of(path).mkdir(parents=True)
        return path.name

    def _reunite(self, lesson: Lesson) -> None:
        """If one copy has gone and one has appeared, it was renamed outside JupyterLab."""
        new = [path for path in lesson.copies if self.name(path) not in self.handed]
        new = [path for path in new if not progress.store_of(path).exists()]
        if len(new) == len(lesson.strays) == 1:
            with suppress(OSError):
                progress.hand_on(lesson.strays[0], new[0])
                lesson.strays.clear()

    def _write(self, lesson: Lesson, path: Path) -> Path:
        write_whole(path, lesson.content)
        self._note(path, lesson.fingerprint)
        return path

    def _note(self, path: Path, fingerprint: str) -> None:
        if self.handed.get(self.name(path)) != fingerprint:
            self.handed[self.name(path)] = fingerprint
            self._save()

    def _save(self) -> None:
        manifest = {"version": FORMAT, "lessons": self.handed, "language": self.chosen}
        write_whole(self.root / MANIFEST, json.dumps(manifest, indent=1).encode())


def hand_out(
    course: dict[str, bytes], root: Path, editions: Editions | None = None, chosen: str = ""
) -> list[str]:
    """Copy new lessons into `root` and renew untouched ones. Returns notes for the learner.

    With `editions`, copies in another language follow the course's. `chosen` is remembered.
    """
    root.mkdir(parents=True, exist_ok=True)
    folder = Folder(course, root)
    if chosen:
        folder.choose(chosen)
    folder.complete()
    if editions:
        folder.translate(editions)
    return folder.renew()


def chosen_language(root: Path) -> str:
    """Nothing, if none was chosen for this folder."""
    return _read_manifest(root / MANIFEST)[1]


def answered(store: Path) -> float:
    """When a question was last answered or an exercise checked. 0 if never."""
    return max(map(changed, store.glob("*.json")), default=0)


def changed(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _replace(path: Path, content: bytes) -> None:
    before = path.stat()
    write_whole(path, content)
    os.utime(path, (before.st_atime, before.st_mtime))  # this was no work on it


def _read_manifest(path: Path) -> tuple[dict[str, str], str]:
    try:
        manifest = json.loads(path.read_bytes())
        handed = dict(manifest["lessons"]) if manifest["version"] == FORMAT else {}
        chosen = manifest["language"] if manifest.get("language") in languages() else ""
        return {str(name): str(mark) for name, mark in handed.items() if mark}, chosen
    except (OSError, ValueError, LookupError, TypeError):
        return {}, ""
