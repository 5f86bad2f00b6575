"""Recurrent layers: they read a sequence step by step, and carry a state from step to step."""

from __future__ import annotations

import math
from typing import Any

from mslab import ops
from mslab._base import checks
from mslab.dtype import Type, float32
from mslab.initializer import Uniform, initializer
from mslab.kernels.recurrence import GATES
from mslab.nn.calling import cast
from mslab.nn.cell import Cell
from mslab.nn.layers.basic import Dropout
from mslab.ops import expect
from mslab.ops.arguments import as_tensor
from mslab.ops.nn.recurrence import STEPS, State, recurrent
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor


class _Recurrent(Cell):
    _mslab_kind = "tanh"

    def __init__(self, input_size: int, hidden_size: int, has_bias: bool) -> None:
        super().__init__()
        self.input_size = checks.plain_int(f"{self.cls_name}.input_size", input_size)
        self.hidden_size = checks.plain_int(f"{self.cls_name}.hidden_size", hidden_size)
        self.has_bias = checks.flag(f"{self.cls_name}.has_bias", has_bias)

    def _mslab_new_parameter(self, name: str, dtype: Type, *columns: int) -> Any:
        shape = (GATES[self._mslab_kind] * self.hidden_size, *columns)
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
        state = STEPS[self._mslab_kind](from_x, from_h, state)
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
    """One step of a `GRU`: from x (batch, input_size) and h (batch, hidden_size), the next h.

    >>> cell, h = nn.GRUCell(3, 8), ops.zeros((2, 8))
    >>> for x in ops.ones((5, 2, 3)):  # 5 steps of a batch of 2
    ...     h = cell(x, h)
    >>> h.shape
    (2, 8)
    """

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
        if not len(x):
            raise ValueError(f"{self.cls_name} needs at least one step, but the sequence is empty.")
        valid = None if seq_length is None else ops.arange(len(x))[:, None] < seq_length
        first, last = ops.stack([part.astype(x.dtype, copy=False) for part in initial], 1), []
        for depth in range(self.num_layers):
            x, outputs = self.dropout_op(x) if depth else x, []
            for index in range(depth * directions, (depth + 1) * directions):
                output, final = self.__read(x, valid, first[index], index)
                outputs.append(output)
                last.append(final)
            x = ops.cat(outputs, 2) if self.bidirectional else outputs[0]
        state = ops.unstack(ops.stack(last, 1))
        x = x.swapaxes(0, 1) if self.batch_first else x
        return x, state if self._mslab_kind == "lstm" else state[0]

    def __read(self, x: Tensor, valid: Any, first: Tensor, index: int) -> tuple[Tensor, Tensor]:
        """One layer's pass over the sequence in one direction. Its weights are number `index`."""
        lists = (self.w_ih_list, self.w_hh_list, self.b_ih_list, self.b_hh_list)
        weights = [cast(self, each[index]) for each in lists if each]
        expect.like_weight(self.cls_name, x, weights[0])
        weights += [] if self.has_bias else [ops.zeros(len(weights[0]), x.dtype)] * 2
        mask = ops.ones(x.shape[:2], x.dtype) if valid is None else valid.astype(x.dtype)
        reverse = self.bidirectional and index % 2 == 1
        states, _ = recurrent(x, mask, first, *weights, kind=self._mslab_kind, reverse=reverse)
        output, last = (states[0, :-1], states[:, 0]) if reverse else (states[0, 1:], states[:, -1])
        return output if valid is None else ops.where(valid[..., None], output, 0), last


class RNN(_RecurrentLayer):
    """The simplest recurrent layer: `h = tanh(Dense(x) + Dense(h))` at each step.

    Call it with x of shape (steps, batch, input_size), and if you like a first state and each
    sequence's length. It gives the top layer's h at every step, and every layer's last state.

    Args:
        batch_first: x and the output are (batch, steps, size). States keep their shape,
            (num_layers * directions, batch, hidden_size).
        dropout: the share dropped between layers in training.
        bidirectional: also read backwards, which makes the output twice as wide.

    >>> output, h = nn.RNN(3, 8)(ops.ones((5, 2, 3)))  # 5 steps of a batch of 2
    >>> output.shape, h.shape
    ((5, 2, 8), (1, 2, 8))
    >>> print((output[-1] == h[0]).all())
    True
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

    >>> output, h = nn.GRU(3, 8, batch_first=True)(ops.ones((2, 5, 3)))  # 2 sequences of 5 steps
    >>> output.shape, h.shape
    ((2, 5, 8), (1, 2, 8))
    """

    _mslab_kind = "gru"


class LSTM(_RecurrentLayer):
    """Long short-term memory. Used like `RNN`, but its state is (hidden state h, cell state c).

    The input, forget and output gates i, f and o are each `sigmoid(Dense(x) + Dense(h))`, and the
    cell gate g is the same with tanh. Then `c = f * c + i * g` and `h = o * tanh(c)`.

    >>> output, (h, c) = nn.LSTM(3, 8)(ops.ones((5, 2, 3)))  # 5 steps of a batch of 2
    >>> output.shape, h.shape, c.shape
    ((5, 2, 8), (1, 2, 8), (1, 2, 8))
    """

    _mslab_kind = "lstm"
