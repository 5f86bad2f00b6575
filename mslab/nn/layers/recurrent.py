"""Recurrent layers: they read a sequence step by step, and carry a state from step to step."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mslab import ops
from mslab._base import checks
from mslab.dtype import Type, float32
from mslab.initializer import Uniform, initializer
from mslab.nn.calling import cast
from mslab.nn.cell import Cell
from mslab.nn.layers.basic import Dropout
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor

State = tuple[Tensor, ...]  # the hidden state, and for an LSTM also its cell state


# One step. It is given the input and the hidden state, each already through its Dense layer.


def _tanh_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (ops.tanh(from_x + from_h),)


def _relu_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (ops.relu(from_x + from_h),)


def _gru_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    x_reset, x_update, x_candidate = from_x.chunk(3, 1)
    h_reset, h_update, h_candidate = from_h.chunk(3, 1)
    reset_gate = ops.sigmoid(x_reset + h_reset)
    candidate = ops.tanh(x_candidate + reset_gate * h_candidate)
    update_gate = ops.sigmoid(x_update + h_update)
    return (candidate + update_gate * (state[0] - candidate),)


def _lstm_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    input_gate, forget_gate, cell_gate, output_gate = (from_x + from_h).chunk(4, 1)
    cell = ops.sigmoid(forget_gate) * state[1] + ops.sigmoid(input_gate) * ops.tanh(cell_gate)
    return ops.sigmoid(output_gate) * ops.tanh(cell), cell


_STEPS: dict[str, Callable[[Tensor, Tensor, State], State]] = {
    "tanh": _tanh_step, "relu": _relu_step, "gru": _gru_step, "lstm": _lstm_step,
}  # fmt: skip
_GATES = {"gru": 3, "lstm": 4}


class _Recurrent(Cell):
    _mslab_kind = "tanh"

    def __init__(self, input_size: int, hidden_size: int, has_bias: bool) -> None:
        super().__init__()
        self.input_size = checks.plain_int(f"{self.cls_name}.input_size", input_size)
        self.hidden_size = checks.plain_int(f"{self.cls_name}.hidden_size", hidden_size)
        self.has_bias = checks.flag(f"{self.cls_name}.has_bias", has_bias)

    def _mslab_new_parameter(self, name: str, dtype: Type, *columns: int) -> Any:
        shape = (_GATES.get(self._mslab_kind, 1) * self.hidden_size, *columns)
        return Parameter(initializer(Uniform(1 / math.sqrt(self.hidden_size)), shape, dtype), name)

    def _mslab_check_input(self, x: Tensor, *axes: str) -> None:
        who = self.cls_name
        expect.layout(who, expect.floats(who, x, wide=False), (*axes, "input_size"))
        if x.shape[-1] != self.input_size:
            raise ValueError(
                f"{who} has input_size={self.input_size}, but the last axis of its input "
                f"{x.shape} holds {x.shape[-1]}. Make the two agree."
            )

    def _mslab_checked_state(self, hx: Any, *sizes: int) -> State:
        if self._mslab_kind == "lstm" and not (isinstance(hx, tuple) and len(hx) == 2):
            raise TypeError(f"{self.cls_name}'s state is a tuple of two tensors: (h, c).")
        state = hx if self._mslab_kind == "lstm" else (hx,)
        for part in state:
            if as_tensor(part, self.cls_name).shape != (*sizes, self.hidden_size):
                raise ValueError(
                    f"For this input {self.cls_name} needs a state of shape "
                    f"{(*sizes, self.hidden_size)}, but got {part.shape}."
                )
        return state


class _RecurrentCell(_Recurrent):
    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Type = float32
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias)
        self.weight_ih = self._mslab_new_parameter("weight_ih", dtype, input_size)
        self.weight_hh = self._mslab_new_parameter("weight_hh", dtype, hidden_size)
        self.bias_ih = self._mslab_new_parameter("bias_ih", dtype) if has_bias else None
        self.bias_hh = self._mslab_new_parameter("bias_hh", dtype) if has_bias else None

    def construct(self, x: Tensor, hx: Any) -> Any:
        self._mslab_check_input(x, "batch")
        state = self._mslab_checked_state(hx, len(x))
        from_x = ops.dense(x, cast(self, self.weight_ih), cast(self, self.bias_ih))
        from_h = ops.dense(state[0], cast(self, self.weight_hh), cast(self, self.bias_hh))
        state = _STEPS[self._mslab_kind](from_x, from_h, state)
        return state if self._mslab_kind == "lstm" else state[0]


class RNNCell(_RecurrentCell):
    """One step of an `RNN`: from x (batch, input_size) and h (batch, hidden_size), the next h."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: Type = float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, dtype)
        self._mslab_kind = checks.choice("RNNCell.nonlinearity", nonlinearity, ("tanh", "relu"))


class GRUCell(_RecurrentCell):
    """One step of a `GRU`: from x (batch, input_size) and h (batch, hidden_size), the next h."""

    _mslab_kind = "gru"


class LSTMCell(_RecurrentCell):
    """One step of an `LSTM`: from x (batch, input_size) and (h, c), the next (h, c)."""

    _mslab_kind = "lstm"


class _RecurrentLayer(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias)
        self.num_layers = checks.plain_int(f"{self.cls_name}.num_layers", num_layers)
        self.batch_first = checks.flag(f"{self.cls_name}.batch_first", batch_first)
        self.bidirectional = checks.flag(f"{self.cls_name}.bidirectional", bidirectional)
        self.dropout, self.dropout_op = dropout, Dropout(p=dropout)
        directions = ("", "_reverse") if bidirectional else ("",)
        inputs = {
            f"l{depth}{suffix}": hidden_size * len(directions) if depth else input_size
            for depth in range(num_layers)
            for suffix in directions
        }
        new, biased = self._mslab_new_parameter, inputs if has_bias else ()
        self.w_ih_list = ParameterTuple(new(f"weight_ih_{n}", dtype, inputs[n]) for n in inputs)
        self.w_hh_list = ParameterTuple(new(f"weight_hh_{n}", dtype, hidden_size) for n in inputs)
        self.b_ih_list = ParameterTuple(new(f"bias_ih_{n}", dtype) for n in biased)
        self.b_hh_list = ParameterTuple(new(f"bias_hh_{n}", dtype) for n in biased)

    def construct(self, x: Tensor, hx: Any = None, seq_length: Tensor | None = None) -> Any:
        self._mslab_check_input(
            x, *(("batch", "steps") if self.batch_first else ("steps", "batch"))
        )
        x = x.swapaxes(0, 1) if self.batch_first else x
        sizes, directions = (len(self.w_ih_list), x.shape[1]), 1 + self.bidirectional
        if hx is None:
            zeros = ops.zeros((*sizes, self.hidden_size), x.dtype)
            hx = (zeros, zeros) if self._mslab_kind == "lstm" else zeros
        initial = self._mslab_checked_state(hx, *sizes)
        if seq_length is not None and as_tensor(seq_length, self.cls_name).shape != sizes[1:]:
            raise ValueError(f"seq_length needs shape {sizes[1:]}, but has {seq_length.shape}.")
        final = []
        for depth in range(self.num_layers):
            x, outputs = self.dropout_op(x) if depth else x, []
            for index in range(depth * directions, (depth + 1) * directions):
                output, state = self.__unroll(
                    x, tuple(part[index] for part in initial), index, seq_length
                )
                outputs.append(output)
                final.append(state)
            x = ops.cat(outputs, 2)
        state = tuple(ops.stack(parts) for parts in zip(*final, strict=True))
        x = x.swapaxes(0, 1) if self.batch_first else x
        return x, state if self._mslab_kind == "lstm" else state[0]

    def __unroll(self, x: Tensor, state: State, index: int, lengths: Any) -> tuple[Tensor, State]:
        """One layer's pass over the sequence in one direction. Its weights are number `index`."""
        lists = (self.w_ih_list, self.w_hh_list, self.b_ih_list, self.b_hh_list)
        w_ih, w_hh, b_ih, b_hh = (cast(self, each[index] if each else None) for each in lists)
        from_x = ops.unstack(ops.dense(x, w_ih, b_ih))  # all steps in one product
        outputs = list(from_x)
        backwards = self.bidirectional and index % 2
        for t in range(len(x))[:: -1 if backwards else 1]:
            new = _STEPS[self._mslab_kind](from_x[t], ops.dense(state[0], w_hh, b_hh), state)
            if lengths is None:
                outputs[t], state = new[0], new
            else:  # past its own end, a sequence gives zeros and keeps its state
                valid = (lengths > t).reshape((-1, 1))
                outputs[t] = ops.where(valid, new[0], 0)
                state = tuple(ops.where(valid, *pair) for pair in zip(new, state, strict=True))
        return ops.stack(outputs), state


class RNN(_RecurrentLayer):
    """The simplest recurrent layer: `h = tanh(Dense(x) + Dense(h))` at each step.

    Call it with x of shape (steps, batch, input_size), and if you like a first state and each
    sequence's length. It gives the top layer's h at every step, and every layer's last state.

    Args:
        batch_first: x and the output are (batch, steps, size). States keep their shape,
            (num_layers * directions, batch, hidden_size).
        dropout: the share dropped between layers in training.
        bidirectional: also read backwards, which makes the output twice as wide.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = float32,
        *,
        nonlinearity: str = "tanh",
    ) -> None:
        super().__init__(
            input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional,
            dtype,
        )  # fmt: skip
        self._mslab_kind = checks.choice("RNN.nonlinearity", nonlinearity, ("tanh", "relu"))


class GRU(_RecurrentLayer):
    """The gated recurrent unit. Used like `RNN`.

    The reset gate r and the update gate z are each `sigmoid(Dense(x) + Dense(h))`. With the
    candidate `n = tanh(Dense(x) + r * Dense(h))`, the next state is `(1 - z) * n + z * h`.
    """

    _mslab_kind = "gru"


class LSTM(_RecurrentLayer):
    """Long short-term memory. Used like `RNN`, but its state is (hidden state h, cell state c).

    The input, forget and output gates i, f and o are each `sigmoid(Dense(x) + Dense(h))`, and the
    cell gate g is the same with tanh. Then `c = f * c + i * g` and `h = o * tanh(c)`.
    """

    _mslab_kind = "lstm"
