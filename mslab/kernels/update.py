"""The optimizers' inner steps. They change the weight and its state in place.

Values that may change between steps, such as the rate, come as arrays with one element.
"""

from typing import Any

import numpy as np

from mslab.kernels import machine, matrix, products
from mslab.kernels.block import Block, Shape, row_major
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


@twin
def adam_of_product(
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    rate: np.ndarray,
    **settings: float,
) -> tuple[()]:
    """Graph mode fuses a Dense layer's weight gradient into its update, so it is never stored."""
    return adam_update.twin(weight, mean, square, a.T @ b, rate, **settings)


# The same in native code


def _require_fit(shape: Shape, state: dict[str, Block], numbers: dict[str, Block]) -> None:
    require_floats(*state.values(), *numbers.values())
    require(all(x.shape == shape and x.is_dense(row_major(x.ndim)) for x in state.values()))
    require(all(x.size == 1 for x in numbers.values()))


def _add_job(
    program: Program, kernel: str, state: dict[str, Block], g: Block,
    numbers: dict[str, Block], **more: Any,
) -> tuple[()]:  # fmt: skip
    require_floats(g)
    _require_fit(g.shape, state, numbers)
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


def _adam_settings(beta1: float, beta2: float, eps: float, decay: float) -> np.ndarray:
    return np.array([1 - beta1, 1 - beta2, eps, decay], np.float32)


@adam_update.planned_by
def _adam(
    program: Program, weight: Block, mean: Block, square: Block, g: Block, rate: Block, **how: float
) -> tuple[()]:
    state, settings = {"weight": weight, "mean": mean, "square": square}, _adam_settings(**how)
    return _add_job(program, "adam_update", state, g, {"rate": rate}, settings=settings)


@adam_of_product.planned_by
def _adam_of_product(
    program: Program, weight: Block, mean: Block, square: Block, a: Block, b: Block, rate: Block,
    **how: float,
) -> tuple[()]:  # fmt: skip
    require_floats(a, b)
    require(a.ndim == b.ndim == 2 and a.shape[0] == b.shape[0])
    (batch, rows), columns = a.shape, b.shape[1]
    has_a_tile = columns >= machine.processor().tile
    # Fusing must change no bit: whether it happens depends on who else looks at the gradient.
    if b.size > products.CACHED or not has_a_tile or matrix.takes_dot_products(rows, b):
        g = matrix.matmul.plan(program, [a, b], {"transpose_a": True, "transpose_b": False})
        return _adam(program, weight, mean, square, g, rate, **how)
    state = {"weight": weight, "mean": mean, "square": square}
    _require_fit((rows, columns), state, {"rate": rate})
    tasks = task_count(vectors(weight.size) * (12 + batch / 2))
    program.add(
        "adam_of_product", tasks, **state, a=a, x=program.row_major(b), one_tap=products.ONE_TAP,
        rate=rate, settings=_adam_settings(**how), rows=rows, columns=columns, batch=batch,
        a_row=a.strides[1], a_sample=a.strides[0], tasks=tasks,
    )  # fmt: skip
    return ()
