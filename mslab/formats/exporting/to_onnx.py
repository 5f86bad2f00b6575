"""Writing a graph as an ONNX model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from mslab._base.notices import say
from mslab.formats.exporting.tracing import OPEN, cannot, unknown
from mslab.formats.exporting.wire import TYPE_NUMBERS, fill_tensor
from mslab.formats.protobuf import messages
from mslab.graph.ir import Graph, Node, Value
from mslab.kernels.window import Window

_IR_VERSION, _OPERATOR_SET = 8, 17
_FLOAT, _INT, _INTS = 1, 2, 7  # the kinds of attribute


@functools.cache
def _schema() -> SimpleNamespace:
    table = {
        "Model": "1 int64 ir_version, 2 string producer_name, 7 Graph graph, 8 Set* opset_import",
        "Set": "1 string domain, 2 int64 version",
        "Graph": "1 Node* node, 2 string name, 5 Tensor* initializer, 11 Info* input, "
        "12 Info* output",
        "Node": "1 string* input, 2 string* output, 3 string name, 4 string op_type, "
        "5 Attribute* attribute",
        "Attribute": "1 string name, 2 float f, 3 int64 i, 8 int64* ints, 20 int32 type",
        "Tensor": "1 int64* dims, 2 int32 data_type, 8 string name, 9 bytes raw_data",
        "Info": "1 string name, 2 Type type",
        "Type": "1 TensorType tensor_type",
        "TensorType": "1 int32 elem_type, 2 Shape shape",
        "Shape": "1 Size* dim",
        "Size": "1 int64 dim_value, 2 string dim_param",
    }
    return messages("onnx", table)


class _Call(NamedTuple):
    """An ONNX operator. Its inputs are Values, arrays and other calls."""

    operator: str
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]


def _call(operator: str, *inputs: Any, **attributes: Any) -> _Call:
    return _Call(operator, inputs, attributes)


def _ints(numbers: Any) -> np.ndarray:
    return np.array(numbers, np.int64)


def _cast(x: Any, dtype: np.dtype) -> _Call:
    return _call("Cast", x, to=TYPE_NUMBERS[dtype])


def _sliding(window: Window) -> dict[str, Any]:
    top, bottom, left, right = window.padding
    pads = (top, left, bottom, right)
    return {"kernel_shape": window.kernel, "strides": window.stride, "pads": pads}


def _conv_transpose(
    out: Value, x: Value, w: Value, window: Window, groups: int, size: Any
) -> _Call:
    spare = [
        length - (given - 1) * step - (kernel - 1) * gap - 1
        for length, given, step, kernel, gap in zip(
            window.padded_size(size), x.shape[2:], window.stride, window.kernel, window.dilation,
            strict=True,
        )
    ]  # fmt: skip
    how = {"group": groups, "dilations": window.dilation, "output_padding": spare}
    return _call("ConvTranspose", x, w, **how, **_sliding(window))


def _matmul(out: Value, a: Value, b: Value, transpose_a: bool, transpose_b: bool) -> _Call:
    if a.dtype.kind != "f":  # Gemm is for floats
        pairs = (a, transpose_a), (b, transpose_b)
        return _call("MatMul", *[_call("Transpose", x) if turned else x for x, turned in pairs])
    return _call("Gemm", a, b, transA=transpose_a, transB=transpose_b)


def _relu(out: Value, x: Value) -> _Call:
    return _call("Relu", x) if x.dtype.kind == "f" else _call("Max", x, np.zeros((), x.dtype))


def _bias_add(out: Value, x: Value, bias: Value) -> _Call:
    spread = _call("Reshape", bias, _ints([-1] + [1] * (len(x.shape) - 2)))
    return _call("Add", x, bias if len(x.shape) == 2 else spread)


def _sort(out: Value, x: Value, axis: int, descending: bool) -> _Call:
    size = _call("Shape", x, start=axis, end=axis + 1)
    order = _call("TopK", x, size, axis=axis, largest=descending)
    return _cast(order, out.dtype)


def _slice(out: Value, x: Value, cuts: tuple) -> _Call:
    axes, starts, stops, steps = map(_ints, zip(*cuts, strict=True))
    return _call("Slice", x, starts, stops, axes, steps)


def _renamed(operator: str, **fixed: Any) -> Callable[..., _Call]:
    return lambda out, *inputs, **attrs: _call(operator, *inputs, **attrs, **fixed)


def _reduction(operator: str) -> Callable[..., _Call]:
    return lambda out, x, axis, keepdims: _call(operator, x, axes=axis, keepdims=keepdims)


_SAME = """Abs Acosh Add Asin Asinh Atan Atanh Ceil Concat Cos Cosh Div Equal Erf Exp Floor Gather
    Greater Less Log LogSoftmax Mul Neg Pow Reciprocal Sigmoid Sign Sin Sinh Softmax Sqrt Sub Tan
    Tanh"""
_OTHER_NAMES = {
    "ACos": "Acos", "BatchMatMul": "MatMul", "Embedding": "Gather", "GatherD": "GatherElements",
    "GreaterEqual": "GreaterOrEqual", "IsNan": "IsNaN", "LessEqual": "LessOrEqual",
    "LogicalAnd": "And", "LogicalNot": "Not", "LogicalOr": "Or", "Maximum": "Max",
    "Minimum": "Min", "RealDiv": "Div", "Select": "Where",
}  # fmt: skip

# A rule takes the op's output, its inputs and its settings.
_RULES: dict[str, Callable[..., _Call]] = {
    **{name: _renamed(name) for name in _SAME.split()},
    **{ours: _renamed(theirs) for ours, theirs in _OTHER_NAMES.items()},
    **{name: _reduction(name) for name in ("ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin")},
    "ReduceSum": lambda out, x, axis, **how: _call("ReduceSum", x, _ints(axis), **how),
    "Argmax": _renamed("ArgMax"),
    "CumSum": lambda out, x, axis: _call("CumSum", x, _ints(axis)),
    "Sort": _sort,
    "ReLU": _relu,
    "Mod": _renamed("Mod", fmod=1),
    "Round": lambda out, x, decimals: _call("Round", x),
    "Cast": lambda out, x, dtype: _cast(x, dtype),
    "Reshape": lambda out, x, shape: _call(
        "Reshape", x, _ints(out.shape), allowzero=0 in out.shape
    ),
    "BroadcastTo": lambda out, x, shape: _call("Expand", x, abs(_ints(out.shape))),  # 1 keeps
    "Transpose": lambda out, x, axes: _call("Transpose", x, **{"perm": axes} if axes else {}),
    "Slice": _slice,
    "Pad": lambda out, x, widths, value: _call(
        "Pad", x, _ints(widths).T.ravel(), np.asarray(value).astype(x.dtype)
    ),
    "MatMul": _matmul,
    "BiasAdd": _bias_add,
    "Conv2D": lambda out, x, w, window, groups: _call(
        "Conv", x, w, group=groups, dilations=window.dilation, **_sliding(window)
    ),
    "Conv2DBackpropInput": _conv_transpose,
    "MaxPool": lambda out, x, window: _call("MaxPool", x, **_sliding(window)),
    "AvgPool": lambda out, x, window, scale: _call("AveragePool", x, **_sliding(window)),
    "BatchNormInfer": lambda out, *inputs, eps: _call(
        "BatchNormalization", *inputs, epsilon=float(eps)
    ),
}


# onnxruntime has an operator for fewer dtypes than ONNX allows. Those of the last row only move
# values, or take bools. Any other is there for all floats, int32 and int64.
_FLOAT32_ONLY = """ACos Acosh Asin Asinh Atan Atanh AvgPool Conv2D Conv2DBackpropInput Cosh Erf
    Sinh Tan"""
_FLOATS_ONLY = """BatchNormInfer Ceil Cos Exp Floor IsNan Log LogSoftmax MaxPool Reciprocal Round
    Sigmoid Sin Softmax Sqrt Tanh"""
_ALSO_UINT64 = """Abs Div Equal Greater GreaterEqual Less LessEqual Maximum Minimum Mod ReLU
    RealDiv Sign"""
_NEVER_UINT64 = "Argmax ReduceMax ReduceMean ReduceMin Sort"  # as int64, half would be negative
_ANY_DTYPE = """BroadcastTo Cast Concat Embedding Gather GatherD LogicalAnd LogicalNot LogicalOr
    Reshape Slice Transpose"""


def _working_dtype(node: Node) -> np.dtype:
    """The dtype in which the file computes this op: its own, or the nearest that can be run."""
    name, dtype = node.op.name, node.inputs[-1].dtype
    if name in _ANY_DTYPE.split() or dtype in (np.float16, np.float32):
        return dtype
    if name in _FLOAT32_ONLY.split():
        if node.outputs[0].dtype == np.float64:
            say(f"the file computes {name} in float32, as onnxruntime has none for float64.")
        return np.dtype(np.float32)
    if name in _FLOATS_ONLY.split() or dtype == np.float64:
        return np.dtype(np.float64)
    if dtype == np.uint64 and name in _NEVER_UINT64.split():
        what = f"It uses {name} on uint64, which onnxruntime cannot run."
        raise cannot(what, node.line, "Convert the tensor: x.astype(int64).")
    if dtype == np.uint64:
        return dtype if name in _ALSO_UINT64.split() else np.dtype(np.int64)
    return np.promote_types(dtype, np.int32)


class _Writer:
    def __init__(self, graph: Any, reserved: set[str]) -> None:
        self.graph, self.names, self._taken = graph, dict[Value, str](), reserved
        self.weights: list[Value] = []

    def new_name(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            name = f"{name}_"
        self._taken.add(name)
        return name

    def name_of(self, x: Any) -> str:
        if isinstance(x, _Call):
            return self.write(x)
        if isinstance(x, np.ndarray):
            return self._store(x, f"constant{len(self.graph.initializer)}")
        if x not in self.names:
            self.names[x] = self._store(x.array, x.name) if x.name else self.name_of(x.array)
            self.weights += [x] if x.kind == "state" else []
        return self.names[x]

    def _store(self, array: np.ndarray, wish: str) -> str:
        tensor = self.graph.initializer.add(name=self.new_name(wish))
        fill_tensor(tensor, array)
        return tensor.name

    def write(self, call: _Call, output: str = "") -> str:
        inputs = [self.name_of(x) for x in call.inputs]
        name = self.new_name(f"{call.operator}{len(self.graph.node)}")
        outputs = [output or name]
        if call.operator == "TopK":  # the values come first, and only the positions are wanted
            outputs.insert(0, self.new_name(f"{name}_values"))
        node = self.graph.node.add(op_type=call.operator, name=name, input=inputs, output=outputs)
        for key, value in call.attributes.items():
            if isinstance(value, tuple | list):
                node.attribute.add(name=key, type=_INTS, ints=value)
            elif isinstance(value, float):
                node.attribute.add(name=key, type=_FLOAT, f=value)
            else:
                node.attribute.add(name=key, type=_INT, i=int(value))
        return outputs[-1]

    def write_node(self, node: Node) -> None:
        if node.op.name not in _RULES:
            raise unknown(node, "ONNX")
        out, inputs, dtype = node.outputs[0], list(node.inputs), _working_dtype(node)
        if converts := dtype != inputs[-1].dtype:
            first = int(node.op.name == "Select")  # its condition stays
            inputs[first:] = [self._converted(x, dtype) for x in inputs[first:]]
        call = _RULES[node.op.name](out, *inputs, **node.attrs)
        self.names[out] = self.write(_cast(call, out.dtype) if converts else call)

    def _converted(self, x: Value, dtype: np.dtype) -> Value:
        converted = replace(x, dtype=dtype)
        self.names[converted] = self.write(_cast(x, dtype))
        return converted


def _declare(info: Any, value: Value, open_size: str) -> None:
    info.type.tensor_type.elem_type = TYPE_NUMBERS[value.dtype]
    shape = info.type.tensor_type.shape
    shape.SetInParent()  # a scalar has a shape too
    for size in value.shape:
        if size != OPEN:
            shape.dim.add(dim_value=size)
        else:
            shape.dim.add(dim_param=open_size or None)


def names(kind: str, given: Sequence[str] | None, count: int) -> list[str]:
    if not given:
        return [kind] if count == 1 else [f"{kind}{number}" for number in range(count)]
    if isinstance(given, str) or len(given) != count:
        raise ValueError(f"{kind}_names must be a list of {count} name(s), but is {given!r}.")
    return list(given)


def model(
    graph: Graph,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    open_names: dict[str, str] | None = None,
) -> Any:
    """The protobuf message. `open_names` says, by input or output, what its open size is called."""
    inputs = names("input", input_names, len(graph.inputs))
    outputs = names("output", output_names, len(graph.outputs))
    open_names = open_names or {}
    if len({*inputs, *outputs}) < len(inputs + outputs):
        raise ValueError(f"Inputs and outputs need different names, but got {inputs + outputs}.")
    if strangers := open_names.keys() - {*inputs, *outputs}:
        raise ValueError(f"dynamic_axes names {min(strangers)!r}, not one of {inputs + outputs}.")
    message = _schema().Model(ir_version=_IR_VERSION, producer_name="mslab")
    message.opset_import.add(domain="", version=_OPERATOR_SET)
    message.graph.name = "network"
    writer = _Writer(message.graph, {*inputs, *outputs})
    for value, name in zip(graph.inputs, inputs, strict=True):
        writer.names[value] = name
        _declare(message.graph.input.add(name=name), value, open_names.get(name, "batch"))
    for node in graph.nodes:
        writer.write_node(node)
    for value, name in zip(graph.outputs, outputs, strict=True):
        writer.write(_call("Identity", value), name)
        _declare(message.graph.output.add(name=name), value, open_names.get(name, ""))
    for value in writer.weights if keep_initializers_as_inputs or not export_params else ():
        _declare(message.graph.input.add(name=writer.names[value]), value, "")
    if not export_params:
        weights, stored = {writer.names[x] for x in writer.weights}, message.graph.initializer
        for place in reversed([i for i, tensor in enumerate(stored) if tensor.name in weights]):
            del stored[place]
    return message
