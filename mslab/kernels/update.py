"""The optimizers' inner steps. They change the weight and its state in place.

Values that may change between steps, such as the rate, come as arrays with one element.
"""

from typing import Any

import numpy as np

from mslab.kernels.block import Block, row_major
from mslab.kernels.program import Program, require, task_count, vectors
from mslab.kernels.twins import require_floats, twin


@twin
def momentum_update(
    weight: np.ndarray,
    velocity: np.ndarray,
    g: np.ndarray,
    rate: np.ndarray,
    momentum: np.ndarray,
    *,
    decay: float,
    nesterov: bool,
) -> tuple[()]:
    g = g + decay * weight if decay else g
    velocity[...] = momentum * velocity + g
    weight -= rate * (g + momentum * velocity if nesterov else velocity)
    return ()


@twin
def adam_update(
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    g: np.ndarray,
    rate: np.ndarray,
    *,
    beta1: float,
    beta2: float,
    eps: float,
    decay: float,
) -> tuple[()]:
    """`rate` already includes the correction for the averages' start at zero."""
    g = g + decay * weight if decay else g
    mean += (1 - beta1) * (g - mean)
    square += (1 - beta2) * (g * g - square)
    weight -= rate * mean / (np.sqrt(square) + eps)
    return ()


# The same in native code


def _add_job(
    program: Program, kernel: str, state: dict[str, Block], g: Block,
    numbers: dict[str, Block], **more: Any,
) -> tuple[()]:  # fmt: skip
    require_floats(*state.values(), g, *numbers.values())
    require(all(x.shape == g.shape and x.is_dense(row_major(g.ndim)) for x in state.values()))
    require(all(x.size == 1 for x in numbers.values()))
    tasks = task_count(vectors(g.size) * 4 * len(state))
    g = program.row_major(g)
    program.add(kernel, tasks, **state, g=g, **numbers, count=g.size, tasks=tasks, **more)
    return ()


@momentum_update.planned_by
def _momentum(
    program: Program, weight: Block, velocity: Block, g: Block, rate: Block, momentum: Block, *,
    decay: float, nesterov: bool,
) -> tuple[()]:  # fmt: skip
    state, numbers = {"weight": weight, "velocity": velocity}, {"rate": rate, "momentum": momentum}
    return _add_job(
        program, "momentum_update", state, g, numbers, decay=float(decay), nesterov=int(nesterov)
    )


@adam_update.planned_by
def _adam(
    program: Program, weight: Block, mean: Block, square: Block, g: Block, rate: Block, *,
    beta1: float, beta2: float, eps: float, decay: float,
) -> tuple[()]:  # fmt: skip
    state = {"weight": weight, "mean": mean, "square": square}
    settings = np.array([1 - beta1, 1 - beta2, eps, decay], np.float32)
    return _add_job(program, "adam_update", state, g, {"rate": rate}, settings=settings)
