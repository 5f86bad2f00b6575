"""Checking a hand-written `bprop` against finite differences."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mslab._base import checks
from mslab._base.translation import tr, tr_later
from mslab.debug.checking.difference import Difference, outside
from mslab.debug.checking.measuring import measure, random_seeds
from mslab.debug.source import reading
from mslab.debug.source.places import Place
from mslab.debug.stepper.recorder import check_callable, name_of, record
from mslab.graph.trial import on_trial
from mslab.nested import map_leaves, tensors_in
from mslab.nn.cell import Cell
from mslab.ops.arguments import as_tensor
from mslab.ops.gradient import Forward
from mslab.tensor import Tensor, wrap

_OTHERS_RIGHT = tr_later("Right: {right} ({count:,} numbers agree with finite differences).")
_ALL_RIGHT = tr_later(
    "The gradients of {name} are right: {right} ({count:,} numbers agree with finite differences)."
)


@dataclass(repr=False)
class GradientCheck:
    """What `check_gradients` found. It prints as a report, and is true if all is right.

    Attributes:
        name: the cell or function that was checked.
        measured: for each float input and trainable parameter, how many elements were measured.
        wrong: a `Difference` for each of them whose gradient is wrong, by name.
        inner: for a network, the check of the first sub-cell whose own `bprop` is wrong.
    """

    name: str
    measured: dict[str, int] = field(default_factory=dict)
    wrong: dict[str, Difference] = field(default_factory=dict)
    inner: GradientCheck | None = None

    @property
    def passed(self) -> bool:
        return not self.wrong and not self.inner and all(self.measured.values())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        if self.inner is not None:
            return (
                tr("The gradients of {name} go wrong in one of its cells.", name=self.name)
                + f"\n{self.inner}"
            )
        lines = []
        for name, difference in self.wrong.items():
            lines += [tr("{cell} gives a wrong gradient for {name}.", cell=self.name, name=name)]
            lines += difference.lines(tr("computed"), tr("measured"))
        right = [name for name, count in self.measured.items() if count and name not in self.wrong]
        if right:
            count = sum(self.measured[name] for name in right)
            text = _OTHERS_RIGHT if lines else _ALL_RIGHT
            lines.append(tr(text, name=self.name, right=", ".join(right), count=count))
        if unknown := [name for name, count in self.measured.items() if not count]:
            lines.append(
                tr(
                    "Not checked: {names}. The output is NaN or infinite there. Choose inputs at "
                    "which the function is defined.",
                    names=", ".join(unknown),
                )
            )
        return "\n".join(lines)


def check_gradients(cell: Callable[..., Any], *inputs: Any, samples: int = 100) -> GradientCheck:
    """Test the gradients of `cell(*inputs)`, such as those of its `bprop`, by finite differences.

    Each float input and trainable parameter is checked: all of its elements, or `samples` of them
    if there are more. Use small random inputs. Nothing is changed.
    """
    checks.plain_int("check_gradients.samples", samples)
    check_callable("cell", cell)
    inputs = copied("check_gradients", inputs)
    result = _check(cell, inputs, samples, name_of(cell), "")
    if not result.measured:
        raise ValueError(
            "There is no gradient to check: that takes a float output, and a float input or a "
            "trainable parameter. Give float32 Tensors."
        )
    # A cell on its own is measured far more finely than through the network around it.
    parts = [each for _, each in cell.cells_and_names()] if isinstance(cell, Cell) else []
    if not hasattr(cell, "bprop") and (result.wrong or any(hasattr(x, "bprop") for x in parts)):
        for call in record(cell, *inputs, backward=False).calls[::-1]:
            if hasattr(call.cell, "bprop") and all(x.array is not None for x in call.tensors):
                given = tuple(Tensor(x.array) for x in call.tensors)
                with suppress(TypeError):  # it was given more than tensors
                    inner = _check(
                        call.cell, given, samples, f"{call.path} ({call.name})", call.path
                    )
                    if inner.wrong:
                        result.inner = inner
                        break
    return result


def copied(who: str, inputs: tuple) -> tuple:
    """The inputs on memory of their own. Arrays are refused, as a cell would refuse them."""
    for each in inputs:
        if isinstance(each, np.ndarray):
            as_tensor(each, who)
    return map_leaves(lambda x: wrap(x._data.copy()), inputs)


def input_names(function: Any, inputs: Any) -> list[str]:
    """A name for each tensor among the inputs, from the signature of `construct`."""
    names: list[str] = []
    with suppress(TypeError, ValueError):
        given = inspect.signature(getattr(function, "construct", function)).parameters.values()
        names = [each.name for each in given if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names += [
        tr("input {position}", position=position) for position in range(len(names), len(inputs))
    ]
    return [
        name if isinstance(value, Tensor) else f"{name}[{index}]"
        for name, value in zip(names, inputs, strict=False)
        for index in range(len(tensors_in(value)))
    ]


def bprop_line(cell: Any, position: int | None = None) -> Place | None:
    """What a cell's `bprop` returns for one input, or else its whole `return`."""
    function = reading.definition(getattr(cell, "bprop", None))
    last = [*function.find(ast.Return)][-1:] if function else []
    if not function or not last:
        return function and function.place
    parts = getattr(last[0].node.value, "elts", [])
    if len(parts) == 2 and isinstance(parts[1], ast.Dict):  # the parameters' gradients
        parts = getattr(parts[0], "elts", parts[:1])
    if position is not None and position < len(parts):
        part = function.part(parts[position])
        return (reading.assigned(part) or part).place
    return last[0].place


def _check(cell: Any, inputs: tuple, samples: int, name: str, path: str) -> GradientCheck:
    def run(inputs: tuple) -> list[np.ndarray]:
        with on_trial():
            output = cell(*map_leaves(lambda x: wrap(x._data.view()), inputs))
            return [x._data.copy() for x in tensors_in(output)]

    outputs = run(inputs)
    result, seeds = GradientCheck(name), random_seeds(outputs)
    if not any(x.dtype.kind == "f" for x in outputs):
        return result
    weights = dict(cell.parameters_and_names()) if isinstance(cell, Cell) else {}
    weights = {path: each for path, each in weights.items() if each.requires_grad}
    names = [*input_names(cell, inputs), *weights]
    claims = _computed(cell, inputs, [*weights.values()], seeds)
    precise = _in_float64(inputs, run) if not weights else inputs
    for position, tensor in enumerate([*tensors_in(precise), *weights.values()]):
        if tensor._data.dtype.kind != "f" or not tensor.size:
            continue
        each, claim = names[position], claims[position]
        blank = Difference("gradients", path, tr("the gradient of {name}", name=each), claim, claim)
        found, count = measure(blank, tensor._data, lambda: run(precise), seeds, samples)
        result.measured[each] = count
        if found:
            found.place = bprop_line(cell, None if each in weights else position)
            result.wrong[each] = found
    if result.wrong:
        doubled = _computed(cell, inputs, [*weights.values()], [2 * each for each in seeds])
        for position, each in enumerate(names):
            if found := result.wrong.get(each):
                others = dict(zip(names, claims, strict=True))
                _usual_slips(found, doubled[position], others, each in weights and cell)
    return result


def _computed(cell: Any, inputs: tuple, weights: list, seeds: list[np.ndarray]) -> list[np.ndarray]:
    with on_trial(quiet=False):
        forward = Forward.run(cell, inputs, {})
        sources = [*tensors_in(forward.args), *weights]
        grads = forward.backward(forward.output, [wrap(np.asarray(x)) for x in seeds], sources)
        return [each._data.copy() for each in grads]


def _in_float64(inputs: tuple, run: Callable[[tuple], list[np.ndarray]]) -> tuple:
    """The inputs in float64, which measures far more finely, if the cell takes that."""
    wide = map_leaves(lambda x: x.double() if x._data.dtype.kind == "f" else x, inputs)
    with suppress(TypeError):
        if all(x.itemsize == 8 for x in run(wide) if x.dtype.kind == "f"):
            return wide
    return inputs


def _usual_slips(found: Difference, doubled: np.ndarray, claims: dict, owner: Any) -> None:
    known = np.isfinite(found.theirs)
    room = 0.01 * np.abs(found.theirs[known]).max()
    if not found.ours.any():
        if hasattr(owner, "bprop"):
            found.detail = tr(
                "It is all zeros. With a bprop, a parameter gets only what that returns for it: "
                "`return (input_gradients,), {self.weight: gradient}`."
            )
        return
    if np.array_equal(doubled, found.ours):
        found.kind = "ignores dout"
        found.detail = tr("It does not depend on dout. By the chain rule, multiply it by dout.")
    for name, claim in claims.items():
        alike = claim is not found.ours and claim.shape == found.theirs.shape
        if alike and not outside(claim[known], found.theirs[known], room).any():
            found.kind = "swapped"
            found.detail = tr(
                "It matches what is returned for {name}. Are the two swapped?", name=name
            )
