"""Derivatives of functions with many outputs, and mapping a function over a batch."""

from collections.abc import Callable
from typing import Any

from mslab.nested import map_leaves, tensors_in
from mslab.ops.array.creation import eye, zeros_like
from mslab.ops.array.joining import stack
from mslab.ops.gradient import Forward, stop_gradient
from mslab.tensor import Tensor, wrap


def _parts(output: Any, has_aux: bool) -> tuple[Any, tuple]:
    """The output to differentiate, and (in a tuple, if there is any) what comes beside it."""
    if not has_aux:
        return output, ()
    if not isinstance(output, tuple) or len(output) < 2:
        raise ValueError("With has_aux=True the function must return (output, extra, ...).")
    return output[0], (stop_gradient(output[1] if len(output) == 2 else output[1:]),)


def vjp(fn: Callable[..., Any], *inputs: Any, weights: Any = None, has_aux: bool = False) -> tuple:
    """`fn`'s output, and a function that turns a gradient of that output into the inputs'."""
    forward = Forward.run(fn, inputs, {})
    output, aux = _parts(forward.output, has_aux)
    # The weights as they are now: `set_data` may come before the call of `pull_back`.
    held = [wrap(w._data) if getattr(w, "requires_grad", True) else w for w in tensors_in(weights)]
    sources = forward.args if weights is None else (forward.args, tuple(held))

    def pull_back(*v: Any) -> Any:
        if not tensors_in(v):
            raise TypeError("Give the gradient of each output as a Tensor: ops.ones_like(output).")
        return forward.backward(output, tensors_in(v), sources)

    return output, pull_back, *aux


def jvp(fn: Callable[..., Any], inputs: Any, v: Any, has_aux: bool = False) -> tuple:
    """`fn`'s output, and how fast it changes as the inputs move in the direction `v`."""
    wanted, given = ([x.shape for x in tensors_in(each)] for each in (inputs, v))
    if given != wanted:
        raise ValueError(
            f"v is a step for each input, so it needs the shapes {wanted}, not {given}."
        )
    # `pull_back` is linear, so its own derivative gives the product from the other side.
    output, pull_back, *aux = vjp(fn, *tensors_in(inputs), has_aux=has_aux)
    (slope,) = vjp(pull_back, map_leaves(zeros_like, output))[1](v)
    return output, slope, *aux


def jacrev(fn: Callable[..., Any], grad_position: Any = 0, has_aux: bool = False) -> Any:
    """Make a function that gives the derivative of each output element by each input element."""

    def jacobian(*inputs: Any) -> Any:
        output, pull_back, *aux = vjp(fn, *inputs, has_aux=has_aux)
        if not isinstance(output, Tensor):
            raise TypeError("The function must return one Tensor. Join several with ops.stack.")
        rows = [
            pull_back(unit.reshape(output.shape)) for unit in eye(output.size, None, output.dtype)
        ]

        def block(position: int) -> Tensor:
            return stack([row[position] for row in rows]).reshape(
                output.shape + inputs[position].shape
            )

        blocks = map_leaves(block, grad_position, int)
        return (blocks, *aux) if has_aux else blocks

    return jacobian


def vmap(fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Make a function that calls `fn` on each sample of a batch in turn, and stacks the results.

    `in_axes` is the batch axis of each input (None: it is shared), `out_axes` that of each output.
    """

    def mapped(*inputs: Any) -> Any:
        axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(inputs)
        if len(axes) != len(inputs):
            raise ValueError(
                f"in_axes has {len(axes)} entries, but there are {len(inputs)} inputs."
            )
        pairs = list(zip(inputs, axes, strict=True))
        sizes = {t.shape[axis] for x, axis in pairs if axis is not None for t in tensors_in(x)}
        if len(sizes) != 1:
            raise ValueError(f"The inputs need one batch size, but have {sorted(sizes)}.")
        results = [fn(*[_sample(x, axis, i) for x, axis in pairs]) for i in range(sizes.pop())]
        columns = list(zip(*map(tensors_in, results), strict=True))
        places = out_axes if isinstance(out_axes, tuple | list) else [out_axes] * len(columns)
        stacked = iter(
            [
                c[0] if axis is None else stack(c, axis)
                for c, axis in zip(columns, places, strict=True)
            ]
        )
        return map_leaves(lambda _: next(stacked), results[0])

    return mapped


def _sample(x: Any, axis: int | None, i: int) -> Any:
    return x if axis is None else map_leaves(lambda tensor: tensor.select(axis, i), x)


jacfwd = jacrev
