"""Causes in how a cell was written or set up. The traceback's frames are enough to find them."""

from __future__ import annotations

import ast
import difflib
import inspect
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mslab._base.facts import StageNote
from mslab._base.translation import sentences, tr
from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.errors.settings import change_setting, place_of
from mslab.debug.source import reading
from mslab.debug.source.places import Place
from mslab.debug.source.reading import Code
from mslab.nn import calling
from mslab.nn.calling import forward
from mslab.nn.cell import _PYTORCH_NAMES, Cell
from mslab.nn.optim import groups
from mslab.train.serialization import load_param_into_net

# For each axis of a layer's parameter, the settings of which one gave it its size.
_AXES = {
    "weight": ("out_channels", "in_channels", "kernel_size"),
    "embedding_table": ("vocab_size", "embedding_size"),
}
_PER_CHANNEL = ("num_features", "num_channels", "out_channels")
_MOST_PARTS = 8


def _header(function: Code) -> Place:
    return function.place._replace(start=0, end=0)


def _methods(cell: Any) -> dict[str, Code]:
    """The methods that the learner wrote for this cell. None has none."""
    found = {
        name: reading.definition(value)
        for kind in type(cell).__mro__[::-1]
        if not kind.__module__.startswith("mslab.")
        for name, value in vars(kind).items()
        if inspect.isfunction(value)
    }
    return {name: code for name, code in found.items() if code}


def _renamed(method: Code, name: str, fix: str) -> Cause:
    place, old = _header(method), method.node.name
    mended = place.text.replace(f"def {old}", f"def {name}")
    return Cause(place, fix.format(old=old), mended)


def _init_renamed(methods: dict[str, Code]) -> Cause | None:
    if "__init__" not in methods and (near := difflib.get_close_matches("__init__", methods, 1)):
        fix = tr("Rename {old} to __init__: as it is, it never runs.")
        return _renamed(methods[near[0]], "__init__", fix)
    return None


def not_set_up(failure: Failure) -> Cause | None:
    cell = failure.inside(Cell.__getattr__).get("self")
    if not isinstance(cell, Cell) or "_cells" in vars(cell):
        return None
    # Of a class and its bases, the one at fault is the innermost whose `__init__` is running.
    running = [each for each in failure.learners if each.variables.get("self") is cell]
    codes = [each.frame.f_code for each in running if each.frame.f_code.co_name == "__init__"]
    init = reading.definition(codes[-1]) if codes else _methods(cell).get("__init__")
    if init is None:
        return None
    late = [each for each in init.find(ast.Call) if reading.called_name(each) == "__init__"]
    place, indent = _header(init), " " * init.node.body[0].col_offset
    fix = tr("Make super().__init__() the first statement of __init__.")
    if late:
        return Cause(
            place, tr("{fix} Move it up from line {lineno}.", fix=fix, lineno=late[0].node.lineno)
        )
    whole = place.text.split("#")[0].rstrip().endswith(":")
    return Cause(place, fix, f"{place.text}\n{indent}super().__init__()" if whole else None)


def no_construct(failure: Failure) -> Cause | None:
    methods = _methods(failure.inside(Cell.construct).get("self"))
    near = [name for name in ("forward", "call") if name in methods]
    near += difflib.get_close_matches("construct", methods, 1)
    if near:
        fix = tr("Rename {old} to construct: that is the method that a Cell runs.")
        return _renamed(methods[near[0]], "construct", fix)
    for method in methods.values():
        for each in method.parent.parent.find(ast.FunctionDef):
            start = method.node.parent.end_lineno
            inner = each.node.parent is method.node
            if each.node.name == "construct" and (inner or 0 < each.node.lineno - start < 4):
                return Cause(
                    _header(each), tr("Indent construct as far as __init__, no more or less.")
                )
    for method in methods.values():
        place = _header(method.parent)
        return Cause(place, tr("Add a method to this class: def construct(self, x)."))
    return None


def missing_attribute(failure: Failure) -> Cause | None:
    lookup = failure.inside(Cell.__getattr__)
    if not isinstance(cell := lookup.get("self"), Cell):  # tensors share that code
        return None
    name, methods = lookup["name"], _methods(cell)
    if cause := _init_renamed(methods):
        return cause
    for each in reading.stores(methods["__init__"], name) if "__init__" in methods else ():
        fix = tr("Write self.{name}: a plain variable is gone when __init__ ends.", name=name)
        return Cause.rewriting(each, f"self.{name}", fix)
    use = reading.code_at(failure.here.span, ast.Attribute)
    known = [each for each in dir(cell) if not each.startswith("_")]
    if use is None or name in _PYTORCH_NAMES:  # the error itself says what to use instead
        return None
    if use.owner.text == "self" and "__init__" in methods and re.search(r"\d$|^[a-z]+$", name):
        made = [*cell._cells, *cell._params]
        if not difflib.get_close_matches(name.rstrip("0123456789"), made, 1, cutoff=0.8):
            listed = ", ".join(made[:12])
            so_far = (
                tr("So far there are: {listed}.", listed=listed)
                if made
                else tr("So far there are no layers.")
            )
            return Cause(
                _header(methods["__init__"]),
                sentences(tr("Make self.{name} here.", name=name), so_far),
            )
    for near_name in difflib.get_close_matches(name, known, 1):
        fix = tr(
            "Did you mean {near_name}? If not, make self.{name} in __init__.",
            near_name=near_name,
            name=name,
        )
        return Cause.rewriting(use, use.text.removesuffix(name) + near_name, fix)
    return None


def class_for_instance(failure: Failure) -> Cause | None:
    """`self.relu = nn.ReLU`, so that `self.relu(x)` makes a layer instead of running one."""
    for frame in failure.learners[::-1]:
        call = frame.call
        kind = call and frame.value(call.callee)
        if not call or not isinstance(kind, type) or not issubclass(kind, Cell):
            continue
        made = reading.assigned(call.callee)
        if made and made.text.endswith(kind.__name__):
            fix = tr("{name} is the class. Add brackets to make a layer of it.", name=kind.__name__)
            return Cause.rewriting(made, f"{made.text}()", fix)
    return None


def self_left_out(failure: Failure) -> Cause | None:
    frame = failure.frames[-1]
    cell = frame.variables.get("cell") if frame.frame.f_code is forward.__code__ else None
    construct = _methods(cell).get("construct")
    if not construct or not isinstance(failure.error, TypeError):
        return None
    place = _header(construct)
    if [each.arg for each in construct.node.args.args[:1]] != ["self"]:
        mended = place.text.replace("construct(", "construct(self, ").replace(", )", ")")
        return Cause(place, tr("A method's first parameter is self."), mended)
    count = len(frame.variables["args"]) + len(frame.variables["kwargs"])
    return Cause(
        place, tr("The number of inputs in the call is {count}. Make the two agree.", count=count)
    )


def faulty_bprop(failure: Failure) -> Cause | None:
    """`bprop` has returned by the time that its result is refused."""
    bprop = _methods(failure.inside(calling._bprop_gradients).get("cell")).get("bprop")
    if not bprop:
        return None
    returns = [*bprop.find(ast.Return)]
    fix = tr("Return a tuple with one gradient for each input, each in the shape of its input.")
    return Cause(returns[-1].place if returns else _header(bprop), fix)


def bprop_parameters(failure: Failure) -> Cause | None:
    frame = failure.frames[-1]
    call = frame.call if frame.frame.f_globals is vars(calling) else None
    if not call or reading.called_name(call) != "bprop":
        return None
    methods = _methods(frame.variables.get("cell"))
    if not {"bprop", "construct"} <= methods.keys():
        return None
    names = ", ".join(["self", *reading.parameters_of(methods["construct"]), "out", "dout"])
    place = _header(methods["bprop"])
    mended = re.sub(r"bprop\(.*?\)", f"bprop({names})", place.text, count=1)
    fix = tr("bprop is given construct's inputs, then its output, then the gradient that arrives.")
    return Cause(place, fix, mended if mended != place.text else None)


def nothing_to_train(failure: Failure) -> Cause | None:
    """The optimizer is the first to notice that all is frozen, or that `_init_` made no layer."""
    for cell in _cells_named(failure) if failure.inside(groups.as_list).get("listed") == [] else ():
        if cause := _init_renamed(_methods(cell)):
            return cause
        lines = {x.name: x._frozen_at for x in cell.get_parameters() if x._frozen_at}
        # Statistics are frozen from the start, by the line that made their layer.
        frozen = [name for name, line in lines.items() if "requires_grad" in line.text]
        if frozen and not cell.trainable_params():
            fix = tr(
                "This froze {frozen}, and no parameter is left to train. Leave out the layers "
                "that should learn, or set requires_grad = True on theirs afterwards.",
                frozen=frozen[-1],
            )
            return Cause(Place.of(lines[frozen[-1]]), fix)
    return None


def _cells_named(failure: Failure) -> Iterator[Cell]:
    """The cells in the running calls, and in the expressions that gave those their arguments."""
    for frame in failure.learners[::-1]:
        parts = [frame.call] if frame.call else []
        for part in islice(parts, _MOST_PARTS):
            for use in part.find(ast.Name | ast.Attribute):
                if isinstance(cell := frame.value(use), Cell):
                    yield cell
                elif made := reading.assigned(use):
                    parts.append(made)


def checkpoint_misfit(failure: Failure) -> Cause | None:
    if loading := failure.inside(load_param_into_net):
        net, pairs = loading["net"], loading.get("pairs", ())
    elif loading := failure.inside(Cell.load_state_dict):
        net, shared = loading["self"], loading.get("shared", ())
        pairs = [(loading["own"][path], loading["state_dict"][path]) for path in shared]
    else:
        return None
    misfits = {a: b.shape for a, b in pairs if a.ndim == b.ndim and a.shape != b.shape}
    for ours, shape in misfits.items():
        axis = next(i for i, size in enumerate(ours.shape) if size != shape[i])
        path = next(path for path, each in net.parameters_and_names() if each is ours)
        owner, _, role = path.rpartition(".")
        layer = net.get_sub_cell(owner)
        if not (setting := _setting_behind(layer, role, axis)):
            return (place := place_of(layer)) and Cause(place)
        fix = tr("The checkpoint's {path} has shape {shape}, so {setting} must be {new}.")
        if misfits.keys() - layer.get_parameters():
            fix = sentences(fix, tr("Other layers differ too, and must follow."))
        fix = sentences(
            fix, tr("To train this layer afresh instead, leave it out of what you load.")
        )
        size = shape[axis] * (getattr(layer, "group", 1) if axis == 1 else 1)
        return change_setting(layer, setting, size, fix, True, path=path, shape=shape)
    return None


def _setting_behind(layer: Any, role: str, axis: int) -> str | None:
    """The setting that gave one axis of a built-in layer's parameter its size."""
    if getattr(layer, "_mslab_transposed", False) and role == "weight" and axis < 2:
        axis = 1 - axis
    settings = _AXES.get(role, ())[min(axis, 2) :][:1] or _PER_CHANNEL
    built_in = type(layer).__module__.startswith("mslab.")
    return next((each for each in settings if built_in and hasattr(layer, each)), None)


def pipeline_stage(failure: Failure) -> Cause | None:
    """A stage runs long after it was written down. The error's note says which one failed."""
    note = StageNote.of(failure.error)
    return Cause(Place.of(note.line)) if note and not failure.frames[-1].is_learners else None


FINDERS = (
    not_set_up, no_construct, missing_attribute, class_for_instance, self_left_out, faulty_bprop,
    bprop_parameters, nothing_to_train, checkpoint_misfit, pipeline_stage,
)  # fmt: skip
