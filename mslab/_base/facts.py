"""What an error knows beside its words, which are for people and may be in any language."""

from __future__ import annotations

from mslab._base.source import Line


def wrong_type(message: str, *got: object) -> TypeError:
    """A TypeError that knows which classes or dtypes it refuses."""
    error = TypeError(message)
    # By name, so that the error can be pickled whatever the class.
    vars(error)["_mslab_got"] = [getattr(each, "__name__", str(each)) for each in got]
    return error


def refuses(error: BaseException, kind: object) -> bool:
    """Whether `wrong_type` made this error for that class or dtype."""
    return getattr(kind, "__name__", str(kind)) in getattr(error, "_mslab_got", ())


class LateNote(str):
    """An error's note on a `line` that no traceback shows, since it ran long before."""

    line: Line

    @classmethod
    def add(cls, error: BaseException, line: Line, text: str) -> None:
        """The first one stays: it is the nearest to the failure."""
        if cls.of(error) is None:
            note = cls(text)
            note.line = line
            error.add_note(note)

    @classmethod
    def of(cls, error: BaseException) -> LateNote | None:
        return next((x for x in getattr(error, "__notes__", ()) if isinstance(x, cls)), None)


class GraphNote(LateNote):
    """The line from which the failing node of a graph was traced."""


class StageNote(LateNote):
    """The line that made the failing stage of a pipeline."""
