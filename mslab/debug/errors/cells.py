"""Causes in how a cell was written or set up. The traceback's frames are enough to find them."""

from __future__ import annotations

import ast
import difflib
import inspect
import re
from typing import Any

from mslab._base.facts import StageNote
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


def _header(function: Code) -> Place:
    return function.place._replace(start=0, end=0)


def _methods(cell: Any) -> dict[str, Code]:
    """The methods that the learner wrote for this cell."""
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
        fix = "Rename {old} to __init__: as it is, it never runs."
        return _renamed(methods[near[0]], "__init__", fix)
    return None


def not_set_up(failure: Failure) -> Cause | None:
    frame = failure.inside(Cell.__getattr__)
    cell = frame and frame.variables.get("self")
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
    fix = "Make super().__init__() the first statement of __init__."
    if late:
        return Cause(place, f"{fix} Move it up from line {late[0].node.lineno}.")
    whole = place.text.split("#")[0].rstrip().endswith(":")
    return Cause(place, fix, f"{place.text}\n{indent}super().__init__()" if whole else None)


def no_construct(failure: Failure) -> Cause | None:
    frame = failure.inside(Cell.construct)
    cell = frame and frame.variables.get("self")
    if cell is None:
        return None
    methods = _methods(cell)
    near = [name for name in ("forward", "call") if name in methods]
    near += difflib.get_close_matches("construct", methods, 1)
    if near:
        fix = "Rename {old} to construct: that is the method that a Cell runs."
        return _renamed(methods[near[0]], "construct", fix)
    for method in methods.values():
        for each in method.part(method.node.parent.parent).find(ast.FunctionDef):
            start = method.node.parent.end_lineno
            inner = each.node.parent is method.node
            if each.node.name == "construct" and (inner or 0 < each.node.lineno - start < 4):
                return Cause(_header(each), "Indent construct as far as __init__, no more or less.")
    for method in methods.values():
        place = _header(method.part(method.node.parent))
        return Cause(place, "Add a method to this class: def construct(self, x).")
    return None


def missing_attribute(failure: Failure) -> Cause | None:
    frame = failure.inside(Cell.__getattr__)
    cell = frame and frame.variables.get("self")
    if not frame or not isinstance(cell, Cell) or not failure.learners:  # tensors share that code
        return None
    name, methods = frame.variables["name"], _methods(cell)
    if cause := _init_renamed(methods):
        return cause
    for each in reading.stores(methods["__init__"], name) if "__init__" in methods else ():
        fix = f"Write self.{name}: a plain variable is gone when __init__ ends."
        return Cause(each.place, fix, each.replaced(f"self.{name}"))
    use = reading.code_at(failure.learners[-1].span, ast.Attribute)
    known = [each for each in dir(cell) if not each.startswith("_")]
    if use is None or name in _PYTORCH_NAMES:  # the error itself says what to use instead
        return None
    owner = use.part(use.node.value).text
    if owner == "self" and "__init__" in methods and re.search(r"\d$|^[a-z]+$", name):
        made = [*cell._cells, *cell._params]
        if not difflib.get_close_matches(name.rstrip("0123456789"), made, 1, cutoff=0.8):
            listed = ", ".join(made[:12])
            so_far = f"So far there are: {listed}." if made else "So far there are no layers."
            return Cause(_header(methods["__init__"]), f"Make self.{name} here. {so_far}")
    for near_name in difflib.get_close_matches(name, known, 1):
        fix = f"Did you mean {near_name}? If not, make self.{name} in __init__."
        return Cause(use.place, fix, use.replaced(use.text.removesuffix(name) + near_name))
    return None


def class_for_instance(failure: Failure) -> Cause | None:
    """`self.relu = nn.ReLU`, so that `self.relu(x)` makes a layer instead of running one."""
    for frame in failure.learners[::-1]:
        call = frame.call
        kind = call and reading.value_in(frame.frame, call.node.func)
        if not call or not isinstance(kind, type) or not issubclass(kind, Cell):
            continue
        made = reading.assigned(call.part(call.node.func))
        if made and made.text.endswith(kind.__name__):
            fix = f"{kind.__name__} is the class. Add brackets to make a layer of it."
            return Cause(made.place, fix, made.replaced(f"{made.text}()"))
    return None


def self_left_out(failure: Failure) -> Cause | None:
    frame = failure.frames[-1]
    cell = frame.variables.get("cell") if frame.frame.f_code is forward.__code__ else None
    construct = _methods(cell).get("construct") if cell is not None else None
    if not construct or not isinstance(failure.error, TypeError):
        return None
    place = _header(construct)
    if [each.arg for each in construct.node.args.args[:1]] != ["self"]:
        mended = place.text.replace("construct(", "construct(self, ").replace(", )", ")")
        return Cause(place, "A method's first parameter is self.", mended)
    count = len(frame.variables["args"]) + len(frame.variables["kwargs"])
    return Cause(place, f"The cell is called with {count} input(s). Make the two agree.")


def faulty_bprop(failure: Failure) -> Cause | None:
    """`bprop` has returned by the time that its result is refused."""
    frame = failure.inside(calling._bprop_gradients)
    bprop = frame and _methods(frame.variables.get("cell")).get("bprop")
    if not bprop:
        return None
    returns = [*bprop.find(ast.Return)]
    fix = "Return a tuple with one gradient for each input, each in the shape of its input."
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
    fix = "bprop is given construct's inputs, then its output, then the gradient that arrives."
    return Cause(place, fix, mended if mended != place.text else None)


def init_misspelt(failure: Failure) -> Cause | None:
    """With `_init_`, no layer is made, and the optimizer is the first to notice."""
    call = failure.learners[-1].call if failure.inside(groups.as_list) else None
    for use in call.find(ast.Name | ast.Attribute) if call else ():
        cell = reading.value_in(failure.learners[-1].frame, use.node)
        if isinstance(cell, Cell) and (cause := _init_renamed(_methods(cell))):
            return cause
    return None


def checkpoint_misfit(failure: Failure) -> Cause | None:
    net: Any
    if frame := failure.inside(load_param_into_net):
        net, pairs = frame.variables.get("net"), frame.variables.get("pairs", ())
    elif frame := failure.inside(Cell.load_state_dict):
        net, own = frame.variables.get("self"), frame.variables.get("own", {})
        saved = frame.variables.get("state_dict", {})
        pairs = [(own[path], saved[path]) for path in frame.variables.get("shared", ())]
    else:
        return None
    for ours, theirs in pairs:
        if ours.ndim != theirs.ndim or ours.shape == theirs.shape:
            continue
        axis = next(i for i, size in enumerate(ours.shape) if size != theirs.shape[i])
        path = next(path for path, each in net.parameters_and_names() if each is ours)
        owner, _, role = path.rpartition(".")
        layer, size = net.get_sub_cell(owner), theirs.shape[axis]
        settings = _AXES.get(role, ())[min(axis, 2) :][:1] or _PER_CHANNEL
        if getattr(layer, "_mslab_transposed", False) and role == "weight" and axis < 2:
            settings = (_AXES[role][1 - axis],)
        size *= getattr(layer, "group", 1) if axis == 1 else 1
        for setting in settings:
            if type(layer).__module__.startswith("mslab.") and hasattr(layer, setting):
                fix = "The checkpoint's {path} has shape {shape}, so {setting} must be {new}."
                own = set(layer.get_parameters())
                if any(a.shape != b.shape and a not in own for a, b in pairs):
                    fix += " Other layers differ too, and must follow."
                fix += " To train this layer afresh instead, leave it out of what you load."
                return change_setting(
                    layer, setting, size, fix, True, path=path, shape=theirs.shape
                )
        return (place := place_of(layer)) and Cause(place)
    return None


def pipeline_stage(failure: Failure) -> Cause | None:
    """A stage runs long after it was written down. The error's note says which one failed."""
    note = StageNote.of(failure.error)
    return Cause(Place.of(note.line)) if note and not failure.frames[-1].is_learners else None


FINDERS = (
    not_set_up, no_construct, missing_attribute, class_for_instance, self_left_out, faulty_bprop,
    bprop_parameters, init_misspelt, checkpoint_misfit, pipeline_stage,
)  # fmt: skip
