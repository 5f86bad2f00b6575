import pytest

from mslab_course import exercise, quiz


@pytest.fixture
def shown(monkeypatch):
    """What quizzes and checks display, as a list in which updates take effect."""
    outputs = []

    class Place:
        def __init__(self, output, **_):
            self.index = len(outputs)
            outputs.append(output)

        def update(self, output, **_):
            outputs[self.index] = output

    monkeypatch.setattr(quiz, "display", Place)
    monkeypatch.setattr(exercise, "display", Place)
    monkeypatch.setattr(quiz, "_asked", {})
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    return outputs
