"""Questions without a browser, and a learner's folder as the first release left it."""

import zipfile
from pathlib import Path

from mslab_course import quiz
from mslab_course.results import MIME_TYPE
from mslab_widgets.common import view


class Asked:
    """The question that was displayed last."""

    def __init__(self, monkeypatch):
        monkeypatch.setattr(view, "display", self._display)
        monkeypatch.setattr(quiz, "_asked", {})
        monkeypatch.delenv("JPY_SESSION_NAME", raising=False)

    def _display(self, shown, **_):
        if isinstance(shown, view.View):
            self.view = shown

    def answer(self, given):
        self.view._handle_custom_msg({"answer": given}, [])
        return self.view.reply["status"], self.view.reply["explanations"]

    @property
    def outputs(self):
        return [output["data"] for output in self.view.outputs.values()]

    text = property(lambda self: self.outputs[0]["text/markdown"])
    record = property(lambda self: self.outputs[0][MIME_TYPE])
    stand_in = property(lambda self: self.outputs[1]["text/markdown"])


def released_folder(folder):
    """Files that the first release wrote in JupyterLab: the manifest, an untouched final quiz, and
    the first lesson, cut down to its questions and exercises, with its store.

    There, exercise 1 passed and question 2 is right. Question 1 was guessed rightly, but stored as
    wrong after a NameError. So was question 5, after a wrong answer that followed the right one.
    Question 4 was answered rightly after the last save.
    """
    with zipfile.ZipFile(Path(__file__).with_name("course") / "released-folder.zip") as archive:
        archive.extractall(folder)
    return folder
