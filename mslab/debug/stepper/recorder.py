"""Running a network once, forwards and backwards, and keeping everything that happened."""

from __future__ import annotations

import dataclasses
import sys
import weakref
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from mslab import context
from mslab.autograd import Tape, identity
from mslab.debug.source.places import Excerpt
from mslab.debug.stepper.frames import Follower
from mslab.debug.stepper.recording import Event, RecordedTensor, Recording
from mslab.dispatch import Step
from mslab.graph.ir import CellCall
from mslab.graph.trace import Tracer
from mslab.graph.trial import on_trial
from mslab.listeners import Listener, active, listening, only
from mslab.nested import map_leaves, tensors_in
from mslab.nn.cell import Cell
from mslab.ops.gradient import seeds_for
from mslab.tensor import Tensor, wrap

__all__ = ["record"]

MEMORY_LIMIT = 512 * 2**20
_SMALL = 4096  # bytes: tensors up to this size are kept even past the limit


def record(
    cell: Callable[..., Any],
    *inputs: Any,
    loss: Callable[..., Any] | None = None,
    label: Any = None,
    sens: Any = None,
    backward: bool = True,
    memory_limit: int = MEMORY_LIMIT,
) -> Recording:
    """Run `cell(*inputs)` and its backward pass, and give all that happened as plain data.

    Weights, statistics and random streams stay as they were. An exception is not raised: the
    recording ends there, and holds it as `error`.

    Args:
        loss: called as `loss(output, label)`, or as `loss(output)` without a label.
        sens: the gradient that the backward pass starts from. By default it is all ones.
        backward: False records the forward pass alone.
        memory_limit: the bytes of tensors to keep. Of later ones only a summary stays.
    """
    check_callable("cell", cell)
    if loss is not None:
        check_callable("loss", loss)
    elif label is not None:
        raise ValueError("A label needs a loss to compare it with: add loss=nn.CrossEntropyLoss().")
    if not isinstance(memory_limit, int | float) or not memory_limit >= 0:
        raise ValueError(f"memory_limit is a number of bytes, but got {memory_limit!r}.")
    # Handles of their own: `x[0] = 1` must not reach the caller's, and f(x, x) has two gradients.
    inputs, label = map_leaves(lambda tensor: wrap(tensor._data.view()), (inputs, label))
    recorder = _Recorder(memory_limit)
    with on_trial(recorder, quiet=False):
        recorder.run(cell, inputs, loss, label, sens, backward)
    recording = recorder.recording
    if context.settings["mode"] == context.GRAPH_MODE:
        recording.notes.append("Switched from Graph mode to PyNative mode for this one call.")
    if recorder.summarised:
        recording.notes.append(
            f"The memory limit of {memory_limit / 2**20:.4g} MB was reached: of "
            f"{recorder.summarised:,} tensors only a summary is kept. Pass fewer samples, as in "
            "x[:2], or a larger memory_limit."
        )
    return recording


def check_callable(name: str, given: Any) -> None:
    if isinstance(given, type):
        raise TypeError(f"{name} is the class {given.__name__}. Make one: {given.__name__}().")
    if not callable(given):
        raise TypeError(f"{name} must be a Cell or a function, but got {type(given).__name__}.")


def name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


class _Recorder(Tracer):
    """A tracer whose values keep their numbers, and whose nodes and calls become events."""

    def __init__(self, memory_limit: int) -> None:
        super().__init__()
        self.recording, self.tape, self.follower = Recording(), Tape(), Follower(self.kept)
        self.memory_limit, self.summarised = memory_limit, 0
        self.paths: dict[Cell, str] = {}
        self.weights: dict[Tensor, str] = {}
        self.events: dict[Step | CellCall | None, Event] = {}  # of steps, only those on the tape
        self.mirrors: dict[Event, Event] = {}
        self.shares: dict[Event, list[RecordedTensor]] = {}  # what a step passed back to its inputs
        self.current: Event | None = None  # the forward event whose gradient is being computed
        self.keywords: dict[str, Any] = {}  # of the cell that is about to be entered
        self.going_back = False
        self.borrowed: list[RecordedTensor] = []  # still on the memory of the real weights
        self._watched: list[weakref.ref] = []

    def add(self, kind: str, array: np.ndarray, name: str = "") -> RecordedTensor:
        return self.know(array, self.copy_of(array, kind))

    def know(self, array: np.ndarray, value: RecordedTensor) -> RecordedTensor:
        """To stay within the memory limit, hold no array, and forget its id when it dies."""
        values, key = self.values, id(array)
        self._watched.append(weakref.ref(array, lambda _: values.pop(key, None)))
        values[key] = value
        return value

    def has_room(self, array: np.ndarray, spare: float = 0) -> bool:
        """Whether the array can be kept, with `spare` bytes left over. If so, it is counted."""
        keep = array.nbytes <= max(self.memory_limit - self.recording.nbytes - spare, _SMALL)
        self.recording.nbytes += array.nbytes * keep
        self.summarised += not keep
        return keep

    def copy_of(self, array: np.ndarray, kind: str = "result", spare: float = 0) -> RecordedTensor:
        return RecordedTensor(array, self.has_room(array, spare), kind)

    def borrow(self, weight: np.ndarray) -> RecordedTensor:
        """A weight is copied last, when the memory of the backward pass is free again."""
        if known := self.values.get(id(weight)):
            return cast(RecordedTensor, known)
        if not self.has_room(weight):
            return self.know(weight, RecordedTensor(weight, False, "state"))
        self.borrowed.append(RecordedTensor.on(weight, "state"))
        return self.know(weight, self.borrowed[-1])

    def give_back(self) -> None:
        for value in self.borrowed:  # a view comes after what it is a view of
            op = value.made_by
            value.array = op.moving([op.inputs[0].array], 0) if op else np.array(value.array)
        self.borrowed = []

    def kept(self, nest: Any) -> list[Any]:
        return list(self.values_in(nest))

    # The run

    def run(self, cell: Any, inputs: tuple, loss: Any, label: Any, sens: Any, back: bool) -> None:
        recording = self.recording
        recording.label = next(iter(self.kept(label)), None)
        self.kept(inputs)  # first in line for memory
        self.name_parts(cell, "")
        self.name_parts(loss, "loss")
        try:
            with listening(self.tape if back else Listener()):
                output = self.follow(cell, inputs, "")
                if loss is not None:
                    given = (output,) if label is None else (output, label)
                    output = self.follow(loss, given, "loss")
                    recording.loss = next(iter(self.kept(output)), None)
        except Exception as error:
            recording.error, recording.failure = error, self.follower.blame(error)
        recording.forward = [self.tidy(event) for event in recording.forward]
        for event in recording.forward:  # at its start, a call's variables are its arguments
            event.variables = event.children[0].variables if event.children else {}
        if back and not recording.error:
            self.go_back(inputs, tensors_in(output), sens)
        self.follower.running = []
        self.give_back()

    def follow(self, function: Any, args: tuple, path: str) -> Any:
        place = self.heading(function)
        event = Event("function", name_of(function), path, place, inputs=self.kept(args))
        self.recording.forward.append(event)
        with self.follower.following(sys._getframe(), event):
            try:
                output = function(*args)
            finally:
                if isinstance(function, Cell) and len(event.children) == 1:
                    self.recording.forward[-1] = event.children[0]
                    event.children[0].parent = None
        event.outputs = self.kept(output)
        return output

    def heading(self, function: Any) -> Excerpt | None:
        """Where the learner defined this function or `construct`, or else made this cell."""
        code = getattr(getattr(function, "construct", function), "__code__", None)
        if code and self.follower.is_own(code):
            return self.follower.source(code.co_filename).whole_line(code.co_firstlineno)
        return self.made_at(function)

    def made_at(self, cell: Any) -> Excerpt | None:
        for span in getattr(cell, "_mslab_made_by", ())[:1]:
            return self.follower.source(span.file).excerpt(span)
        return None

    def name_parts(self, cell: Any, prefix: str) -> None:
        if not isinstance(cell, Cell) or "_cells" not in vars(cell):
            return
        for path, each in cell.cells_and_names(None, prefix):
            self.paths.setdefault(each, path)
        for path, weight in cell.parameters_and_names(prefix):
            if weight not in self.weights:
                self.weights[weight] = path
                value = self.recording.parameters[path] = self.borrow(weight._data)
                value.name = path
                self.recording.trainable += [path] * weight.requires_grad

    def tidy(self, event: Event) -> Event:
        """Give each call of a framework function its inputs and outputs, or unwrap its one op."""
        event.children = [self.tidy(child) for child in event.children]
        if event.kind != "function" or not event.children:
            return event
        if not event.learners and len(event.children) == 1 and event.parent:
            event.children[0].parent = event.parent
            return event.children[0]
        ops = [each for each in event.walk() if each.kind == "op"]
        made = dict.fromkeys(value for op in ops for value in op.outputs)
        used = dict.fromkeys(value for op in ops for value in op.tensors)
        event.inputs = event.inputs or [value for value in used if value not in made]
        if not event.outputs and not event.failed and not event.learners:
            event.outputs = [value for value in made if value not in used]
        if not event.learners and not event.name[0].isalpha():
            event.name = ", ".join(list(dict.fromkeys(op.name for op in ops))[:3])
        return event

    # Listening

    def calling(self, cell: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        self.keywords = kwargs

    def enter(self, cell: Any, args: tuple) -> None:
        if cell not in self.paths:  # made inside `construct`, or used by a plain function
            name, taken = type(cell).__name__, set(self.paths.values())
            names = (name + f"#{n}" * (n > 1) for n in range(1, len(taken) + 2))
            self.name_parts(cell, next(each for each in names if each not in taken))
        super().enter(cell, args)
        event = Event("cell", type(cell).__name__, self.paths[cell], call=self.call)
        self.events[self.call] = event
        event.inputs = self.kept((args, self.keywords))
        event.parameters = {name: x for name, w in cell._params.items() for x in self.kept(w)}
        if type(cell).extend_repr.__module__.startswith("mslab."):
            event.settings = {"": cell.extend_repr()}
        self.follower.begin(event, sys._getframe(1))
        parent = event.parent
        if parent and parent.cell and not parent.learners:  # a container: show where it was listed
            event.place, event.variables = self.made_at(cell) or event.place, {}

    def leave(self, cell: Any, output: Any) -> None:
        event = self.events[self.call]
        event.outputs = self.kept(output)
        if hasattr(cell, "bprop") and self.tape.steps:  # the tape has one step for the whole cell
            self.events.setdefault(self.tape.steps[-1], event)

    def called(self, cell: Any, args: tuple, output: Any) -> None:
        super().leave(cell, output)  # also after an exception, which the learner's code may catch

    def before(self, step: Step) -> None:
        frame = sys._getframe(1)
        self.follower.computing = True
        if step.op.writes:
            self.give_back()
        if self.going_back and not self.follower.within_learners_code(frame):
            return  # of the backward pass, only the ops in the learner's `bprop` are events
        node = self.node_of(step)  # as yet without outputs, which is how it stays if it fails
        event = Event("op", node.op.name, inputs=[*node.inputs], settings=node.attrs, node=node)
        event.failed, self.events[step] = True, event
        if step.op is not identity:  # autograd's own bookkeeping
            self.follower.add(event, frame)

    def after(self, step: Step) -> None:
        self.follower.computing = False
        event: Any = self.events.get(step)
        if event is None:
            return
        written = [step.inputs[position] for position in step.op.writes]
        event.outputs = self.view_of_weights(event, step) or [
            self.add("result", array) for array in written or step.outputs
        ]
        event.node = dataclasses.replace(event.node, outputs=tuple(event.outputs))
        event.failed = False
        for position, value in zip(step.op.writes, event.outputs, strict=False):
            value.name = event.inputs[position].name
        for value in event.outputs:
            value.made_by = event
        if self.tape not in active.get():  # the step would keep its arrays alive
            del self.events[step]

    def view_of_weights(self, event: Event, step: Step) -> list[RecordedTensor]:
        """A view such as `table.T` needs no memory: it is a view of the numbers that were kept."""
        given = event.tensors[0] if len(event.tensors) == 1 else None
        if step.op.kind != "view" or given is None or given.array is None or not given.is_weight:
            return []
        if not np.may_share_memory(step.outputs[0], step.inputs[0]):
            return []
        self.borrowed.append(RecordedTensor.on(event.moving([given.array], 0)))
        return [self.know(step.outputs[0], self.borrowed[-1])]

    def replacing(self, parameter: Any, array: np.ndarray) -> None:
        self.value_of(array).name = self.value_of(parameter._data).name

    # The backward pass

    def go_back(self, inputs: tuple, outputs: list[Tensor], sens: Any) -> None:
        recording = self.recording
        self.going_back, recording.weighted = True, sens is not None
        with only(()):
            given = seeds_for(outputs, sens)
            given = [
                g.astype(x.dtype).broadcast_to(x.shape) for g, x in zip(given, outputs, strict=True)
            ]
        for output, seed in zip(outputs, given, strict=True):
            if output._data.dtype.kind in "fc":
                (value,) = self.kept(output)
                value.grad = self.gradient_value(seed._data, value)
        sources = [x for x in tensors_in(inputs) if x._data.dtype.kind in "fc"]
        sources += [weight for weight, path in self.weights.items() if path in recording.trainable]
        try:
            with self.follower.following(sys._getframe(), Event("function", "backward")):
                self.tape.gradients(outputs, given, sources)
        except Exception as error:
            recording.error, recording.failure = error, self.follower.blame(error)
        for forward, mirror in self.mirrors.items():
            mirror.inputs = [value.grad for value in forward.outputs if value.grad]
            mirror.outputs = [] if mirror.failed else self.leaving(forward)
        recording.backward = [self.tidy_backward(event) for event in recording.backward]
        if not recording.error:
            self.add_parameters()

    def backward(self, step: Step | None) -> None:
        super().backward(step)
        if not self.going_back or sys._getframe(2) is not self.follower.running[0].frame:
            return  # the learner's code takes a gradient of its own
        self.current = self.events.get(step) if step else None
        if self.current:
            self.follower.restart(self.mirror(self.current))

    def gradient(self, array: np.ndarray, share: np.ndarray, total: np.ndarray) -> None:
        if not self.current or sys._getframe(2) is not self.follower.running[0].frame:
            return
        value: Any = self.value_of(array)
        if value.name:  # a parameter that changed meanwhile is still the same parameter
            value = self.recording.parameters[value.name]
        part = self.gradient_value(share, value)
        self.shares.setdefault(self.current, []).append(part)
        value.grad = part if total is share else self.gradient_value(total, value)

    def gradient_value(self, array: np.ndarray, of: RecordedTensor) -> RecordedTensor:
        # The gradients of a large network's weights must leave room for those of its activations.
        value = self.copy_of(array, spare=self.memory_limit / 8 if of.is_weight else 0)
        value.gradient_of = of
        return value

    def mirror(self, event: Event) -> Event:
        if event not in self.mirrors:
            parent = self.mirror(event.parent) if event.parent else None
            self.mirrors[event] = dataclasses.replace(
                event, mirrors=event, parent=parent, children=[], inputs=[], outputs=[]
            )
            (parent.children if parent else self.recording.backward).append(self.mirrors[event])
        return self.mirrors[event]

    def leaving(self, event: Event) -> list[RecordedTensor]:
        """What the steps inside a forward event gave to its inputs and its own parameters."""
        shares = [share for each in event.walk() for share in self.shares.get(each, ())]
        found = []
        for value in dict.fromkeys([*event.tensors, *event.parameters.values()]):
            parts = [share for share in shares if share.gradient_of is value]
            arrays = [part.array for part in parts if part.array is not None]
            if len(parts) > 1 and len(arrays) == len(parts):
                with np.errstate(all="ignore"):
                    parts = [self.gradient_value(np.sum(arrays, axis=0), value)]
            found += parts
        return found

    def tidy_backward(self, event: Event) -> Event:
        if not event.mirrors:
            return self.tidy(event)
        event.children = [self.tidy_backward(child) for child in event.children]
        return event

    def add_parameters(self) -> None:
        owners = {path: cell for cell, path in self.paths.items()}
        for path in self.recording.trainable:
            value, owner = self.recording.parameters[path], path.rpartition(".")[0]
            place = self.made_at(owners.get(owner))
            used = (op.place for op in self.recording.ops if value in op.tensors)
            if owner not in owners or self.heading(owners[owner]) != place:
                place = next(used, place)  # the learner's own parameter: show where it is used
            event = Event("parameter", path, owner, place, inputs=[value])
            event.outputs = [value.grad] if value.grad else []
            self.recording.backward.append(event)
