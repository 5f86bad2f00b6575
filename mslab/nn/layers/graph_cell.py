"""GraphCell: a network that was read from a file, and so needs no class of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mslab._base.exports import internal
from mslab.dtype import as_dtype
from mslab.nn.cell import Cell
from mslab.parameter import Parameter
from mslab.tensor import Tensor


@internal
class Call(NamedTuple):
    """`result = function(*inputs)`, where the result and the inputs are names of values."""

    result: str
    op_name: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]


@internal
@dataclass(frozen=True, eq=False, repr=False)
class FuncGraph:
    """What `load` gives. It never changes, so that several cells can be made from one."""

    inputs: dict[str, tuple[tuple[int, ...], np.dtype]]  # a size below 0 is open
    weights: dict[str, tuple[str, np.ndarray]]  # each with its name as a Parameter
    constants: dict[str, Any]
    calls: tuple[Call, ...]
    output: str

    _mslab_parts = ()  # Graph mode need not look for changes in here

    def __repr__(self) -> str:
        return f"FuncGraph({self.takes()}: {len(self.calls)} ops, {len(self.weights)} parameters)"

    def takes(self) -> str:
        return ", ".join(_describe(shape, dtype) for shape, dtype in self.inputs.values())


def _describe(shape: tuple[int, ...], dtype: np.dtype) -> str:
    return f"{as_dtype(dtype)} {tuple(None if size < 0 else size for size in shape)}"


class GraphCell(Cell):
    """Runs the graph that `load` read from a MindIR file.

    Args:
        params_init: tensors, by parameter name, to use in place of the file's.

    It takes inputs of the shapes and dtypes that the file was exported with.

    >>> x = ops.ones((1, 4))
    >>> mindspore.export(nn.Dense(4, 2), x, file_name="net", file_format="MINDIR")
    >>> nn.GraphCell(mindspore.load("net.mindir"))(x).shape
    (1, 2)
    """

    def __init__(
        self,
        graph: FuncGraph,
        params_init: dict[str, Tensor] | None = None,
        obf_random_seed: None = None,
    ) -> None:
        super().__init__()
        if obf_random_seed is not None:
            raise NotImplementedError("Obfuscated graphs are left out, as in MindSpore 2.10.")
        if not isinstance(graph, FuncGraph):
            raise TypeError(
                f"GraphCell takes what load(file_name) returns, but got {type(graph).__name__}."
            )
        self.graph = graph
        for name, array in graph.weights.values():
            self._params[name] = Parameter(array, name)
        if not isinstance(params_init, dict | None):
            raise TypeError(f"params_init must be a dict, but got {type(params_init).__name__}.")
        for name, value in (params_init or {}).items():
            self.__replace(name, value)

    def __replace(self, name: str, value: Tensor) -> None:
        if not isinstance(name, str) or not isinstance(value, Tensor):
            raise TypeError(f"params_init holds Tensors by name, not {name!r}: {type(value)}.")
        if name not in self._params:
            raise ValueError(f"The graph has no parameter {name!r}, only {list(self._params)}.")
        own = self._params[name]
        if (own.shape, own.dtype) != (value.shape, value.dtype):
            raise ValueError(
                f"{name} is {own.dtype} {own.shape} in the graph, but {value.dtype} {value.shape} "
                "in params_init."
            )
        own.set_data(value)

    def construct(self, *inputs: Tensor) -> Any:
        graph = self.graph
        self.__check(inputs)
        values = {key: _fresh(constant) for key, constant in graph.constants.items()}
        values |= {key: self._params[name] for key, (name, _) in graph.weights.items()}
        values |= zip(graph.inputs, inputs, strict=True)
        last_use = {name: call for call in graph.calls for name in call.inputs}
        for call in graph.calls:
            try:
                values[call.result] = call.function(*[values[name] for name in call.inputs])
            except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
                raise RuntimeError(
                    f"The loaded graph failed at {call.op_name}: {error} If the input is right, "
                    "the file is damaged or uses the op in a way that mslab does not have."
                ) from error
            for name in call.inputs:
                if last_use[name] is call and name != graph.output:
                    values.pop(name, None)  # or a deep network would hold all its activations
        return values[graph.output]

    def __check(self, inputs: tuple) -> None:
        wanted = self.graph.inputs.values()
        if len(inputs) != len(wanted) or not all(isinstance(x, Tensor) for x in inputs):
            got = ", ".join(type(x).__name__ for x in inputs)
            raise TypeError(
                f"This graph takes the Tensors ({self.graph.takes()}), but got ({got})."
            )
        for x, (shape, dtype) in zip(inputs, wanted, strict=True):
            fits = x.ndim == len(shape) and all(
                size < 0 or size == given for size, given in zip(shape, x.shape, strict=True)
            )
            if not fits or x._data.dtype != dtype:
                other_batch = not fits and x.ndim == len(shape) and x.shape[1:] == shape[1:]
                advice = (
                    " For any batch size, export with the example "
                    f"Tensor(shape={[None, *shape[1:]]}, dtype={as_dtype(dtype)!r})."
                )
                raise RuntimeError(
                    f"This graph was exported for {_describe(shape, dtype)}, but got "
                    f"{_describe(x.shape, x._data.dtype)}.{advice if other_batch else ''}"
                )


def _fresh(constant: Any) -> Any:
    """Arrays become tensors at each call, so that changing an output cannot harm the graph."""
    if isinstance(constant, tuple):
        return tuple(map(_fresh, constant))
    return Tensor(constant) if isinstance(constant, np.ndarray) else constant
