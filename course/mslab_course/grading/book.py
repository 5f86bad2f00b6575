"""The grade book: who has which marks, what the class misunderstood, and the CSV file."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field

from mslab_course.grading.chapters import Chapter, Task
from mslab_course.grading.files import Entry
from mslab_course.grading.job import Mark, Outcome
from mslab_course.grading.students import Student

HEADINGS = ["student", "id", "status", "total", "possible"]


@dataclass
class Paper:
    """One student's notebook of one chapter."""

    chapter: Chapter
    entry: Entry
    outcome: Outcome = field(default_factory=Outcome)
    work: dict[str, str] = field(default_factory=dict)
    failure: str = ""  # why it could not be graded, through no known fault of the student's

    def mark(self, task: Task) -> Mark:
        return self.outcome.marks.get(task.key, Mark("unattempted"))

    def points(self, task: Task) -> float:
        return task.points if self.mark(task).status == "right" else 0


@dataclass
class Row:
    student: Student
    papers: dict[str, Paper] = field(default_factory=dict)  # by the chapter's name
    remarks: list[str] = field(default_factory=list)  # on the files, for the student too
    page: str = ""  # the name of the feedback file

    @property
    def graded(self) -> list[Paper]:
        return [paper for paper in self.papers.values() if not paper.failure]

    @property
    def status(self) -> str:
        if not self.papers:
            return "unreadable" if self.student.entries else "missing"
        if len(self.graded) < len(self.papers):
            return "not graded"
        return "check" if self.concerns else "graded"

    @property
    def concerns(self) -> list[str]:
        found = self.student.concerns + self.remarks
        for paper in self.papers.values():
            found += [paper.failure] if paper.failure else paper.outcome.concerns
        return found

    @property
    def total(self) -> float:
        return sum(paper.points(task) for paper in self.graded for task in paper.chapter.tasks)


@dataclass
class Misconception:
    text: str
    task: Task
    holders: list[Row] = field(default_factory=list)  # all who showed it at some time
    still: int = 0  # how many of them showed it in their final answer


@dataclass
class Book:
    chapters: list[Chapter]
    rows: list[Row]
    remarks: list[str] = field(default_factory=list)  # on limits and containment

    @property
    def possible(self) -> float:
        return sum(chapter.points for chapter in self.chapters)

    def papers(self, chapter: Chapter) -> list[Paper]:
        return [paper for row in self.rows for paper in row.graded if paper.chapter is chapter]

    def tally(self, chapter: Chapter, task: Task) -> Counter[str]:
        return Counter(paper.mark(task).status for paper in self.papers(chapter))

    def misconceptions(self) -> list[Misconception]:
        """The most widely held first."""
        found: dict[tuple[Task, str], Misconception] = {}
        for row in self.rows:
            for paper in row.graded:
                for task in paper.chapter.tasks:
                    mark = paper.mark(task)
                    for text in dict.fromkeys(mark.misconceptions + mark.outgrown):
                        each = found.setdefault((task, text), Misconception(text, task))
                        each.holders.append(row)
                        each.still += text in mark.misconceptions
        return sorted(found.values(), key=lambda each: (-len(each.holders), -each.still, each.text))

    def csv(self, separator: str) -> bytes:
        """With a byte-order mark, without which Excel does not read UTF-8."""
        columns = [(chapter, task) for chapter in self.chapters for task in chapter.tasks]
        table: list[list[str | float]] = [[*HEADINGS, *self._headings(), "files", "notes"]]
        for row in self.rows:
            papers = {paper.chapter.name: paper for paper in row.graded}
            table.append(
                [
                    *(row.student.name, row.student.id, row.status),
                    *("" if row.status == "not graded" else row.total, self.possible),
                    *(papers[c.name].points(t) if c.name in papers else "" for c, t in columns),
                    " | ".join(paper.entry.path for paper in row.papers.values()),
                    " ".join(row.concerns) if row.student.entries else "Nothing was handed in.",
                ]
            )
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator)
        writer.writerows([_cell(value, separator) for value in line] for line in table)
        return text.getvalue().encode("utf-8-sig", errors="replace")

    def _headings(self) -> list[str]:
        headings = []
        for chapter in self.chapters:
            uses = Counter([*HEADINGS, "files", "notes", *(task.name for task in chapter.tasks)])
            prefix = f"{chapter.name}/" if len(self.chapters) > 1 else ""
            headings += [prefix + (t.key if uses[t.name] > 1 else t.name) for t in chapter.tasks]
        return headings


def _cell(value: str | float, separator: str) -> str:
    if not isinstance(value, str):  # where Excel's separator is `;`, its decimal mark is `,`
        return f"{value:g}".replace(".", "," if separator == ";" else ".")
    # No formula may begin, not even after a separator that another locale would cut at.
    return re.sub(r"""(^|[,;])(?=[\s"]*[=+\-@])""", r"\1'", " ".join(value.split()))[:5000]
