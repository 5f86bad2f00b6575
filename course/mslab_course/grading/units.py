"""Which chapter of the grade book a master is."""

from mslab._base.translation import tr
from mslab_course.grading.book import Book, Column, Unit
from mslab_course.grading.chapters import Chapter
from mslab_course.grading.job import Refusal, digest

OWN_CHECKS = "own"  # the edition of a chapter that is known only from a student's copy


def unit_of(chapter: Chapter) -> Unit:
    columns = [Column(chapter.name, t.kind, t.name, t.points, t.text) for t in chapter.tasks]
    checks = ascii([(task.key, task.points, task.shown, task.hidden) for task in chapter.tasks])
    edition = digest(checks.encode()) if chapter.solved else OWN_CHECKS
    translations = {
        code: {chapter.title: other.title}
        | {ours.text: theirs.text for ours, theirs in zip(chapter.tasks, other.tasks, strict=True)}
        for code, other in chapter.translations.items()
    }
    return Unit(chapter.name, chapter.title, columns, edition, translations)


def admit(book: Book, chapters: list[Chapter]) -> None:
    """Add the chapters to the book. A mended or renamed master replaces its earlier self."""
    names = {chapter.name for chapter in chapters}
    for new in map(unit_of, chapters):
        free = [unit for unit in book.units if unit.name not in names - {new.name}]
        old = next((unit for unit in free if _is_same(unit, new)), None)
        if new.edition == OWN_CHECKS and old and old.edition != OWN_CHECKS:
            raise Refusal(
                tr("the book's marks for {name} are by your master. Give --master.", name=new.name)
            )
        if any(unit.name == new.name and unit is not old for unit in book.units):
            raise Refusal(
                tr(
                    "the book has marks for another chapter that is also called {name}. Rename "
                    "this master, or give --csv another name.",
                    name=new.name,
                )
            )
        if old:
            _succeed(book, old, new)
        else:
            book.units.append(new)


def _is_same(old: Unit, new: Unit) -> bool:
    ours, theirs = ({column.name for column in unit.columns} for unit in (old, new))
    if 2 * len(ours & theirs) < min(len(ours), len(theirs)) or not ours & theirs:
        return False
    if not old.edition:
        return old.title in ("", new.title)
    has_title = old.title != old.name or new.title != new.name
    same_title = old.title == new.title if has_title else old.name == new.name
    return old.edition == new.edition != OWN_CHECKS or same_title


def _succeed(book: Book, old: Unit, new: Unit) -> None:
    """A column that the master has lost stays, as one of the teacher's own, and stops counting."""
    by_key = {column.key: column for column in new.columns}
    by_name = {column.name: column for column in new.columns}
    for column in old.columns:
        heir = by_key.get(column.key) if column.kind else by_name.get(column.name)
        id = heir.id if heir else f"own:{column.name}:0"
        book.layout = [id if each == column.id else each for each in book.layout]
        for row in book.rows:
            typed, computed = row.edits.marks.pop(column.id, None), row.computed(column)
            if heir and typed is not None:
                row.edits.marks[id] = typed
            elif not heir and (typed or computed is not None):
                row.edits.cells[id] = typed or f"{computed:g}"
            for paper in (each for each in row.papers if each.chapter == old.name):
                if (points := paper.points.pop(column.key, None)) is not None and heir:
                    paper.points[heir.key] = points
    for row in book.rows:
        for paper in (each for each in row.papers if each.chapter == old.name):
            paper.chapter = new.name
        row.edits.covers = [new.name if name == old.name else name for name in row.edits.covers]
    book.units[book.units.index(old)] = new
