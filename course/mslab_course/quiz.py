"""Quiz questions that explain every answer.

In a master notebook each question has a cell with the tag `sealed`. `right` and `wrong` map an
answer to its explanation. `name` identifies the question in the learner's results, so keep it
when you reword the question.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from IPython.display import display

from mslab_course import results, typed

__all__ = ["choice", "number", "shape"]

Verdict = tuple[bool, list[str]]  # whether an answer is right, and the explanations for it
Shape = tuple[int, ...]
_OTHERWISE = "Read the question once more and work it out step by step."

# Kept by question, so that running a cell again does not wipe out its answers.
_answers: dict[tuple[str, str], list[Any]] = {}


def choice(
    name: str, question: str, *, right: dict[str, str], wrong: dict[str, str], points: float = 1
) -> None:
    """Ask for one of the options or, where `right` has several, for all that apply."""
    if not right or not wrong or right.keys() & wrong.keys():
        raise ValueError(f"Question {name!r} needs right and wrong options, and none in both.")
    # A fixed order that does not give the right option away.
    options = sorted(right | wrong, key=lambda o: hashlib.sha256(f"{name}{o}".encode()).digest())

    def judge(chosen: list[str]) -> Verdict:
        if not chosen:
            raise ValueError("Choose an option first.")
        if mistaken := [why for option, why in wrong.items() if option in chosen]:
            return False, mistaken
        if set(chosen) != set(right):
            return False, ["What you chose is true, but so is something that you left out."]
        return True, list(right.values())

    several = len(right) > 1
    text = f"{question} Choose all that apply." if several else question
    Question(name, text, points, judge).ask(options=options, several=several)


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

    def judge(text: str) -> Verdict:
        readings = typed.numbers(text)
        for is_right, answers in ((True, right), (False, wrong)):
            for value, why in answers.items():
                if any(math.isclose(each, value, abs_tol=tolerance) for each in readings):
                    return is_right, [why]
        return False, [otherwise]

    Question(name, question, points, judge).ask(placeholder="a number")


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

    def judge(text: str) -> Verdict:
        answer = typed.shape(text)
        return answer in right, [(wrong | right).get(answer, otherwise)]

    Question(name, question, points, judge).ask(placeholder="a shape, such as (2, 3)")


@dataclass
class Question:
    """What all kinds share. `judge` raises ValueError for an answer that it cannot read."""

    name: str
    text: str
    points: float
    judge: Callable[[Any], Verdict]
    answers: list[Any] = field(init=False)

    def __post_init__(self) -> None:
        self.answers = _answers.setdefault((self.name, self.text), [])

    def ask(self, **traits: Any) -> None:
        from mslab_widgets.question import QuestionView

        # The question is an output of its own, so it shows where widgets do not.
        place = display(self.output(), raw=True, display_id=True)

        def on_answer(answer: Any) -> None:
            view.reply = reply = self.reply(answer) | {"count": view.reply.get("count", 0) + 1}
            if reply["status"] != "unread":
                self.answers.append(answer)
                place.update(self.output(), raw=True)

        reply = self.reply(self.answers[-1]) if self.answers else {}
        view = QuestionView(on_answer, reply=reply, **traits)
        display(view)

    def reply(self, answer: Any) -> dict[str, Any]:
        try:
            is_right, explanations = self.judge(answer)
            status, heading = ("right", "✓ Right") if is_right else ("wrong", "✗ Not quite")
        except ValueError as error:
            status, heading, explanations = "unread", str(error), []
        return {
            "status": status,
            "heading": heading,
            "explanations": explanations,
            "answer": answer,
        }

    def output(self) -> dict[str, Any]:
        status = self.reply(self.answers[-1])["status"] if self.answers else "unattempted"
        return results.output(
            self.text,
            kind="question",
            name=self.name,
            points=self.points,
            status=status,
            answers=list(self.answers),
        )
