"""The checks of the learner's copy, against blank, right and plausibly wrong solutions."""

import nbformat
import numpy as np
import pytest

import mslab as ms
from mslab_course.masters import lessons
from mslab_course.results import MIME_TYPE

BLANK = "raise NotImplementedError()"
CELLS = {
    c.id: c.source for c in nbformat.reads(lessons()["00-first-network.ipynb"].decode(), 4).cells
}
FLAT = "self.flatten(x)"
ATTEMPTS = {
    "accuracy": [
        (BLANK, "unattempted", "in the place of"),
        (
            "return sum(np.argmax(s) == y for s, y in zip(scores, labels)) / len(labels)",
            "right",
            "",
        ),
        ("return ms.Tensor(scores.argmax(-1) == labels).astype(ms.float32).mean()", "right", ""),
        ("return 0.7", "wrong", "should give"),
        ("return 'most'", "wrong", "gave `'most'`"),
        ("np.mean(scores.argmax(1) == labels)", "wrong", "with `return`"),
        ("return np.sum(scores.argmax(1) == labels)", "wrong", "counted"),
        ("return 100 * np.mean(scores.argmax(1) == labels)", "wrong", "percentage"),
        ("return np.mean(scores.argmax(0) == labels)", "wrong", "down the columns"),
        ("return np.mean(scores.argmax() == labels)", "wrong", "Without an axis"),
        ("return np.mean(scores.max(1) == labels)", "wrong", "highest score itself"),
        ("return np.sum(scores.argmax(1) == labels) / 10", "wrong", "ten digits"),
        ("return scores.argmax(1) == labels", "wrong", "shape (10,)"),
        ("return score.argmax(1)", "error", "name 'score' is not defined"),
    ],
    "small-net": [
        (BLANK, "unattempted", "in the place of"),
        ("return self.output(ms.ops.relu(self.hidden(x.reshape(-1, 1024))))", "right", ""),
        (f"return self.output(self.hidden({FLAT}))", "wrong", "act as one"),
        (f"return self.relu(self.output(self.relu(self.hidden({FLAT}))))", "wrong", "negative"),
        (f"return self.relu(self.hidden({FLAT}))", "wrong", "stopped at the hidden"),
        ("return self.output(self.relu(self.hidden(x)))", "error", "In construct"),
    ],
}


@pytest.mark.parametrize(
    ("name", "code", "status", "words"),
    [(name, *attempt) for name, attempts in ATTEMPTS.items() for attempt in attempts],
)
def test_attempt(shown, name, code, status, words):
    names = {"np": np, "ms": ms, "nn": ms.nn}
    exec(compile(CELLS[f"{name}-solution"].replace(BLANK, code), "<learner>", "exec"), names)
    exec(CELLS[f"{name}-check"], names)
    (output,) = shown
    assert output[MIME_TYPE]["status"] == status
    assert words in output["text/markdown"]
    assert ("Hint 1" in output["text/markdown"]) == (status != "right")


def test_a_check_run_too_early_says_what_is_missing(shown):
    exec(CELLS["accuracy-check"], {"np": np})
    assert "There is no `accuracy` yet" in shown[0]["text/markdown"]
