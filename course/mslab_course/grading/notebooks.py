"""Reading a handed-in notebook, whatever saved it. Only its text and its records are kept."""

import functools
import json
from dataclasses import dataclass
from typing import Any

from mslab._base.translation import tr_later
from mslab_course import results, sealing
from mslab_course.grading.job import MB

LARGEST, MOST_CODE, MOST_CELLS = 64 * MB, 1 * MB, 2000
_OTHER_KINDS = {
    b"%PDF": tr_later("It is a PDF, not a notebook."),
    b"PK\x03": tr_later("It is an archive, not a notebook."),
    b"<": tr_later("It is a web page, not a notebook."),
}


class Unreadable(Exception):
    """Its message says in a whole sentence what is wrong with a file, and follows the path."""


@dataclass(frozen=True)
class Cell:
    id: str
    type: str  # "code", "sealed" or "text"
    source: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Notebook:
    cells: tuple[Cell, ...]
    records: dict[str, dict[str, Any]]  # by key; what they claim is never taken on trust
    assignment: str = ""  # the name that `mslab assign` gave it
    language: str = ""  # as its metadata has it

    def keys(self) -> set[str]:
        """The questions and exercises that it speaks of."""
        return set(self.records).union(*(keys_in(cell) for cell in self.cells))


def key(kind: str, name: str) -> str:
    return f"{kind}:{name}"


def read(content: bytes) -> Notebook:
    data = _json(content)
    if isinstance(data, dict) and "worksheets" in data:
        raise Unreadable(
            tr_later("It is in a format from before 2015: open it in Jupyter and save it.")
        )
    if not isinstance(data, dict) or not isinstance(data.get("cells"), list):
        raise Unreadable(tr_later("It is JSON, but not a notebook: it has no list of cells."))
    if len(data["cells"]) > MOST_CELLS:
        raise Unreadable(
            tr_later("It has more than {most_cells} cells.").format(most_cells=MOST_CELLS)
        )
    cells = []
    records: dict[str, dict[str, Any]] = {}
    for raw in data["cells"]:
        cells.append(_cell(raw))
        for output in _part(raw, list, "outputs"):
            record = _part(output, dict, "data", results.MIME_TYPE)
            name = key(_part(record, str, "kind"), _part(record, str, "name"))
            # A copy of a cell may hold an older record of the same question.
            answers = _part(record, list, "answers")
            if record and len(answers) >= len(records.get(name, {}).get("answers", [])):
                if record.get("version") not in results.READABLE:
                    raise Unreadable(
                        tr_later("It holds results of another version of mslab: upgrade mslab.")
                    )
                records[name] = {"status": record.get("status"), "answers": _plain(answers)}
                records[name]["worded"] = _plain(results.worded(record))
    if sum(len(cell.source) for cell in cells if cell.type != "text") > MOST_CODE:
        raise Unreadable(
            tr_later("It holds more than {most_code} MB of code.").format(most_code=MOST_CODE // MB)
        )
    assignment = _part(data, str, "metadata", "mslab", "assignment")
    language = _part(data, str, "metadata", "mslab_language")
    return Notebook(tuple(cells), records, assignment, language)


def unsealed(cell: Cell) -> str:
    """The code under a cell's seal, or nothing if that is broken."""
    return sealing.code_of(cell.source) if cell.type == "sealed" else ""


@functools.lru_cache(maxsize=256)
def keys_in(cell: Cell) -> tuple[str, ...]:
    tasks = sealing.tasks_in(cell.source) if cell.type == "sealed" else []
    return tuple(key(*task) for task in tasks[:100])


def _json(content: bytes) -> Any:
    if not content.strip():
        raise Unreadable(tr_later("It is empty."))
    try:
        return json.loads(content)  # which knows UTF-8, -16 and -32, and their byte-order marks
    except UnicodeDecodeError:
        problem = tr_later("It is not UTF-8 text, as a notebook is.")
    except json.JSONDecodeError as error:
        problem = tr_later("It is damaged or cut short (line {lineno}: {msg}).").format(
            lineno=error.lineno, msg=error.msg
        )
        if b"\n<<<<<<< " in content:
            problem = tr_later("It holds an unresolved merge conflict.")
        elif not error.doc.lstrip().startswith("{"):
            problem = tr_later("It is not a notebook, whatever its name.")
    except (ValueError, RecursionError):
        problem = tr_later(
            "It is not a notebook: its JSON is too deep, or holds too long a number."
        )
    others = (said for start, said in _OTHER_KINDS.items() if content.lstrip().startswith(start))
    raise Unreadable(next(others, problem))


def _cell(raw: Any) -> Cell:
    source = raw.get("source") if isinstance(raw, dict) else None
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        source = "".join(source)
    kind = _part(raw, str, "cell_type").strip().lower()
    if not isinstance(source, str) or kind not in ("code", "markdown", "raw"):
        raise Unreadable(tr_later("It is damaged: one of its cells has no known type or no text."))
    source = source.encode(errors="replace").decode().replace("\r\n", "\n")
    kind = "text" if kind != "code" else "sealed" if sealing.CALL.search(source) else "code"
    tags = tuple(tag for tag in _part(raw, list, "metadata", "tags") if isinstance(tag, str))
    return Cell(_part(raw, str, "id"), kind, source, tags)


def _part(value: Any, kind: type, *path: str) -> Any:
    """`value[path[0]][path[1]]...` if that is of this kind, or else an empty one."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def _plain(answers: list) -> list:
    """Only what a question's widget could have sent: a text, or a list of texts."""

    def is_plain(answer: Any) -> bool:
        texts = answer if isinstance(answer, list) else [answer]
        return all(isinstance(text, str) for text in texts) and len(str(texts)) < 10_000

    return list(filter(is_plain, answers[:1] + answers[1:][-99:]))
