"""Quiz questions that explain every answer.

In a master notebook each question has a cell with the tag `sealed`. `right` and `wrong` map an
answer to its explanation. `name` identifies the question in the learner's results, so keep it
when you reword the question.
"""

import functools
import hashlib
import math
import sys
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from IPython.display import display

from mslab_course import progress, results, running, typed

__all__ = ["choice", "number", "order", "predict", "shape"]

Shape = tuple[int, ...]
_OTHERWISE = "Read the question once more and work it out step by step."
_PLACEHOLDERS = {"number": "a number", "shape": "a shape, such as (2, 3)"}
_MOST_ANSWERS = 100  # kept of one question: the first, and the latest

# The questions that this kernel has asked, so that running a cell again keeps its answers.
_asked: dict[str, "Question"] = {}


@dataclass
class Verdict:
    right: bool
    explanations: list[str]
    misconceptions: list[str] = field(default_factory=list)
    output: str | None = None  # what the code of a prediction gave


def choice(
    name: str, question: str, *, right: dict[str, str], wrong: dict[str, str], points: float = 1
) -> None:
    """Ask for one of the options or, where `right` has several, for all that apply."""
    _check_answers(name, right, wrong)
    options = _mixed(name, right | wrong)

    def judge(answer: Any) -> Verdict:
        chosen = _picked(answer, options)
        if mistaken := [why for option, why in wrong.items() if option in chosen]:
            return Verdict(False, mistaken, mistaken)
        if set(chosen) != set(right):
            return Verdict(False, ["What you chose is true, but so is something you left out."])
        return Verdict(True, list(right.values()))

    several = len(right) > 1
    text = f"{question} Choose all that apply." if several else question
    Question(name, "choice", text, points, judge).ask(options=options, several=several)


def number(
    name: str,
    question: str,
    *,
    right: dict[float, str],
    wrong: dict[float, str],
    otherwise: str = _OTHERWISE,
    tolerance: float = 0,
    points: float = 1,
) -> None:
    """Ask for a number, within `tolerance`. `otherwise` replies to one that is not listed."""

    def judge(text: Any) -> Verdict:
        return _looked_up(_matcher("number", text, tolerance), right, wrong, otherwise)

    Question(name, "number", question, points, judge).ask(placeholder=_PLACEHOLDERS["number"])


def shape(
    name: str,
    question: str,
    *,
    right: dict[Shape, str],
    wrong: dict[Shape, str],
    otherwise: str = _OTHERWISE,
    points: float = 1,
) -> None:
    """Ask for a shape. `otherwise` replies to one that is not listed."""

    def judge(text: Any) -> Verdict:
        return _looked_up(_matcher("shape", text), right, wrong, otherwise)

    Question(name, "shape", question, points, judge).ask(placeholder=_PLACEHOLDERS["shape"])


def order(
    name: str,
    question: str,
    *,
    right: dict[tuple[str, ...], str],
    wrong: dict[tuple[str, ...], str],
    otherwise: str = "Ask of each item what must have happened before it.",
    points: float = 1,
) -> None:
    """Ask for an order. A key of `right` holds all the items. A key of `wrong` holds two or more,
    and applies when they come in that order, next to each other or not.
    """
    _check_answers(name, right, wrong)
    items = sorted(next(iter(right)))
    if any(sorted(each) != items for each in right) or len(set(items)) < len(items):
        raise ValueError(f"In question {name!r}, every right order needs the same items, once.")
    for key in wrong:
        if not set(key) <= set(items) or any(_in_order(key, each) for each in right):
            raise ValueError(f"In question {name!r}, {key} is not a wrong order of its items.")
    mixes = (_mixed(f"{name}{attempt}", items) for attempt in range(1000))
    options = next(mix for mix in mixes if tuple(mix) not in right)

    def judge(answer: Any) -> Verdict:
        if len(given := _picked(answer, items)) != len(items):
            raise ValueError("Put all the items in order.")
        return _looked_up(lambda key: _in_order(key, given), right, wrong, otherwise)

    Question(name, "order", question, points, judge).ask(options=options, ordering=True)


def predict(
    name: str,
    question: str,
    *,
    code: str,
    right: dict[Any, str],
    wrong: dict[Any, str],
    tolerance: float = 0,
    points: float = 1,
) -> None:
    """Show `code` and take one guess. Then run the code, whose outcome decides.

    The outcome is the value of the last line, or else what is printed, or the name of the error.
    The one key of `right` is the outcome that its explanation is about. If it is a number or a
    shape the guess is typed; if it is text, the keys of `right` and `wrong` are the options.
    """
    _check_answers(name, right, wrong)
    if len(right) > 1:
        raise ValueError(f"Question {name!r} predicts one outcome, so `right` needs one key.")
    ((expected, why),) = right.items()
    forms: dict[type, str] = {str: "choice", tuple: "shape"}
    form = forms.get(type(expected), "number")
    options = _mixed(name, right | wrong) if form == "choice" else []
    code, names = textwrap.dedent(code).strip(), dict(sys._getframe(1).f_globals)
    run = functools.cache(lambda: running.outcome(code, names))

    def judge(answer: Any, run: Callable[[], tuple[Any, str]] = run) -> Verdict:
        guess = _picked(answer, options)[0] if options else answer
        is_guess = _matcher(form, guess, tolerance)  # an unreadable guess reveals nothing
        value, shown = run()
        if not _matcher(form, str(expected), tolerance)(value):
            surprise = "The lesson expected another outcome. Have you changed something above?"
            return Verdict(is_guess(value), [surprise], output=shown)
        if is_guess(value):
            return Verdict(True, [why], output=shown)
        mistaken = [text for key, text in wrong.items() if is_guess(key)][:1]
        return Verdict(False, [*mistaken, why], mistaken, shown)

    text = f"**Predict, then run.** {question}\n\n```python\n{code}\n```"
    by_key = functools.partial(judge, run=lambda: (expected, ""))
    right_guess = [expected] if options else str(expected)
    Question(name, "predict", text, points, judge, by_key, right_guess).ask(
        options=options, placeholder=_PLACEHOLDERS.get(form, ""), predicting=True
    )


def _check_answers(name: str, right: dict, wrong: dict) -> None:
    if not right or not wrong or right.keys() & wrong.keys():
        raise ValueError(f"Question {name!r} needs right and wrong answers, and none in both.")


def _mixed(name: str, options: Iterable[str]) -> list[str]:
    """A fixed order that does not give the right option away."""
    return sorted(options, key=lambda o: hashlib.sha256(f"{name}{o}".encode()).digest())


def _picked(answer: Any, options: list[str]) -> list[str]:
    if not (isinstance(answer, list) and answer and all(each in options for each in answer)):
        raise ValueError("Choose an option first.")
    return list(dict.fromkeys(answer))


def _in_order(some: Iterable[str], everything: Iterable[str]) -> bool:
    rest = iter(everything)
    return all(item in rest for item in some)


def _matcher(form: str, text: Any, tolerance: float = 0) -> Callable[[Any], bool]:
    """A test of whether a value is what `text` says. Raises ValueError if that is unreadable."""
    if form == "choice":
        return lambda value: str(value).split() == text.split()
    text = text if isinstance(text, str) else ""
    if form == "shape":
        sizes = typed.shape(text)
        return lambda value: str(value) in (str(sizes), str(list(sizes)))
    readings = typed.numbers(text)

    def is_close(value: Any) -> bool:
        try:  # float32 keeps about seven digits
            slack = 0 if isinstance(value, int) else 1e-6
            return any(
                math.isclose(each, float(value), rel_tol=slack, abs_tol=tolerance)
                for each in readings
            )
        except (TypeError, ValueError):
            return False

    return is_close


def _looked_up(matches: Callable[[Any], bool], right: dict, wrong: dict, otherwise: str) -> Verdict:
    if reasons := [why for key, why in right.items() if matches(key)]:
        return Verdict(True, reasons[:1])
    mistaken = [why for key, why in wrong.items() if matches(key)][:1]
    return Verdict(False, mistaken or [otherwise], mistaken)


@dataclass
class Question:
    """What all forms share. `judge` raises ValueError for an answer that it cannot read."""

    name: str
    form: str
    text: str
    points: float
    judge: Callable[[Any], Verdict]
    by_key: Callable[[Any], Verdict] | None = None  # judges a prediction without running its code
    expected: Any = None  # the guess that a prediction's author takes to be right
    answers: list[Any] = field(default_factory=list)

    def ask(self, **traits: Any) -> None:
        from mslab_widgets.question import QuestionView

        earlier = progress.recall("question", self.name).get("answers")
        if earlier is None and self.name in _asked:
            earlier = _asked[self.name].answers
        # A new edition may have other options, which old answers no longer fit.
        self.answers = [each for each in earlier or [] if self.reply(each)["status"] != "unread"]
        _asked[self.name] = self

        # The question is an output of its own, so it shows where widgets do not.
        place = display(self.output(), raw=True, display_id=True)

        def on_answer(answer: Any) -> None:
            committed = self.form == "predict" and self.answers
            reply = self.reply(self.answers[0] if committed else answer)
            if reply["status"] != "unread" and not committed:
                self.answers.append(answer)
                del self.answers[1 : 1 - _MOST_ANSWERS]
                output = self.output()
                progress.keep(output[results.MIME_TYPE])
                place.update(output, raw=True)
            view.reply = reply | {"count": view.reply.get("count", 0) + 1}

        reply = self.reply(self.answers[-1]) if self.answers else {}
        view = QuestionView(on_answer, reply=reply, **traits)
        display(view)

    def reply(self, answer: Any) -> dict[str, Any]:
        try:
            verdict = self.judge(answer)
        except ValueError as error:
            return {"status": "unread", "heading": str(error), "explanations": [], "answer": answer}
        return {
            "status": "right" if verdict.right else "wrong",
            "heading": "✓ Right" if verdict.right else "✗ Not quite",
            "explanations": verdict.explanations,
            "output": verdict.output,
            "answer": answer,
        }

    def output(self) -> dict[str, Any]:
        named = [why for answer in self.answers for why in self.judge(answer).misconceptions]
        return results.output(
            self.text,
            kind="question",
            name=self.name,
            form=self.form,
            points=self.points,
            status=self.reply(self.answers[-1])["status"] if self.answers else "unattempted",
            answers=list(self.answers),
            misconceptions=list(dict.fromkeys(named)),
        )
