"""The single point through which every operation on tensors passes.

An `Op` pairs a function on NumPy arrays with its gradient. Calling it computes the value and
tells whoever is listening. Listeners know a value by its array, never by the Tensor around it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from mslab._base.facts import wrong_type
from mslab.listeners import Listener, Step, active
from mslab.tensor import Tensor, wrap

Rule = Callable[..., Any]

# Counts the ops that changed an array in place, so that others can tell whether any has run.
changes = [0]

Kind = Literal[
    "identity",  # gives its inputs back, and matters only to gradients
    "copy",  # the same numbers in the same order: a reshape, a cast
    "view",  # the numbers of its input at other places: a transpose, a slice
    "join",  # those of all its inputs
    "lookup",  # those of its first input that the second one numbers
    "elementwise", "activation", "bias", "weighting", "reduction", "product", "convolution",
    "pooling", "softmax", "normalization", "recurrent",
    "report",  # shows values to someone, and computes nothing
    "plumbing",  # the same for a tool, so that it is no part of the learner's network
    "other",
]  # fmt: skip


class Op:
    """One primitive operation, called as `op(*inputs, **attrs)`. Tools ask it what it is.

    Inputs are tensors or Python numbers. Attrs are fixed settings such as an axis, never tensors.

    Args:
        name: one that no other op has.
        compute: `compute(*arrays, **attrs)` gives an array or a tuple of them. Any check that
            looks at values belongs in here, so that it also runs in Graph mode.
        rules: one gradient rule per input, `rule(g, out, *inputs, **attrs)`, written with ops.
            None, or no rule, means no gradient. Autograd undoes broadcasting and promotion. With
            several outputs, `g` and `out` are tuples, and `g` holds None where no gradient came.
        joint: in place of `rules`, one rule that returns the gradients of all inputs.
        kind: by default "elementwise" if it has a formula, and else "other".
        formula: one element of the output as Python writes it, from `x` (or from `a`, `b` and `c`)
            and the attrs. The stepper puts the numbers in. A `Pointwise` kernel brings its own.
        doc: what it does, in a sentence for someone who meets it for the first time.
        remedy: how to keep it from giving NaN or infinity, in a sentence that the doctor quotes.
        decompose: `decompose(*inputs, **attrs)` computes the same with simpler ops, for export.
        recipe: plans native code for Graph mode, where `compute` is NumPy's and no kernel. See
            `kernels/views.py`.
        writes: the positions of the inputs that `compute` changes in place.
        effect: it draws random numbers, prints or communicates, so each call counts, in its order.
        dynamic: the shape of the output depends on the values of the inputs.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *rules: Rule | None,
        joint: Rule | None = None,
        kind: Kind | None = None,
        formula: str = "",
        doc: str = "",
        remedy: str = "",
        decompose: Rule | None = None,
        recipe: Rule | None = None,
        writes: tuple[int, ...] = (),
        effect: bool = False,
        dynamic: bool = False,
    ) -> None:
        self.name, self.rules, self.joint = name, rules, joint
        self.compute: Any = compute
        formula = formula or getattr(compute, "formula", "")
        self.kind: Kind = kind or ("elementwise" if formula else "other")
        self.formula, self.doc, self.remedy = formula, doc, remedy
        self.decompose, self.recipe = decompose, recipe
        self.writes, self.effect, self.dynamic = writes, effect, dynamic
        # Overflow gives inf and 0 / 0 gives NaN without a warning, as in MindSpore.
        quiet = getattr(compute, "is_quiet", False)
        self.quiet_compute = compute if quiet else np.errstate(all="ignore")(compute)

    def __call__(self, *inputs: Any, **attrs: Any) -> Any:
        values = [x._data if isinstance(x, Tensor) else self._number(x) for x in inputs]
        if self.writes:
            changes[0] += 1
        listeners = active.get()
        if listeners:
            return self._announce(listeners, Step(self, values, attrs))
        result = self.quiet_compute(*values, **attrs)
        if type(result) is tuple:
            return tuple([wrap(_own_array(each, values)) for each in result])
        return wrap(_own_array(result, values))

    def _announce(self, listeners: tuple[Listener, ...], step: Step) -> Any:
        for listener in listeners:
            listener.before(step)
        result = self.quiet_compute(*step.inputs, **step.attrs)
        step.several = type(result) is tuple
        step.outputs = [_own_array(x, step.inputs) for x in (result if step.several else (result,))]
        for listener in listeners:
            listener.after(step)
        return tuple(map(wrap, step.outputs)) if step.several else wrap(step.outputs[0])

    def _number(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, int | float | complex):
            return value
        kind = "a NumPy array" if isinstance(value, np.ndarray) else type(value).__name__
        raise wrong_type(
            f"{self.name} takes Tensors, but got {kind}. Wrap it: Tensor(value).", type(value)
        )

    def __repr__(self) -> str:
        return f"Op({self.name})"

    def __deepcopy__(self, memo: dict) -> Op:
        return self


def _own_array(result: Any, inputs: list[Any]) -> np.ndarray:
    """Each output needs an array object of its own, since that is how listeners tell it apart."""
    if type(result) is not np.ndarray:
        return np.asarray(result)
    for each in inputs:
        if each is result:
            return result.view()
    return result
