"""The steps of the recurrent layers, and one op that takes such a step along a whole sequence."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mslab.autograd import is_recording, through
from mslab.dispatch import Op
from mslab.kernels import recurrence
from mslab.ops.array.joining import stack, unstack
from mslab.ops.math.comparison import where
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.linear import dense
from mslab.tensor import Tensor

State = tuple[Tensor, ...]  # the hidden state, and for an LSTM also its cell state


# One step. It is given the input and the hidden state, each already through its Dense layer.


def _tanh_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (kernel_ops.tanh(from_x + from_h),)


def _relu_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (kernel_ops.relu(from_x + from_h),)


def _gru_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    x_reset, x_update, x_candidate = from_x.chunk(3, 1)
    h_reset, h_update, h_candidate = from_h.chunk(3, 1)
    reset_gate = kernel_ops.sigmoid(x_reset + h_reset)
    candidate = kernel_ops.tanh(x_candidate + reset_gate * h_candidate)
    update_gate = kernel_ops.sigmoid(x_update + h_update)
    return (candidate + update_gate * (state[0] - candidate),)


def _lstm_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    i, f, g, o = (from_x + from_h).chunk(4, 1)
    input_gate, forget_gate, output_gate = map(kernel_ops.sigmoid, (i, f, o))
    cell = forget_gate * state[1] + input_gate * kernel_ops.tanh(g)
    return output_gate * kernel_ops.tanh(cell), cell


STEPS: dict[str, Callable[[Tensor, Tensor, State], State]] = {
    "tanh": _tanh_step, "relu": _relu_step, "gru": _gru_step, "lstm": _lstm_step,
}  # fmt: skip


def _unrolled(
    x: Tensor, valid: Tensor, first: Tensor, *weights: Tensor, kind: str, reverse: bool
) -> Tensor:
    w_ih, w_hh, b_ih, b_hh = weights
    from_x = unstack(dense(x, w_ih, b_ih))  # all steps in one product
    states, goes_on = [unstack(first)], valid[..., None] != 0
    for t in range(len(x))[:: -1 if reverse else 1]:
        old = states[-1]
        new = STEPS[kind](from_x[t], dense(old[0], w_hh, b_hh), old)
        states.append(tuple(where(goes_on[t], *pair) for pair in zip(new, old, strict=True)))
    return stack([stack(part) for part in zip(*states[:: -1 if reverse else 1], strict=True)])


def _through_time(gs: Any, outs: Any, *inputs: Tensor, **how: Any) -> Any:
    """Only the states carry a gradient, not the gates beside them."""
    x, valid, _, w_ih, w_hh, _, _ = inputs
    if is_recording():
        return through(lambda *sources: _unrolled(*sources, **how), gs, *inputs)
    d_x, d_states, *d_weights = recurrent_grad(gs[0], x, valid, w_ih, w_hh, *outs, **how)
    return d_x, None, d_states[:, -1 if how["reverse"] else 0], *d_weights


# `kernels/recurrence.py` says what the inputs and outputs hold.
recurrent = Op(
    "Recurrent",
    recurrence.recur,
    joint=_through_time,
    kind="recurrent",
    doc="The sequence is read step by step, and each step updates the state.",
    decompose=_unrolled,
)
recurrent_grad = Op("RecurrentGrad", recurrence.recur_grad)
