"""From the command's paths to the rows of a grade book that has no marks yet."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from mslab_course.grading import chapters, files, notebooks
from mslab_course.grading.book import Book, Paper, Row
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.files import Entry
from mslab_course.grading.job import Refusal
from mslab_course.grading.notebooks import Notebook, Unreadable
from mslab_course.grading.roster import Roster
from mslab_course.grading.students import Student, students

MOST_NOTEBOOKS = 100  # of one student
_OWN_CHECKS = (
    "It was graded by the checks in a student's copy, with no hidden ones. Marks that count need "
    "--master and the teacher's master."
)
_UNKNOWN = "is none of the chapters being graded"
_NO_MASTER = " (name a chapter of your own with --master)"


def gather(
    paths: list[Path], masters: list[Path], roster: Roster, ignore: set[Path], stack: ExitStack
) -> Book:
    paths = list({path.resolve(): path for path in paths}.values())
    wanted = [path for path in paths if path.resolve() not in ignore]
    listed = [files.entries(path, ignore, stack, len(paths) == 1) for path in wanted]
    if not any(listed):
        raise Refusal(f"found nothing to grade in {', '.join(map(str, paths))}.")
    known = [chapters.load(path) for path in masters or chapters.course().values()]
    if len({chapter.name for chapter in known}) < len(known):
        raise Refusal("two masters have the same name. Rename one.")
    if not masters and len(paths) == 1 and paths[0].is_file() and paths[0].suffix.lower() != ".zip":
        known = _own_chapter(listed[0][0], known) or known
    everyone = students(listed, [chapter.name for chapter in known], roster)
    kinds = [_kinds(student, known, bool(masters)) for student in everyone]
    # Unless told, grade what the class handed in, and not what one student sent by mistake.
    counts = Counter(
        name for each in kinds for name in {k.name for _, k in each if isinstance(k, Chapter)}
    )
    most = max(counts.values(), default=1)
    graded = known if masters else [each for each in known if 2 * counts[each.name] > most]
    return Book(graded, [_row(*each, graded) for each in zip(everyone, kinds, strict=True)])


def read(entry: Entry) -> Notebook:
    if not entry.content:
        raise Unreadable(entry.problem or "holds no notebook")
    return notebooks.read(entry.content())


def _own_chapter(entry: Entry, known: list[Chapter]) -> list[Chapter]:
    """A learner has no master of their teacher's chapter, but their copy holds its checks."""
    try:
        notebook = read(entry)
        is_teachers = notebook.assignment not in ("", *(chapter.name for chapter in known))
        if is_teachers or not chapters.recognise(notebook, known):
            return [chapters.chapter_of(Path(entry.path).stem, notebook)]
    except Unreadable:
        pass
    return []


def _kinds(student: Student, known: list[Chapter], told: bool) -> list[tuple[Entry, Chapter | str]]:
    """Each file with its chapter, or with what is wrong with it."""
    kinds: list[tuple[Entry, Chapter | str]] = []
    too_old = set([entry for entry in student.entries if entry.content][:-MOST_NOTEBOOKS])
    for entry in student.entries:
        try:
            if entry in too_old:
                raise Unreadable(f"is not among the latest {MOST_NOTEBOOKS} notebooks")
            notebook = read(entry)
            chapter = chapters.recognise(notebook, known)
            # A teacher's chapter may have grown out of one of the course's.
            if chapter and not told and notebook.assignment not in ("", chapter.name):
                chapter = None
            kinds.append((entry, chapter or _UNKNOWN + _NO_MASTER * (not told)))
        except Unreadable as error:
            kinds.append((entry, str(error)))
    return kinds


def _row(student: Student, kinds: list[tuple[Entry, Chapter | str]], graded: list[Chapter]) -> Row:
    row = Row(student)
    for chapter in graded:
        if attempts := [entry for entry, kind in kinds if kind is chapter]:
            row.papers[chapter.name] = Paper(chapter, attempts[-1])
    if any(paper.chapter.solved is None for paper in row.papers.values()):
        row.remarks.append(_OWN_CHECKS)
    for entry, kind in reversed(kinds):
        if isinstance(kind, str):
            # Beside a graded notebook, a picture or a data file needs no remark.
            if not row.papers or entry.content or "archive" in kind or "zip" in kind:
                row.remarks.append(f"{entry.path} {kind}.")
        elif kind.name not in row.papers:
            row.remarks.append(f"{entry.path} is {kind.name}, which is not being graded.")
        elif (latest := row.papers[kind.name].entry) is not entry:
            row.remarks.append(f"{entry.path} was passed over for the later {latest.parts[-1]}.")
    if len(row.remarks) > 5:
        row.remarks[5:] = [f"The like holds for {len(row.remarks) - 5} more files."]
    return row
