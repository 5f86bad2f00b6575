"""Exercises that are checked at once.

In a master notebook the check follows the learner's cell, in a cell with the tag `sealed`:

    @exercise.check("double", hints=["Use the * operator."])
    def result(rng):
        x = int(rng.integers(3, 100))
        exercise.expect(f"double({x})", double(x), 2 * x, mistakes={"You squared it.": x * x})
"""

import ast
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import numpy as np
from IPython.core.error import StdinNotImplementedError
from IPython.display import display

from mslab_course import progress, results

__all__ = ["Result", "check", "expect", "fail"]

Test = Callable[[np.random.Generator], str | None]  # may return its own praise

_HEADINGS = {
    "right": "✓ Right.",
    "wrong": "✗ Not quite.",
    "error": "✗ Your code raised an error.",
    "unattempted": "Not attempted yet.",
}
_NUMBERS = ("builtins", "fractions", "decimal")  # the modules whose comparisons are trusted
_UNCHANGED = "The code above is as you got it. Change it, run that cell, and then this one."


@dataclass(frozen=True)
class Result:
    """The outcome of a check. `status` is "right", "wrong", "error" or "unattempted"."""

    status: str
    message: str
    misconception: str | None = None

    @property
    def passed(self) -> bool:
        return self.status == "right"


class _Mistake(Exception):
    """Carries a message and a misconception out of a check."""


def check(
    name: str, *, hints: Sequence[str] = (), praise: str = "", rounds: int = 20, points: float = 1
) -> Callable[[Test], Result]:
    """Run the decorated function `rounds` times with a fresh random generator, and show how it
    went. The function's name then holds the Result. A failure never stops Run All.
    """

    def run(test: Test) -> Result:
        result = _attempt(test, rounds, praise)
        # The learner's copy adds the exercise's cells as handed out, and its solution.
        handout = test.__globals__.get("__handouts__", {}).get(name, {})
        history = test.__globals__.get("In", [])
        if result.status in ("wrong", "error") and _untouched(handout.get("cells"), history):
            result = Result("unattempted", _UNCHANGED)
        text = f"**{_HEADINGS[result.status]}** {result.message}"
        text += _folded(() if result.passed else hints, handout.get("solution", ""))
        record = {"kind": "exercise", "name": name, "points": points, **asdict(result)}
        output = results.output(text, **record)
        progress.keep(output[results.MIME_TYPE])
        display(output, raw=True)
        return result

    return run


def fail(misconception: str, facts: str = "") -> NoReturn:
    """End the check, telling the learner what they got wrong. Figures that differ from one
    learner to the next go into `facts`, so that a misconception always has the same words.
    """
    raise _Mistake(f"{misconception}\n\n{facts}".strip(), misconception)


def expect(
    call: str, got: Any, wanted: Any, *, mistakes: dict[str, Any] | None = None, rtol: float = 1e-4
) -> None:
    """End the check unless `got` is `wanted`, in shape and (within `rtol`) in value.

    `call` is the code that gave `got`, as the learner should read it. `mistakes` maps the
    explanation of each known misconception to the value that it leads to.
    """
    if _same(got, wanted, rtol):
        return
    if got is None:
        fail(f"`{call}` gave `None`. A function hands its result back with `return`.")
    named = next((why for why, value in (mistakes or {}).items() if _same(got, value, rtol)), None)
    facts = f"`{call}` should give {_shown(wanted)}, but gave {_shown(got)}."
    raise _Mistake(f"{named}\n\n{facts}" if named else facts, named)


def _attempt(test: Test, rounds: int, praise: str, seed: int | None = None) -> Result:
    # Only the grader gives a seed. With the notebook's, a pasted answer would pass.
    rng = np.random.default_rng(seed)
    try:
        for _ in range(rounds):
            said = test(rng)
            praise = said if isinstance(said, str) else praise
    except _Mistake as mistake:
        return Result("wrong", *mistake.args)
    except StdinNotImplementedError:  # a kind of the next one
        return Result("error", "Your code calls `input()`, and nobody is there to answer.")
    except NotImplementedError:
        return Result(
            "unattempted",
            "Put your code in the place of `raise NotImplementedError()` above. "
            "Run that cell, and then this one.",
        )
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if isinstance(error, NameError) and last.filename == test.__code__.co_filename:
            return Result("unattempted", f"There is no `{error.name}` yet. Run the cells above.")
        return Result("error", f"\n\n````text\n{_their_traceback(error, test)}````")
    return Result("right", praise)


def _untouched(cells: list[str] | None, history: list[str]) -> bool:
    """Whether the exercise's cells last ran as they were handed out, comments aside.

    Broken code fails its check, but that is no mistake of a learner who has not begun.
    """
    ran = [_parsed(source) for source in reversed(history)]

    def last_ran_unchanged(cell: ast.Module) -> bool:
        defined, assigned = _names(cell)
        for other in ran:
            if (defined or assigned) & set().union(*_names(other)):
                return ast.dump(other) == ast.dump(cell)
        return False

    return bool(cells) and all(last_ran_unchanged(_parsed(cell)) for cell in cells or [])


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.parse("")


def _names(cell: ast.Module) -> tuple[set[str], set[str]]:
    """The functions and classes that a cell defines, and the variables that it sets."""
    definitions = [node for node in cell.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    rest = [
        node
        for statement in cell.body
        for node in ast.walk(statement)
        if statement not in definitions
    ]
    variables = {n.id for n in rest if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return {node.name for node in definitions}, variables


def _their_traceback(error: BaseException, test: Callable) -> str:
    """The learner's own line, without the frames of the check or the framework, and the error."""
    theirs = traceback.StackSummary.extract(
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == test.__globals__.get("__name__")
        and frame.f_code.co_filename != test.__code__.co_filename
    )
    where = f"In {theirs[-1].name}:\n    {theirs[-1].line}\n" if theirs else ""
    return where + "".join(traceback.format_exception_only(error))


def _plain(value: Any) -> Any:
    return value.asnumpy() if hasattr(value, "asnumpy") else value


def _same(got: Any, wanted: Any, rtol: float) -> bool:
    try:
        got, wanted = np.asarray(_plain(got)), np.asarray(_plain(wanted))
        if got.shape != wanted.shape:
            return False
        if got.dtype.kind == "O" and wanted.dtype.kind != "O":
            got = np.array(got.tolist())
            if not all(type(each).__module__ in _NUMBERS for each in got.ravel().tolist()):
                return False  # an object may claim to equal anything
        if wanted.dtype.kind == "f":
            return np.allclose(got, wanted, rtol=rtol, atol=rtol / 100, equal_nan=True)
        return np.array_equal(got, wanted)
    except (TypeError, ValueError):  # not numbers at all
        return False


def _shown(value: Any) -> str:
    value = _plain(value)
    text = " ".join((repr(value) if isinstance(value, str) else str(value)).split())
    text = text if len(text) <= 120 else f"{text[:120]}…"
    shape = f" (shape {value.shape})" if getattr(value, "ndim", 0) else ""
    return f"`{text.replace('`', '')}`{shape}"


def _folded(hints: Sequence[str], solution: str) -> str:
    """Each hint is folded inside the one before, and the solution inside the last."""
    parts = [(f"Hint {n} of {len(hints)}", hint) for n, hint in enumerate(hints, 1)]
    if solution:
        parts.append(("Show a solution", f"````python\n{solution}\n````"))
    opened = [f"\n\n<details><summary>{title}</summary>\n\n{text}" for title, text in parts]
    return "".join(opened) + "\n\n</details>" * len(parts)
