"""Turning a function into its gradient: `grad`, `value_and_grad` and `GradOperation`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from mslab import context
from mslab.autograd import Tape, detach, filled_like, identity
from mslab.listeners import Listener, active, only
from mslab.nested import map_leaves, tensors_in
from mslab.tensor import Tensor, wrap


def stop_gradient(value: Any) -> Any:
    """The same value, but no gradient flows back through it."""
    return map_leaves(detach, value)


@dataclass
class Forward:
    """A finished forward pass, ready to be walked backwards."""

    tape: Tape
    args: tuple
    output: Any
    guests: list[Listener]  # those who asked to hear this pass alone

    @classmethod
    def run(cls, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Forward:
        args, tape = map_leaves(identity, args), Tape()
        # The function gets handles of its own, which it is free to rebind with `x += 1`.
        handles = map_leaves(lambda tensor: wrap(tensor._data), args)
        listeners = active.get()
        guests = [guest for each in listeners if (guest := each.differentiating(function))]
        with only((*listeners, *guests, tape)):
            output = function(*handles, **kwargs)
        return cls(tape, args, output, guests)

    def backward(self, output: Any, sens: Any, sources: Any) -> Any:
        """The gradients of `output` in the structure of `sources`. `sens` weighs the output."""
        outputs = tensors_in(output)
        seeds = seeds_for(outputs, sens)
        # A frozen parameter gets zeros: a stand-in that the tape has never seen takes its place.
        wanted = [
            x if getattr(x, "_requires_grad", True) else wrap(x._data.view())
            for x in tensors_in(sources)
        ]
        grads = iter(self.tape.gradients(outputs, seeds, wanted))
        gradients = map_leaves(lambda _: next(grads), sources)
        for listener in active.get():
            listener.differentiated(self, output, sens, sources, gradients)
        return gradients


def seeds_for(outputs: list[Tensor], sens: Any) -> list[Tensor]:
    """The gradients that a backward pass starts from: ones, unless `sens` gives others."""
    if sens is None:
        return [filled_like(x, 1) for x in outputs]
    given = list(sens) if isinstance(sens, tuple | list) else [sens]
    if len(given) != len(outputs):
        raise ValueError(
            f"The function has {len(outputs)} outputs, but sens has {len(given)}. "
            "Give one sens for each output."
        )
    return [_seed(each, output) for each, output in zip(given, outputs, strict=True)]


def _seed(sens: Any, output: Tensor) -> Tensor:
    """`sens` is never broadcast: a row that is meant for one sample would weigh them all."""
    seed = sens if isinstance(sens, Tensor) else Tensor(sens, output.dtype)
    if not output.ndim and seed.size == 1:
        return seed
    if seed.shape != output.shape:
        raise (ValueError if seed.ndim else RuntimeError)(
            f"sens has shape {seed.shape}, but the output has {output.shape}. It is the gradient "
            "of the output, so it needs one number for each element, as in ops.ones_like(output)."
        )
    if seed.dtype is not output.dtype and output.is_floating_point():
        raise TypeError(
            f"sens is {seed.dtype}, but the output is {output.dtype}. "
            f"Convert it: sens.astype({output.dtype!r})."
        )
    return seed


class Derivative:
    """A function that computes gradients. In Graph mode, forward and backward form one graph."""

    # Set by the graph package, which lies above this one.
    compiler: ClassVar[Callable[[Callable[..., Any]], Callable[..., Any]]]

    _mslab_parts = ("_function",)

    def __init__(self, function: Callable[..., Any], of: Callable[..., Any]) -> None:
        self._function, self._of = function, of
        self._mslab_compiled: Callable[..., Any] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        in_graph_mode = context.settings["mode"] == context.GRAPH_MODE
        if not in_graph_mode or getattr(self._of, "_mslab_kept_forward", None):
            return self._function(*args, **kwargs)
        self._mslab_compiled = self._mslab_compiled or Derivative.compiler(self._function)
        return self._mslab_compiled(*args, **kwargs)


def _forward(fn: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Forward:
    """Run `fn`, unless it is a cell that has just run on these inputs and kept the tape."""
    kept = getattr(fn, "_mslab_kept_forward", None)
    return (kept and kept.take(fn, args, kwargs)) or Forward.run(fn, args, kwargs)


def _take_sens(args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, Any]:
    *args_alone, sens = (*args, kwargs.pop("sens")) if "sens" in kwargs else args or (None,)
    if sens is None:
        raise RuntimeError("With sens_param=True, the last input must be the output's gradient.")
    return tuple(args_alone), sens


def _check_request(grad_position: Any, weights: Any) -> None:
    if grad_position is None and weights is None:
        raise ValueError("grad_position and weights are both None: nothing to differentiate by.")
    positions = grad_position if isinstance(grad_position, tuple) else (grad_position,)
    if tensors_in(grad_position):
        raise TypeError(
            "grad_position numbers the function's inputs, but got tensors. Parameters come third: "
            "(fn, None, net.trainable_params())."
        )
    if grad_position is not None and not all(type(p) is int for p in positions):
        raise TypeError(f"grad_position must be an int, a tuple or None, not {grad_position!r}.")
    if grad_position is not None and min(positions, default=0) < 0:
        raise ValueError(f"grad_position counts inputs from 0, but got {grad_position}.")
    if len(set(positions)) < len(positions):
        raise ValueError(f"grad_position may name each input only once, but got {grad_position}.")
    listed = weights if isinstance(weights, tuple | list) else [weights]
    if weights is not None and not all(isinstance(w, Tensor) for w in listed):
        raise TypeError("weights must be Parameters, such as net.trainable_params().")


def _chosen_inputs(args: tuple, grad_position: int | tuple[int, ...]) -> Any:
    positions = grad_position if isinstance(grad_position, tuple) else (grad_position,)
    if max(positions) >= len(args):
        raise RuntimeError(f"grad_position is {grad_position}, but there are {len(args)} inputs.")
    chosen = tuple(args[p] if tensors_in(args[p]) else () for p in positions)
    return chosen[0] if len(chosen) == 1 else chosen


def _with_ids(grads: Any, ids: Any) -> Any:
    if isinstance(grads, Tensor):
        return (ids[0] if isinstance(ids, tuple) else ids, grads)
    return tuple(zip(ids, grads, strict=True))


def value_and_grad(
    fn: Callable[..., Any],
    grad_position: Any = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., Any]:
    """Make a function that returns `(fn's output, gradients)`.

    Args:
        grad_position: the input or inputs to differentiate by, or None.
        weights: the parameters to differentiate by. With both, gradients come as a pair.
        has_aux: differentiate only the first output of `fn`, not the sum of all.
        return_ids: pair each gradient with its input's position or its parameter's name.
        sens_param: the last input is the gradient of the output, in place of ones.

    Each gradient has the shape of what it is taken by.

    >>> w = Parameter(Tensor([1.0, 2.0]), name="w")
    >>> def loss_of(x):
    ...     return (w * x).sum()
    >>> loss, grads = mindspore.value_and_grad(loss_of, None, [w])(Tensor([3.0, 4.0]))
    >>> print(loss, grads[0])
    11.0 [3. 4.]
    """
    _check_request(grad_position, weights)

    def differentiate(*args: Any, **kwargs: Any) -> Any:
        args, sens = _take_sens(args, kwargs) if sens_param else (args, None)
        forward = _forward(fn, args, kwargs)
        output = target = forward.output
        if has_aux:
            if not isinstance(output, tuple) or len(output) < 2:
                raise ValueError("With has_aux=True the function must return (loss, extra, ...).")
            target, output = output[0], (output[0], *stop_gradient(output[1:]))
        sources, ids = [], []
        if grad_position is not None:
            sources.append(_chosen_inputs(forward.args, grad_position))
            ids.append(grad_position)
        if weights is not None:
            alone = isinstance(weights, Tensor)
            sources.append(weights if alone else tuple(weights))
            ids.append(return_ids and (weights.name if alone else [w.name for w in weights]))
        grads = forward.backward(target, sens, tuple(sources))
        if return_ids:
            grads = tuple(map(_with_ids, grads, ids))
        return output, grads[0] if len(grads) == 1 else grads

    return Derivative(differentiate, fn)


def grad(
    fn: Callable[..., Any],
    grad_position: Any = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., Any]:
    """Make a function that returns the gradients of `fn`. See `value_and_grad` for the arguments.

    With `has_aux` it returns `(gradients, fn's other outputs)`.

    >>> derivative = mindspore.grad(lambda x: x**2)  # 2 * x, in the shape of x
    >>> print(derivative(Tensor([1.0, 3.0])))
    [2. 6.]
    """
    both = value_and_grad(fn, grad_position, weights, has_aux, return_ids, sens_param)

    def differentiate(*args: Any, **kwargs: Any) -> Any:
        output, grads = both(*args, **kwargs)
        return (grads, output[1:]) if has_aux else grads

    return Derivative(differentiate, fn)


def get_grad(gradients: Any, identifier: Any) -> Tensor:
    """Pick one gradient, by position or parameter, from a result made with `return_ids=True`."""
    wanted = getattr(identifier, "name", identifier)
    pending = [gradients]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple) and item and isinstance(item[0], int | str):
            if item[0] == wanted:
                return item[1]
        elif isinstance(item, tuple):
            pending.extend(item)
    raise RuntimeError(f"There is no gradient for {wanted!r}. Was return_ids=True given?")


class GradOperation:
    """The older way to ask for gradients: `GradOperation(...)(fn, weights)(*inputs)`.

    Args:
        get_all: differentiate by every input, not only the first.
        get_by_list: differentiate by the weights.
        sens_param: the last input is the gradient of the output, in place of ones.

    >>> gradients = ops.GradOperation(get_all=True)(lambda x, y: x * y)
    >>> print(*gradients(Tensor([2.0]), Tensor([5.0])))  # each in the shape of its input
    [5.] [2.]
    """

    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        if not all(isinstance(flag, bool) for flag in (get_all, get_by_list, sens_param)):
            raise TypeError("GradOperation takes get_all, get_by_list and sens_param as bools.")
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param

    def __call__(
        self, fn: Callable[..., Any], weights: Sequence[Tensor] | Tensor | None = None
    ) -> Callable[..., Any]:
        by_weights = weights if isinstance(weights, Tensor) else tuple(weights or ())

        def differentiate(*args: Any, **kwargs: Any) -> Any:
            args, sens = _take_sens(args, kwargs) if self.sens_param else (args, None)
            forward = _forward(fn, args, kwargs)
            inputs = tuple(arg for arg in forward.args if tensors_in(arg))
            if self.get_by_list:
                sources: Any = (inputs, by_weights) if self.get_all else by_weights
            else:
                sources = inputs if self.get_all or not inputs else inputs[0]
            return forward.backward(forward.output, sens, sources)

        return Derivative(differentiate, fn)
