"""Quiz questions that explain every answer.

In a master notebook each question has a cell with the tag `sealed`. `right` and `wrong` map an
answer to its explanation. `name` identifies the question in the learner's results, so keep it
when you reword the question. An `Option` has an id for the same purpose.
"""

import functools
import hashlib
import math
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from mslab._base.translation import sentences, tr, tr_later
from mslab_course import progress, results, running, typed

__all__ = ["Option", "choice", "number", "order", "predict", "shape"]

Shape = tuple[int, ...]
_PLACEHOLDERS = {"number": tr_later("a number"), "shape": tr_later("a shape, such as (2, 3)")}
_MOST_ANSWERS = 100  # kept of one question: the first, the right one, and the latest
_NOT_READY = tr_later(
    "This code needs the cells above it, as the lesson wrote them, and they have not run that way. "
    "Click this cell, choose Run ▸ Run All Above Selected Cell, and lock in your guess again. "
    "If you have changed one of those cells, undo that first."
)
_STILL_COUNTS = tr_later("You have answered this question rightly before, so it still counts.")
_MISSED = tr_later(
    "A prediction has one guess, so this one does not count. You can go on all the same."
)

# The questions that this kernel has asked, so that running a cell again keeps its answers.
_asked: dict[str, "Question"] = {}
_collected: ContextVar[list["Question"] | None] = ContextVar("collected", default=None)


class NotReady(ValueError):
    """A prediction's code does not give here what it gives in the lesson."""

    def __init__(self, output: str) -> None:
        super().__init__(tr("Your guess has not been used yet."))
        self.output = output


class Option(str):
    """A key of `right` or `wrong` that is stored and judged by its `id`, and shown as its `text`.

    So the text can be reworded or translated, and no answer is lost. Plain text is its own id:
    to reword it after it has been answered, give the old words as the id.
    """

    text: str

    def __new__(cls, id: str, text: str) -> "Option":
        option = super().__new__(cls, id)
        option.text = text
        return option


class Options:
    """The options of one question, in the order in which they are shown."""

    def __init__(self, name: str, keys: Iterable[str] = ()) -> None:
        self.name, self.texts = name, {str(key): getattr(key, "text", key) for key in keys}
        self.ids = {text: id for id, text in self.texts.items()}
        if len(self.ids) < len(self.texts):
            raise ValueError(tr("In question {name!r}, two options have the same text.", name=name))

    def picked(self, answer: Any) -> list[str]:
        """The ids in a stored answer. Raises ValueError if it fits none of these options."""
        ids = [self._id(str(each)) for each in answer] if isinstance(answer, list) else []
        if not ids or not self.texts.keys() >= set(ids):
            raise ValueError(tr("Choose an option first."))
        return list(dict.fromkeys(ids))

    def _id(self, stored: str) -> str:
        """Records of version 1 hold the text. A lesson's id is the start of its digest."""
        known = (id for id in (stored, _digest(self.name, stored)[:6]) if id in self.texts)
        return next(known, self.ids.get(stored, stored))

    def stored(self, shown: Any) -> Any:
        """An answer from the page, with ids for its texts. One that was typed stays as it is."""
        return [self.ids.get(str(s), s) for s in shown] if isinstance(shown, list) else shown

    def shown(self, stored: Any) -> Any:
        """The other way round."""
        is_picked = self.texts and isinstance(stored, list)
        return [self.texts[id] for id in self.picked(stored)] if is_picked else stored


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
    options = Options(name, _mixed(name, right | wrong))

    def judge(answer: Any) -> Verdict:
        chosen = options.picked(answer)
        if mistaken := [why for option, why in wrong.items() if option in chosen]:
            return Verdict(False, mistaken, mistaken)
        if set(chosen) != set(right):
            return Verdict(False, [tr("What you chose is true, but so is something you left out.")])
        return Verdict(True, list(right.values()))

    several = len(right) > 1
    text = sentences(question, tr("Choose all that apply.")) if several else question
    Question(name, "choice", text, points, judge, options=options).ask(several=several)


def number(
    name: str,
    question: str,
    *,
    right: dict[float, str],
    wrong: dict[float, str],
    otherwise: str = "",
    tolerance: float = 0,
    points: float = 1,
) -> None:
    """Ask for a number, within `tolerance`. `otherwise` replies to one that is not listed."""

    def judge(text: Any) -> Verdict:
        matches = _matcher("number", text, tolerance)
        return _looked_up(matches, right, _nearest_first(wrong, text), otherwise)

    Question(name, "number", question, points, judge).ask(placeholder=tr(_PLACEHOLDERS["number"]))


def shape(
    name: str,
    question: str,
    *,
    right: dict[Shape, str],
    wrong: dict[Shape, str],
    otherwise: str = "",
    points: float = 1,
) -> None:
    """Ask for a shape. `otherwise` replies to one that is not listed."""

    def judge(text: Any) -> Verdict:
        return _looked_up(_matcher("shape", text), right, wrong, otherwise)

    Question(name, "shape", question, points, judge).ask(placeholder=tr(_PLACEHOLDERS["shape"]))


def order(
    name: str,
    question: str,
    *,
    right: dict[tuple[str, ...], str],
    wrong: dict[tuple[str, ...], str],
    otherwise: str = "",
    points: float = 1,
) -> None:
    """Ask for an order. A key of `right` holds all the items. A key of `wrong` holds two or more,
    and applies when they come in that order, next to each other or not.
    """
    _check_answers(name, right, wrong)
    items = sorted(next(iter(right)))
    if any(sorted(each) != items for each in right) or len(set(items)) < len(items):
        raise ValueError(
            tr("In question {name!r}, every right order needs the same items, once.", name=name)
        )
    for key in wrong:
        if not set(key) <= set(items) or any(_in_order(key, each) for each in right):
            raise ValueError(
                tr(
                    "In question {name!r}, {key} is not a wrong order of its items.",
                    name=name,
                    key=key,
                )
            )
    mixes = (_mixed(f"{name}{attempt}", items) for attempt in range(1000))
    options = Options(name, next(mix for mix in mixes if tuple(mix) not in right))

    def judge(answer: Any) -> Verdict:
        if len(given := options.picked(answer)) != len(items):
            raise ValueError(tr("Put all the items in order."))
        reply = otherwise or tr("Ask of each item what must have happened before it.")
        return _looked_up(lambda key: _in_order(key, given), right, wrong, reply)

    Question(name, "order", question, points, judge, options=options).ask(ordering=True)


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
    """Show `code` and take one guess. Then run the code, and show its outcome.

    The outcome is the value of the last line, or else what is printed, or the name of the error.
    The one key of `right` is the outcome that its explanation is about. If it is a number or a
    shape the guess is typed; if it is text, the keys of `right` and `wrong` are the options,
    and an `Option` has its outcome as its id.
    While the notebook's names make the code give anything else, no guess is taken.
    """
    _check_answers(name, right, wrong)
    if len(right) > 1:
        raise ValueError(
            tr("Question {name!r} predicts one outcome, so `right` needs one key.", name=name)
        )
    ((expected, why),) = right.items()
    forms: dict[type, str] = {str: "choice", Option: "choice", tuple: "shape"}
    form = forms.get(type(expected), "number")
    options = Options(name, _mixed(name, right | wrong) if form == "choice" else [])
    code, names = textwrap.dedent(code).strip(), dict(sys._getframe(1).f_globals)
    is_expected = _matcher(form, str(expected), tolerance)
    standalone = not running.takes_names(code)

    @functools.cache
    def run() -> tuple[Any, str]:
        # A later cell may have rebound a name, or an earlier one may have run only since.
        for each in (names, names | running.present_names()):
            value, shown = running.outcome(code, each)
            if standalone or is_expected(value):
                return value, shown
        raise NotReady(shown)

    def judge(answer: Any, run: Callable[[], tuple[Any, str]] = run) -> Verdict:
        guess = options.picked(answer)[0] if form == "choice" else answer
        is_guess = _matcher(form, guess, tolerance)  # an unreadable guess reveals nothing
        value, shown = run()
        if not is_expected(value):
            surprise = tr(
                "The lesson expected another outcome, so it has no explanation for this one."
            )
            return Verdict(is_guess(value), [surprise], output=shown)
        if is_guess(value):
            return Verdict(True, [why], output=shown)
        listed = _nearest_first(wrong, guess) if form == "number" else wrong
        mistaken = [text for key, text in listed.items() if is_guess(key)][:1]
        return Verdict(False, [*mistaken, why], mistaken, shown)

    opening = tr("Predict, then run.")
    text = f"**{opening}** {question}\n\n```python\n{code}\n```"
    by_key = functools.partial(judge, run=lambda: (expected, str(expected)))
    right_guess = [expected] if form == "choice" else str(expected)
    Question(name, "predict", text, points, judge, by_key, right_guess, standalone, options).ask(
        placeholder=tr(_PLACEHOLDERS.get(form, "")), predicting=True
    )


def _check_answers(name: str, right: dict, wrong: dict) -> None:
    if not right or not wrong or right.keys() & wrong.keys():
        raise ValueError(
            tr("Question {name!r} needs right and wrong answers, and none in both.", name=name)
        )


def _mixed(name: str, options: Iterable[str]) -> list[str]:
    """A fixed order that does not give the right option away."""
    return sorted(options, key=functools.partial(_digest, name))


def _digest(name: str, option: str) -> str:
    return hashlib.sha256(f"{name}{option}".encode(errors="replace")).hexdigest()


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


def _nearest_first(wrong: dict[float, str], text: str) -> dict[float, str]:
    """Several keys may lie within the tolerance. That of 0 explains no answer but 0."""
    readings = typed.numbers(text)
    keys = [key for key in wrong if key != 0 or 0 in readings]
    keys.sort(key=lambda key: min(abs(key - each) for each in readings))
    return {key: wrong[key] for key in keys}


def _looked_up(matches: Callable[[Any], bool], right: dict, wrong: dict, otherwise: str) -> Verdict:
    if reasons := [why for key, why in right.items() if matches(key)]:
        return Verdict(True, reasons[:1])
    mistaken = [why for key, why in wrong.items() if matches(key)][:1]
    otherwise = otherwise or tr("Read the question once more and work it out step by step.")
    return Verdict(False, mistaken or [otherwise], mistaken)


def counting(
    question: "Question", answers: list[Any], judge: Callable[[Any], Verdict] | None = None
) -> list[Verdict]:
    """The verdicts on the answers up to the one that counts, which is the last of them.

    This is the one rule for the notebook, the Contents tab and the grader. A question is right
    once it has been answered rightly, whatever is tried afterwards. A prediction has one guess.
    """
    verdicts: list[Verdict] = []
    for answer in answers:
        with suppress(ValueError):  # an option of another edition
            verdicts.append((judge or question.by_key or question.judge)(answer))
            if verdicts[-1].right or question.form == "predict":
                break
    return verdicts


@contextmanager
def collecting() -> Iterator[list["Question"]]:
    """Meanwhile, questions go into this list and are not shown."""
    asked: list[Question] = []
    before = _collected.set(asked)
    try:
        yield asked
    finally:
        _collected.reset(before)


@dataclass
class Question:
    """What all forms share. `judge` raises ValueError for an answer that it cannot judge."""

    name: str
    form: str
    text: str
    points: float
    judge: Callable[[Any], Verdict]
    by_key: Callable[[Any], Verdict] | None = None  # judges a prediction without running its code
    expected: Any = None  # the guess that a prediction's author takes to be right
    standalone: bool = True  # whether `judge` gives the same in every kernel
    options: Options = field(default_factory=lambda: Options(""))
    answers: list[Any] = field(default_factory=list)  # typed texts, or lists of ids

    def ask(self, **traits: Any) -> None:
        if (collected := _collected.get()) is not None:
            collected.append(self)
            return
        from mslab_widgets.question import LINE, QuestionView, stand_in

        def on_answer(answer: Any) -> None:
            self._recall()  # a copy of this cell may have taken an answer meanwhile
            reply = self._take(answer)
            view.keep(stand_in(view.options, self.standing(self.answers)), above=self._kept())
            view.reply = reply | {"count": view.reply.get("count", 0) + 1}

        self._recall()
        texts = list(self.options.texts.values())
        view = QuestionView(on_answer, options=texts, reply=self.standing(self.answers), **traits)
        view.show(stand_in(view.options, view.reply), line=tr(LINE), above=self._kept())

    def _verdicts(self, answers: list[Any]) -> list[Verdict]:
        """An earlier answer's verdict never depends on what this kernel has run."""
        return counting(self, answers, self.judge if self.standalone else self.by_key)

    def _recall(self) -> None:
        stored = progress.recall("question", self.name).get("answers", [])
        earlier = max(_asked.get(self.name, self).answers, stored, key=len)
        # A new edition may have other options, which old answers no longer fit.
        self.answers = [each for each in earlier if self._verdicts([each])]
        _asked[self.name] = self

    def _take(self, shown: Any) -> dict[str, Any]:
        if self.form == "predict" and self.answers:
            return self.standing(self.answers)
        answer = self.options.stored(shown)
        try:
            verdict = self.judge(answer)
        except ValueError as error:
            advice = [tr(_NOT_READY)] if isinstance(error, NotReady) else []
            return {
                "status": "unread",
                "heading": str(error),
                "explanations": advice,
                "answer": shown,
            }
        self.answers.append(answer)
        if len(self.answers) > _MOST_ANSWERS:
            del self.answers[2 if len(self._verdicts(self.answers)) == 2 else 1]
        return self._reply(answer, verdict, self._verdicts(self.answers)[-1].right)

    def standing(self, answers: list[Any]) -> dict[str, Any]:
        """The reply to that of the answers which counts."""
        fitting = [each for each in answers if self._verdicts([each])]
        verdicts = self._verdicts(fitting)
        return self._reply(fitting[len(verdicts) - 1], verdicts[-1]) if verdicts else {}

    def _reply(self, answer: Any, verdict: Verdict, counts: bool = False) -> dict[str, Any]:
        note = _MISSED if self.form == "predict" else _STILL_COUNTS if counts else ""
        return {
            "status": "right" if verdict.right else "wrong",
            "heading": tr("✓ Right") if verdict.right else tr("✗ Not quite"),
            "explanations": verdict.explanations,
            "output": verdict.output,
            "note": "" if verdict.right else tr(note),
            "answer": self.options.shown(answer),
        }

    def _kept(self) -> dict[str, Any]:
        """The question's output, whose record is stored too."""
        named = [why for each in self._verdicts(self.answers) for why in each.misconceptions]
        output = results.output(
            self.text,
            kind="question",
            name=self.name,
            form=self.form,
            points=self.points,
            status=self.standing(self.answers).get("status", "unattempted"),
            answers=list(self.answers),
            options=self.options.texts,
            misconceptions=list(dict.fromkeys(named)),
        )
        progress.keep(output[results.MIME_TYPE])
        return output
