"""Elementwise kernels, each made from a formula, and the commonest of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mslab.kernels.block import Block
from mslab.kernels.expression import Expression, compute, result_like
from mslab.kernels.program import Program, Unsuited, require
from mslab.kernels.twins import Kernel

# NumPy starts sooner, so below this size it wins where it needs just one simple pass.
LARGE = 2**15
_SINGLE = np.dtype(np.float32)


class Pointwise(Kernel):
    """A twin, with a formula that native code can follow: see `Expression.formula`.

    It must be exact, down to which number `max` gives beside a NaN, since Graph mode joins the
    formulas of neighbouring ops. Arrays smaller than `least` go to the twin, which must then give
    the very same bits.
    """

    def __init__(self, formula: str, function: Callable[..., Any], least: float = 0) -> None:
        super().__init__(function)
        self.formula, self._least = formula, least
        self.planned_by(self._plan)

    def __call__(self, *inputs: Any, **attrs: Any) -> Any:
        for x in inputs:
            if type(x) is np.ndarray and x.size >= self._least and x.dtype == _SINGLE:
                arrays = [x if type(x) is np.ndarray else _as_array(x) for x in inputs]
                if run := self.runner(arrays, attrs):
                    return run(arrays)
                break
        return self.twin(*inputs, **attrs)

    def result_dtype(self, inputs: Sequence[Any], attrs: dict[str, Any]) -> np.dtype:
        """The twin knows it. This raises Unsuited for inputs that only the twin can take."""
        require(any(isinstance(x, Block) and x.dtype == _SINGLE for x in inputs))
        expression = Expression()
        expression.formula(self.formula, list(map(expression.operand, inputs)), attrs)
        samples = [np.ones((1,) * x.ndim, x.dtype) if isinstance(x, Block) else x for x in inputs]
        try:
            dtype = self.twin(*samples, **attrs).dtype
        except TypeError:
            raise Unsuited from None
        require(dtype in (_SINGLE, bool))
        return dtype

    def _plan(self, program: Program, *inputs: Block, **attrs: Any) -> Block:
        out = result_like(*inputs, dtype=self.result_dtype(inputs, attrs))
        return compute(program, self.formula, *inputs, out=out, **attrs)


def _as_array(x: Any) -> Any:
    return np.array(x, _SINGLE) if type(x) in (float, int) and abs(x) < 2**127 else x


relu = Pointwise("max(0, x)", lambda x: np.where(x > 0, x, 0))  # NaN gives 0, as in MindSpore
relu_grad = Pointwise("a if b > 0 else 0", lambda g, out: np.where(out > 0, g, 0))
tanh = Pointwise("tanh(x)", np.tanh)
tanh_grad = Pointwise("a * (1 - b * b)", lambda g, out: g * (1 - out * out))
sigmoid = Pointwise("sigmoid(x)", lambda x: 1 / (1 + np.exp(-x)))
sigmoid_grad = Pointwise("a * b * (1 - b)", lambda g, out: g * out * (1 - out))
