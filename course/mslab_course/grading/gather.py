"""From the command's paths to each sender's papers, which have no marks yet."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from mslab._base.translation import (
    tr,
    tr_later,
)
from mslab_course.grading import chapters, files, wording
from mslab_course.grading.book import Paper
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.files import Entry
from mslab_course.grading.job import Refusal, digest
from mslab_course.grading.names import printable
from mslab_course.grading.notebooks import Unreadable
from mslab_course.grading.students import Delivery, Sender, deliveries
from mslab_course.grading.units import unit_of

MOST_NOTEBOOKS = 100  # of one student
_OWN_CHECKS = tr_later(
    "It was graded by the checks in a student's copy, with no hidden ones. Marks "
    "that count need --master and the teacher's master."
)
_UNKNOWN = tr_later("It is none of the chapters being graded.")
_NO_MASTER = tr_later(
    "It is none of the chapters being graded. Name a chapter of your own with --master."
)


class _NoMaster(Unreadable):
    """The file is a notebook, perhaps of a chapter of the teacher's that was not named."""


Kinds = list[tuple[Entry, Chapter | Unreadable]]


@dataclass
class Handin:
    sender: Sender
    inside: list[str]  # the names of their files, which may tell who they are
    papers: list[Paper] = field(default_factory=list)  # at least one
    sources: list[tuple[Paper, Chapter, Entry]] = field(default_factory=list)  # those to be marked


def gather(
    paths: list[Path],
    masters: list[Path],
    ignore: set[Path],
    stack: ExitStack,
    is_student: Callable[[str], bool],
    in_book: set[str],
) -> tuple[list[Chapter], list[Handin]]:
    """The chapters to grade, and what was handed in. `in_book` are those that have marks."""
    paths = list({path.resolve(): path for path in paths}.values())
    wanted = [path for path in paths if path.resolve() not in ignore]
    listed = [files.entries(path, ignore, stack, len(paths) == 1) for path in wanted]
    if not any(listed):
        raise Refusal(tr("found nothing to grade in {names}.", names=", ".join(map(str, paths))))
    known = [chapters.load(path) for path in masters or chapters.course().values()]
    if len({chapter.name for chapter in known}) < len(known):
        raise Refusal(tr("two masters have the same name. Rename one."))
    if not masters and len(paths) == 1 and paths[0].is_file() and paths[0].suffix.lower() != ".zip":
        known = _own_chapter(listed[0][0], known) or known
    names = [chapter.name for chapter in known]
    names += [name[3:] for name in names if name in chapters.course()]  # `tensor` for `01-tensor`
    everyone = deliveries(listed, names, is_student)
    kinds = [_kinds(each, known, bool(masters)) for each in everyone]
    # Unless told, grade what the class handed in, and not what one student sent by mistake.
    counts = Counter(name for each in kinds for name in _chapters_in(each))
    most = max(counts.values(), default=1)
    usual = {name for name in counts if name in in_book or 2 * counts[name] > most}
    graded = known if masters and counts else [each for each in known if each.name in usual]
    handins = [_handin(*each, graded) for each in zip(everyone, kinds, strict=True)]
    if not graded:
        remarks = [remark for each in handins for remark in each.papers[0].remarks][:5]
        reasons = "".join(f"\n- {printable(wording.told(remark))}" for remark in remarks)
        raise Refusal(tr("found no notebook to grade, so nothing was written.") + reasons)
    return graded, handins


def _chapters_in(kinds: Kinds) -> set[str]:
    """With "" for a chapter whose master was not named."""
    found = {kind.name for _, kind in kinds if isinstance(kind, Chapter)}
    return found or {"" for _, kind in kinds if isinstance(kind, _NoMaster)}


def _own_chapter(entry: Entry, known: list[Chapter]) -> list[Chapter]:
    """A learner has no master of their teacher's chapter, but their copy holds its checks."""
    try:
        notebook = entry.notebook()
        is_teachers = notebook.assignment not in ("", *(chapter.name for chapter in known))
        if is_teachers or not chapters.recognise(notebook, known):
            return [chapters.chapter_of(Path(entry.path).stem, notebook)]
    except Unreadable:
        pass
    return []


def _kinds(delivery: Delivery, known: list[Chapter], told: bool) -> Kinds:
    """Each file with its chapter, or with what is wrong with it."""
    kinds: Kinds = []
    too_old = set([entry for entry in delivery.entries if entry.content][:-MOST_NOTEBOOKS])
    for entry in delivery.entries:
        try:
            if entry in too_old:
                raise Unreadable(
                    tr_later("It is not among the latest {most_notebooks} notebooks.").format(
                        most_notebooks=MOST_NOTEBOOKS
                    )
                )
            notebook = entry.notebook()
            chapter = chapters.recognise(notebook, known)
            # A teacher's chapter may have grown out of one of the course's.
            if chapter and not told and notebook.assignment not in ("", chapter.name):
                chapter = None
            unknown = Unreadable(_UNKNOWN) if told else _NoMaster(_NO_MASTER)
            kinds.append((entry, chapter or unknown))
        except Unreadable as error:
            kinds.append((entry, Unreadable(str(error))))  # `error` holds on to the whole file
    return kinds


def _handin(delivery: Delivery, kinds: Kinds, graded: list[Chapter]) -> Handin:
    handin = Handin(delivery.sender, delivery.inside)
    latest = {kind.name: entry for entry, kind in kinds if isinstance(kind, Chapter)}
    for chapter in graded:
        if (entry := latest.get(chapter.name)) and entry.content:
            paper = Paper(handin.sender, chapter.name, entry.path, digest(entry.content()))
            paper.order, paper.changed = delivery.order[entry], entry.changed
            paper.edition = unit_of(chapter).edition
            paper.remarks += [_OWN_CHECKS] * (chapter.solved is None)
            handin.papers.append(paper)
            handin.sources.append((paper, chapter, entry))
    remarks = []
    for entry, kind in reversed(kinds):
        if isinstance(kind, Unreadable):
            # Beside a graded notebook, a picture or a data file needs no remark.
            if not handin.papers or not (entry.is_spare or entry.is_folder):
                remarks.append(f"{entry.path}: {kind}")
        elif kind not in graded:
            remarks.append(
                tr_later("{path}: It is {name}, which is not being graded.").format(
                    path=entry.path, name=kind.name
                )
            )
        elif (later := latest[kind.name]) is not entry:
            remarks.append(
                tr_later("{path}: It was passed over for the later {name}.").format(
                    path=entry.path, name=later.parts[-1]
                )
            )
    if len(remarks) > 5:
        remarks[5:] = [
            tr_later("The like holds for {count} more files.").format(count=len(remarks) - 5)
        ]
    handin.papers = handin.papers or [Paper(handin.sender, graded[0].name if graded else "")]
    handin.papers[0].remarks += remarks
    return handin
