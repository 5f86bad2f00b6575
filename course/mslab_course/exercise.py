"""Exercises that are checked at once.

In a master notebook the check follows the learner's cell, in a cell with the tag `sealed`:

    @exercise.check("double", hints=["Use the * operator."])
    def result(rng):
        x = int(rng.integers(3, 100))
        exercise.expect(f"double({x})", double(x), 2 * x, mistakes={"You squared it.": x * x})
"""

import builtins
import re
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from IPython.core.error import StdinNotImplementedError
from IPython.display import display

from mslab._base.source import Line, is_learners
from mslab._base.translation import sentences, tr, tr_later
from mslab.debug.errors import explain
from mslab_course import comparing, history, progress, results

__all__ = ["Result", "check", "expect", "fail", "trying"]

Test = Callable[[np.random.Generator], str | None]  # may return its own praise

_WITNESSES = 5  # failed rounds in which a misconception must show, where there are that many
_HEADINGS = {
    "right": tr_later("✓ Right."),
    "wrong": tr_later("✗ Not quite."),
    "error": tr_later("✗ Your code raised an error."),
}
# Why nothing was judged: the heading, and what to do. A message holds no such advice, since it
# is also read on a feedback page, where there is no cell to run.
_REASONS = {
    "blank": (
        tr_later("Not attempted yet."),
        tr_later("Put your code in the place of that line. Run that cell, and then this one."),
    ),
    "unfinished": (
        tr_later("Not finished yet."),
        tr_later("Once your code is there, delete that line. Run that cell, and then this one."),
    ),
    "unchanged": (
        tr_later("Not attempted yet."),
        tr_later("Change it, run that cell, and then this one."),
    ),
    "missing": (
        tr_later("Not checked."),
        tr_later(
            "A restart makes the kernel forget everything. Click this cell, choose "
            "**Run ▸ Run All Above Selected Cell**, and then run it again. "
            "If no cell above makes that name, your code has to. No earlier result is lost."
        ),
    ),
    "cell-failed": (
        tr_later("Not checked, because of an error in your cell."),
        tr_later(
            "Mend it, run that cell, and then this one. "
            "If the error is that a name is not defined, first run the cells above it."
        ),
    ),
    "renamed": (
        tr_later("Not checked."),
        tr_later(
            "Keep the name that the exercise gave it. Run the cell that has it, and then this one."
        ),
    ),
    "check-failed": (
        tr_later("The check could not finish."),
        tr_later(
            "Run the cells above, and see that your answer keeps the names and gives the kind of "
            "result that the exercise asks for. If it does, the fault is the check's: go on, and "
            "tell your teacher."
        ),
    ),
}


@dataclass(frozen=True)
class Result:
    """The outcome of a check. `status` is "right", "wrong", "error" or "unattempted".

    Where the learner's code was not judged, `reason` says why.
    """

    status: str
    message: str
    misconception: str | None = None
    reason: str | None = None

    @property
    def passed(self) -> bool:
        return self.status == "right"


class _Mistake(Exception):
    """Carries a message and a misconception out of a check."""


class _Mismatch(_Mistake):
    """A wrong value, with the misconceptions that would all have led to it."""

    def __init__(self, suspects: list[str], difference: str, facts: str) -> None:
        named = suspects[0] if suspects else None
        super().__init__(f"{named or difference}\n\n{facts}", named)
        self.suspects, self.difference, self.facts = suspects, difference, facts


class _Failure(Exception):
    """Carries an error out of `trying`, with what it means if it is not the learner's own."""


def check(
    name: str, *, hints: Sequence[str] = (), praise: str = "", rounds: int = 20, points: float = 1
) -> Callable[[Test], Result]:
    """Run the decorated function `rounds` times with a fresh random generator, and show how it
    went. The function's name then holds the Result. A failure never stops Run All.
    """

    def run(test: Test) -> Result:
        # The learner's copy adds the exercise's cells as handed out, and its solution.
        handout = test.__globals__.get("__handouts__", {}).get(name, {})
        work = history.Work(name, test, handout.get("cells", []), handout.get("solution", ""))
        result = _outdated(work) or _judged(test, rounds, praise, work)
        heading, advice = _REASONS.get(result.reason or "") or (_HEADINGS[result.status], "")
        said = result.message, tr(advice)
        body = "\n\n".join(said) if result.message.endswith("`") else sentences(*said)
        text = f"**{tr(heading)}** {body}".strip()
        if result.reason != "missing":
            text += _folded(() if result.passed else hints, work.solution)
        record = {"kind": "exercise", "name": name, "points": points, **asdict(result)}
        output = results.output(text, **record)
        # An earlier result may live only in the output that this one replaces.
        earlier = result.reason and progress.recall("exercise", name)
        progress.keep(earlier or output[results.MIME_TYPE])
        display(output, raw=True)
        return result

    return run


def fail(misconception: str, facts: str = "") -> NoReturn:
    """End the check, telling the learner what they got wrong. Figures that differ from one
    learner to the next go into `facts`, so that a misconception always has the same words.
    """
    raise _Mistake(f"{misconception}\n\n{facts}".strip(), misconception)


def expect(
    call: str,
    got: Any,
    wanted: Any,
    *,
    mistakes: dict[str, Any] | None = None,
    otherwise: str = "",
    rtol: float = 1e-4,
) -> None:
    """End the check unless `got` is `wanted`, in shape and (within `rtol`) in value.

    `call` is the code that gave `got`, as the learner should read it. `mistakes` maps the
    explanation of each known misconception to the value that it leads to. Any other value
    gets `otherwise`, or else a sentence on how it differs.
    """
    if comparing.same(got, wanted, rtol):
        return
    facts = tr(
        "`{call}` should give {wanted}, but gave {got}.",
        call=call,
        wanted=comparing.shown(wanted),
        got=comparing.shown(got),
    )
    if got is None:
        fail(tr("Nothing came back. A function hands its result back with `return`."), facts)

    def suspects(squeezed: bool) -> list[str]:
        known = (mistakes or {}).items()
        return [why for why, value in known if comparing.same(got, value, rtol, squeezed=squeezed)]

    # `keep_dims=True`, or a list around a result, must not hide a known mistake.
    found = suspects(False) or suspects(not comparing.same(got, wanted, rtol, squeezed=True))
    raise _Mismatch(found, otherwise or comparing.difference(got, wanted, rtol), facts)


@contextmanager
def trying(misconception: str) -> Iterator[None]:
    """For the lines that use what the learner has made. If it does not work there, the learner
    reads `misconception` and the error. Any other error in a check counts as the check's own.
    """
    try:
        yield
    except (_Mistake, _Failure):
        raise
    except Exception as error:
        raise _Failure(misconception, error) from None


def without_temporary_names(text: str) -> str:
    """An error's text without the folders of checks, and the files that stand for cells."""
    text = re.sub(r"\(\d+\.py, (line \d+)\)", r"(\1)", text)
    scratch = r"[\\/]+".join(map(re.escape, re.split(r"[\\/]", tempfile.gettempdir())))
    return re.sub(rf"{scratch}[\\/]+(ipykernel_\d+[\\/]+\d+\.py|[\w-]+)", "…", text)


def _outdated(work: history.Work) -> Result | None:
    if not (found := work.outdated()):
        return None
    name, run = found
    if run.error:
        said = tr(
            "The cell `[{number}]`, which is to make `{name}`, did not run to its end.",
            number=run.number,
            name=name,
        )
        return Result("error", said + _quoted(run.error), reason="cell-failed")
    said = tr(
        "The cell `[{number}]` no longer makes `{name}`, which the check needs.",
        number=run.number,
        name=name,
    )
    return Result("error", said, reason="renamed")


def _judged(test: Test, rounds: int, praise: str, work: history.Work) -> Result:
    if work.cells and all(map(history.made_by, work.cells)):
        # A sealed cell has its own copy of the names. There, `sum = 0` need not hide `sum`.
        for name in (work.names.keys() & vars(builtins).keys()) - work.own:
            if not name.startswith("_"):
                del work.names[name]
    result = _attempt(test, rounds, praise, work=work)
    if result.reason == "blank":
        begun = work.cells and not work.is_unchanged()
        return Result("unattempted", result.message, reason="unfinished") if begun else result
    # Broken code fails its check, but that is no mistake of a learner who has not begun.
    if not result.passed and result.reason != "missing" and work.is_unchanged():
        return Result("unattempted", tr("The code above is as you got it."), reason="unchanged")
    return result


def _attempt(
    test: Test, rounds: int, praise: str, seed: int | None = None, work: history.Work | None = None
) -> Result:
    # Only the grader gives a seed. With the notebook's, a pasted answer would pass.
    rng = np.random.default_rng(seed)
    try:
        for done in range(1, rounds + 1):
            try:
                said = test(rng)
            except _Mismatch as mismatch:
                raise _confirmed(mismatch, test, rng, rounds - done) from None
            praise = said if isinstance(said, str) else praise
    except _Mistake as mistake:
        return Result("wrong", *mistake.args)
    except _Failure as failure:
        return _explained(failure.args[1], test, work, failure.args[0])
    except (Exception, SystemExit) as error:
        return _explained(error, test, work)
    return Result("right", praise)


def _confirmed(first: _Mismatch, test: Test, rng: np.random.Generator, rounds: int) -> _Mismatch:
    """A value can fit a misconception by chance. The true cause fits on other inputs too."""
    suspects, witnesses = first.suspects, 1
    for _ in range(rounds):
        if not suspects or witnesses == _WITNESSES:
            break
        try:
            test(rng)
        except _Mismatch as other:
            suspects, witnesses = [why for why in suspects if why in other.suspects], witnesses + 1
        except (Exception, SystemExit):  # another fault says nothing about this one
            continue
    return _Mismatch(suspects, first.difference, first.facts)


def _explained(
    error: BaseException, test: Test, work: history.Work | None, meaning: str = ""
) -> Result:
    """Whose error this is: the learner's, the check's, or that of a cell which has not run."""
    frames = [each for each in traceback.walk_tb(error.__traceback__) if _is_theirs(each[0], test)]
    frames = [each for each in frames if not work or _owner(each[0]) not in work.helpers]
    text = "".join(traceback.format_exception_only(error))
    if isinstance(error, StdinNotImplementedError):
        return Result("error", tr("Your code calls `input()`, and nobody is there to answer."))
    if type(error) is NameError and (not frames or (work and work.was_not_run(error.name or ""))):
        said = tr("There is no `{name}` yet.", name=error.name)
        return Result("unattempted", said, reason="missing")
    if frames:
        frame, number = frames[-1]
        function = frame.f_code.co_name
        *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
        if isinstance(error, NotImplementedError) and frame is innermost:
            said = tr("`{name}` still comes to `raise NotImplementedError()`.", name=function)
            return Result("unattempted", said, reason="blank")
        line = Line(frame.f_code.co_filename, number).text
        where = tr("In {function}:", function=function) + f"\n    {line}\n"
        return Result("error", _quoted(where + text + _fix(error, test)))
    if _refuses_its_arguments(error, test):
        meaning = tr(
            "Your code does not take the arguments that the exercise gave it. Put them back."
        )
    if name := _uncallable(error, test):
        meaning = tr(
            "`{name}` holds a value, but the exercise asks for something to call.", name=name
        )
    if meaning:
        return Result("wrong", meaning + _quoted(text), meaning)
    said = tr("The error arose in the check and not in your code, which has not been judged.")
    return Result("error", said + _quoted(text), reason="check-failed")


def _is_theirs(frame: FrameType, test: Test) -> bool:
    """Whether a frame runs a cell of the notebook, or a file of the learner's that it imports."""
    module, file = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
    if file == test.__code__.co_filename:
        return False
    installed = module.startswith("mslab") or "-packages" in file or not is_learners(frame.f_code)
    return module == test.__globals__.get("__name__") or not installed


def _owner(frame: FrameType) -> str:
    return frame.f_code.co_qualname.partition(".")[0]


def _refuses_its_arguments(error: BaseException, test: Test) -> bool:
    """Python raises that error in the caller, and names the function: `f() takes …`."""
    called = re.match(r"(\w+)[\w.]*\(\) ", str(error)) if type(error) is TypeError else None
    function = test.__globals__.get(called[1]) if called else None
    code = getattr(function, "__code__", None)
    at_home = getattr(function, "__module__", "") == test.__globals__.get("__name__")
    return at_home and (code is None or code.co_filename != test.__code__.co_filename)


def _uncallable(error: BaseException, test: Test) -> str | None:
    """The name that the check called in vain, as after `f = result` in the place of `def f`."""
    names = test.__globals__
    kinds = {n: type(names[n]).__name__ for n in history.called_by(test.__code__) & names.keys()}
    said = str(error) if type(error) is TypeError else ""
    return next((n for n in kinds if said.endswith(f"{kinds[n]}' object is not callable")), None)


def _fix(error: BaseException, test: Test) -> str:
    """What mslab would advise under this error in a cell, if that is about the learner's line."""
    found = explain(error)
    theirs = found.cause and found.cause.file != test.__code__.co_filename
    return tr("Fix: {fix}", fix=found.fix) if found.fix and theirs else ""


def _quoted(error: str) -> str:
    text = without_temporary_names(error.strip()[:2000]).replace("````", "'''")
    return f"\n\n````text\n{text}\n````"


def _folded(hints: Sequence[str], solution: str) -> str:
    """Each hint is folded inside the one before, and the solution inside the last."""
    parts = [
        (tr("Hint {number} of {total}", number=n, total=len(hints)), hint)
        for n, hint in enumerate(hints, 1)
    ]
    if solution:
        parts.append((tr("Show a solution"), f"````python\n{solution}\n````"))
    opened = [f"\n\n<details><summary>{title}</summary>\n\n{text}" for title, text in parts]
    return "".join(opened) + "\n\n</details>" * len(parts)
