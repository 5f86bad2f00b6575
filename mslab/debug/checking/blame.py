"""Inside a layer whose output is wrong: the line, or the parameter, that is likely at fault."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab._base.translation import sentences, tr, tr_later
from mslab.debug.checking.difference import Difference
from mslab.debug.source import reading
from mslab.debug.source.places import Place
from mslab.debug.stepper.recording import Event, RecordedTensor
from mslab.tensor import Tensor

_START_AS_ZEROS = ("bias", "beta", "mean")
_SYMPTOMS: dict[str, Callable[[RecordedTensor], bool]] = {
    "all zeros": lambda x: x.summary.zeros == 1,
    "NaN": lambda x: not x.finite,
    "infinity": lambda x: not x.finite,
}
_HOLDS_ZEROS = tr_later("A parameter was never initialised: {path} holds all zeros.")
_HOLDS_STRAYS = tr_later("A parameter was never initialised: {path} holds stray numbers.")
_OUTCOMES = {  # by the kind of the difference
    "all zeros": tr_later("That makes the output all zeros."),
    "NaN": tr_later("That makes the output NaN."),
    "infinity": tr_later("That makes the output infinite."),
    "constant": tr_later("That makes the output constant."),
}


def place_of(event: Event) -> Place | None:
    return Place.of(event.place.line) if event.place else None


def line_within(call: Event, kind: str) -> Place | None:
    """Where the symptom first shows, or the output is made. For a built-in layer, its settings."""
    ops = {each for each in call.walk() if each.kind == "op"}
    op = call.outputs[0].made_by if call.outputs else None
    if not call.learners or op is None or op not in ops:
        made = getattr(call.cell, "_mslab_made_at", None)
        return Place.of(made) if made else place_of(call)
    shows = _SYMPTOMS.get(kind, lambda value: False)
    while earlier := [x.made_by for x in op.tensors if x.made_by and x.made_by in ops and shows(x)]:
        op = earlier[0]
    return next(filter(None, map(place_of, [op, *op.ancestors()[::-1]])), None)


def never_initialised(path: str, ours: Tensor, theirs: Tensor | None) -> bool:
    """Whether a tensor looks like memory to which nobody gave its starting values."""
    a, b = ours._data, None if theirs is None else theirs._data
    if a.dtype.kind != "f" or not a.size or (b is not None and np.array_equal(a, b, True)):
        return False
    sizes = np.abs(a.astype(np.float64))
    if not np.all(sizes < 1e20) or 0 < sizes.max() < 1e-30:
        return True
    # A bias may well start as zeros, even where the reference draws its own at random.
    last = path.rpartition(".")[2]
    offset = last in ("b", "shift", "offset") or any(word in last for word in _START_AS_ZEROS)
    return not a.any() and not offset


def parameter(
    found: Difference, call: Event, cell: Any, tensors: dict[str, tuple[Tensor, Tensor | None]]
) -> None:
    """Say so in `found`, if the call used a tensor that is blank or unlike the reference's."""
    given = [x for each in call.walk() for x in each.tensors if x.made_by is None]
    arrays = [x.array for x in given if x.array is not None and x not in call.tensors]
    outcome = _OUTCOMES.get(found.kind)
    for path, (ours, theirs) in tensors.items():
        inside = not call.path or path.startswith(f"{call.path}.")
        if not inside or not any(np.array_equal(x, ours._data, True) for x in arrays):
            continue
        if never_initialised(path, ours, theirs) and (outcome or theirs is not None):
            holds = tr(_HOLDS_STRAYS if ours._data.any() else _HOLDS_ZEROS, path=path)
            found.detail = sentences(
                holds, _in_the_reference(theirs), tr(outcome) if outcome else ""
            )
            found.kind, found.parameter = "uninitialised parameter", path
            found.place = _where_set(cell, path) or found.place
            return
        if theirs is not None and not np.array_equal(ours._data, theirs._data):
            found.parameter = found.parameter or path
    if found.parameter:
        found.kind, found.place = "parameter", _where_set(cell, found.parameter) or found.place
        found.detail = tr(
            "The reference has other numbers in {parameter}.", parameter=found.parameter
        )


def _where_set(cell: Any, path: str) -> Place | None:
    """The line of the learner's `__init__` that set an attribute."""
    owner, _, name = path.rpartition(".")
    holder = cell.get_sub_cell(owner)
    function = type(holder).__init__
    init = None if function.__module__.startswith("mslab.") else reading.definition(function)
    stores = reading.stores(init, f"self.{name}") if init else []
    stores = [each for each in stores if _may_have_run(each.node.parent, holder)]
    if len(stores) > 1:  # such as a Parameter if it is trained, and else a plain tensor
        wanted = name in holder._params
        alike = [x for x in stores if ("Parameter" in ast.unparse(x.node.parent)) == wanted]
        stores = alike or stores
    return stores[-1].place if stores else None


def _may_have_run(statement: Any, holder: Any) -> bool:
    """No, if it is on the other side of `if self.affine:` or a flag like it."""
    branch = statement.parent
    if not isinstance(branch, ast.If):
        return True
    test = ast.unparse(branch.test)
    flag = vars(holder).get(test.removeprefix("not ").removeprefix("self."))
    taken = flag != test.startswith("not ")
    return not isinstance(flag, bool) or taken == (statement in branch.body)


def _in_the_reference(theirs: Tensor | None) -> str:
    if theirs is None:
        return ""
    low, high = theirs._data.min(), theirs._data.max()
    if low == high:
        return tr("The reference has only the number {low:.6g} there.", low=low)
    return tr("The reference has numbers from {low:.3g} to {high:.3g} there.", low=low, high=high)
