"""Putting a paper into its row, and one row into another."""

from mslab_course.grading.book import Book, Paper, Row

_SAME_TIME = 60  # seconds. Between files that were unpacked together, the later run decides.


def is_same_file(old: Paper, new: Paper) -> bool:
    """Even if the folder or zip file around it has another name."""
    if not (old.path and new.path) or old.digest not in ("", new.digest):
        return False
    below = [paper.path.partition("/")[2] for paper in (old, new)]
    return old.path == new.path or (below[0] == below[1] and old.sender == new.sender)


def file(row: Row, new: Paper) -> None:
    """Put a paper among the row's attempts. Grading an earlier one again leaves it earlier."""

    def gives_way(old: Paper) -> bool:
        is_theirs = old.sender.identity == new.sender.identity
        is_void = bool(old.failure) or not old.path
        return old.chapter == new.chapter and is_void and (is_theirs or bool(new.path))

    row.papers = [old for old in row.papers if not gives_way(old)]
    counted = row.graded.get(new.chapter)
    if not counted or not new.path or new.failure:
        row.papers.append(new)
    elif counted.path == new.path:
        # A file that was written over with worse work is worth a look.
        is_worse = sum(new.points.values()) < sum(counted.points.values())
        if counted.digest in ("", new.digest) or not is_worse:
            row.papers.remove(counted)
        row.papers.append(new)
    elif same := [
        old for old in row.papers if old.chapter == new.chapter and is_same_file(old, new)
    ]:
        row.papers[row.papers.index(same[-1])] = new
    else:
        orders, age = (new.order, counted.order), counted.changed - new.changed
        is_older = orders[0] < orders[1] if all(orders) else age > _SAME_TIME
        row.papers.insert(row.papers.index(counted) if is_older else len(row.papers), new)


def absorb(book: Book, row: Row, gone: Row) -> None:
    """Delete a row whose work has moved. What the teacher wrote there moves with it."""
    ours, theirs = row.edits, gone.edits
    clashes = []
    for kept, moved in [(ours.marks, theirs.marks), (ours.cells, theirs.cells)]:
        clashes += [text for id, text in moved.items() if kept.setdefault(id, text) != text]
    if ours.total is None:
        ours.total, ours.covers = theirs.total, theirs.covers
    elif theirs.total not in (None, ours.total):
        clashes.append(str(theirs.total))
    notes = [ours.note, theirs.note]
    if clashes:
        notes.append(f"In the row of {gone.name}, you had written: {'; '.join(clashes)}.")
    ours.note = " ".join(filter(None, notes))
    row.claims += gone.claims
    book.rows.remove(gone)
