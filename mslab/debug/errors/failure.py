"""What can be known about a failure: its frames, and the forward pass in which it happened."""

from __future__ import annotations

import ast
import re
import traceback
from dataclasses import dataclass
from functools import cached_property
from types import FrameType, ModuleType, NoneType, TracebackType
from typing import Any, NamedTuple

import numpy as np

from mslab._base import facts
from mslab._base.retelling import retold
from mslab._base.source import Span, is_framework, is_own, span_at
from mslab._base.translation import tr
from mslab.debug.errors.replay import WRAPPERS, Provenance, Replay, is_layer
from mslab.debug.source.places import Place
from mslab.debug.source.reading import Code, code_at, definition, value_in
from mslab.graph.compiled import Compiled
from mslab.nested import tensors_in
from mslab.nn import calling
from mslab.nn.cell import Cell
from mslab.nn.losses.basic import LossBase
from mslab.ops.gradient import Derivative
from mslab.parameter import Parameter
from mslab.tensor import Tensor

# A forward pass begins at the outermost of these calls. Each has `args` and `kwargs`.
_ENTRIES = {
    calling.call.__code__: "cell",
    Derivative.__call__.__code__: "self",
    Compiled.__call__.__code__: "self",
}

_OURS = re.compile(r"(?<![\w.'\"])(dataset\.\w+\.\w+|nn\.\w+|int32|float32|Tensor)\b")
# A stop ends no sentence within quotes or brackets, a number, a dotted name or an ellipsis.
_STOP_OR_QUOTE = re.compile(
    r"""(?<!\w)(['"`]).*?\1|\(.*?\)|(?P<stop>(?<!\.)[.?!](?= )|[\u3002\uff01\uff1f])"""
)


@dataclass
class Cause:
    """The line to change and how. `mended` is that line afterwards, where it can be written out."""

    place: Place
    fix: str = ""  # none: the error's own message says what to do
    mended: str | None = None
    through: tuple[Place, ...] = ()  # the lines that carry the value from there to the failure
    outside: bool = False  # it lies before the network, in its input

    @classmethod
    def rewriting(cls, code: Code, new: str | None, fix: str) -> Cause:
        """The cause is this expression, and `new`, if known, belongs in its place."""
        return cls(code.place, fix, None if new is None else code.replaced(new))


class Frame(NamedTuple):
    frame: FrameType
    span: Span

    @property
    def variables(self) -> dict[str, Any]:
        return self.frame.f_locals

    @property
    def is_learners(self) -> bool:
        return is_own(self.frame.f_code)

    @property
    def call(self) -> Code | None:
        return code_at(self.span)

    @property
    def place(self) -> Place:
        return Place.of(self.span, self.frame.f_code.co_name)

    def value(self, code: Code) -> Any:
        """What a name or a dotted name means here, or None."""
        return value_in(self.frame, code.node)


def frames_of(entry: TracebackType | None) -> list[Frame]:
    frames = []
    while entry:
        frames.append(Frame(entry.tb_frame, span_at(entry.tb_frame.f_code, entry.tb_lasti)))
        entry = entry.tb_next
    return frames


class Failure:
    """An exception under study.

    If replaying the forward pass gives the same error, `frames` go on with those of the replay.
    That makes them the same in both modes: a finished graph has no frames of its own.
    """

    def __init__(self, error: BaseException) -> None:
        self.error, self.frames = error, frames_of(error.__traceback__)
        self.replay: Replay | None = None
        self.start = self._entry(self.frames)
        self.outside = self.frames[: self.start]
        self.function: Any = None
        self.inputs: dict[int | str, Any] = {}
        if self.start is None:
            return
        entry = self.frames[self.start]
        if entry.variables:  # `traceback.clear_frames` may have emptied them
            self.function = entry.variables[_ENTRIES[entry.frame.f_code]]
            self.inputs = dict(enumerate(entry.variables["args"])) | entry.variables["kwargs"]

    @staticmethod
    def _entry(frames: list[Frame]) -> int | None:
        return next((i for i, each in enumerate(frames) if each.frame.f_code in _ENTRIES), None)

    def run_again(self) -> None:
        """Replay, if the failure may be about a tensor."""
        given_array = any(isinstance(each, np.ndarray) for each in self.inputs.values())
        suspicious = given_array or not self.frames[-1].is_learners or self.is_about(NoneType)
        kinds = (ValueError, TypeError, RuntimeError, IndexError, AttributeError)
        if self.function is None or not suspicious or not isinstance(self.error, kinds):
            return
        replay = Replay(self.function, self.inputs)
        if replay.error and _summary(replay.error) == _summary(self.error):
            frames = frames_of(replay.error.__traceback__)
            self.replay, self.frames = replay, self.outside + frames[self._entry(frames) :]

    @property
    def refusal(self) -> Code | None:
        """The `raise` statement, if it is one of mslab's own."""
        last = self.frames[-1]
        return code_at(last.span, ast.Raise) if is_framework(last.frame.f_code) else None

    def python_says(self, words: str) -> bool:
        """Python's own errors often have nothing but their words. Ours are never searched."""
        return words in str(self.error) and self.refusal is None

    def is_about(self, kind: type) -> bool:
        """Whether an object of this class was refused, by mslab or by Python."""
        return facts.refuses(self.error, kind) or self.python_says(kind.__name__)

    @property
    def advice(self) -> str:
        return retold(fact_and_advice(str(self.error))[1])

    @property
    def learners(self) -> list[Frame]:
        return [each for each in self.frames if each.is_learners]

    @property
    def here(self) -> Frame:
        """The innermost of those."""
        return self.learners[-1]

    def running(self, function: Code) -> Frame | None:
        """The innermost call of one of the learner's functions, if it was running."""
        frames = self.learners[::-1]
        return next((each for each in frames if definition(each.frame.f_code) == function), None)

    def inside(self, function: Any) -> dict[str, Any]:
        """The variables of a function's innermost call, if it was running."""
        frames = (each for each in self.frames[::-1] if each.frame.f_code is function.__code__)
        return next((each.variables for each in frames), {})

    @cached_property
    def _layer_call(self) -> dict[str, Any]:
        calls = [each for each in self.frames if each.frame.f_code is calling.call.__code__]
        layers = (c.variables for c in calls if c.variables and is_layer(c.variables["cell"]))
        return next(layers, {})

    @property
    def layer(self) -> Any:
        """The layer or loss of mslab's own that refused its input, or None."""
        return self._layer_call.get("cell")

    @property
    def proven(self) -> Any:
        """The cell that refused a shape, if it has taken others. A loss serves any network."""
        cell = self.layer or self.inside(calling.call).get("cell")
        ours = isinstance(self.error, ValueError) and not isinstance(cell, LossBase)
        return cell if ours and getattr(cell, "_mslab_worked", False) else None

    @cached_property
    def given(self) -> list[Any]:
        """What that layer, or else the op that the learner's code called, was given."""
        if self._layer_call:
            return [*self._layer_call["args"], *self._layer_call["kwargs"].values()]
        last = max((i for i, each in enumerate(self.frames) if each.is_learners), default=-1)
        return [v for each in self.frames[last + 1 : last + 2] for v in each.variables.values()]

    @cached_property
    def operands(self) -> list[Tensor]:
        tensors = [x for x in tensors_in(self.given) if not isinstance(x, Parameter)]
        return list({id(x._data): x for x in tensors}.values())

    @cached_property
    def origins(self) -> list[Provenance]:
        """Where those came from. Without a replay, nothing is known of their past."""
        if self.replay is None:
            return [Provenance(each._data) for each in self.operands]
        return [self.replay.origin(each) or Provenance(each._data) for each in self.operands]

    @cached_property
    def _names(self) -> dict[Cell, str]:
        names: dict[Cell, str] = {}
        running = [f.variables.get("cell") for f in self.frames if f.frame.f_code in _ENTRIES]
        for cell in [each.cell for each in self.replay.calls] if self.replay else running:
            # The wrappers around a network are no part of its layers' names.
            if cell is not None and cell not in names and _is_network(cell):
                for path, each in cell.cells_and_names():
                    names |= {each: path} | _in_plain_lists(each, path)
        return names

    def name(self, cell: Any) -> str:
        """`fc1`, `features.0`, or the class where the cell has no name of its own."""
        path = self._names.get(cell, "")
        if path.isdigit():
            return tr("{kind} at index {index}", kind=cell.cls_name, index=path)
        return path or cell.cls_name

    def spelled(self, text: str, keep: str = "") -> str:
        """Code with our names as the learner's imports need them: `ms.int32`, `vision.HWC2CHW`.

        `keep` is a part of it that the learner wrote.
        """
        parts = text.split(keep) if keep else [text]
        return keep.join(_OURS.sub(lambda name: self._spelled(name[0]), each) for each in parts)

    def _spelled(self, name: str) -> str:
        home, _, last = name.rpartition(".")
        variables = self.here.frame.f_globals
        modules = {
            getattr(value, "__name__", "").replace("mindspore", "mslab"): key
            for key, value in variables.items()
            if isinstance(value, ModuleType) and key[0] != "_"
        }
        if getattr(variables.get(last), "__module__", "").startswith("mslab"):
            return last
        parts = ["mslab", *filter(None, home.split("."))]
        for length in range(len(parts), 0, -1):
            if alias := modules.get(".".join(parts[:length])):
                return ".".join([alias, *parts[length:], last])
        return f"mindspore.{name}"


def fact_and_advice(message: str) -> tuple[str, str]:
    """A message's first sentence, which says what happened, and the rest, in any language."""
    for found in _STOP_OR_QUOTE.finditer(message):
        if found["stop"]:
            return message[: found.end()], message[found.end() :].lstrip()
    return message, ""


def _is_network(cell: Any) -> bool:
    return all(kind.__module__ not in WRAPPERS for kind in type(cell).__mro__)


def _in_plain_lists(owner: Cell, path: str) -> dict[Cell, str]:
    lists = {name: value for name, value in vars(owner).items() if isinstance(value, list)}
    return {
        cell: f"{path}.{name}[{index}]".lstrip(".")
        for name, cells in lists.items()
        for index, cell in enumerate(cells)
        if isinstance(cell, Cell)
    }


def _summary(error: BaseException) -> str:
    return traceback.format_exception_only(error)[0]
