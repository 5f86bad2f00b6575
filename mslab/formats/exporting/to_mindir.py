"""Writing a graph as a MindIR model, in the dialect of MindSpore 2.10."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mslab.formats.exporting import wire
from mslab.formats.exporting.tracing import OPEN, cannot, fixed_batch, unknown
from mslab.graph.ir import Graph, Node, Value
from mslab.kernels.window import Window

_GRAPH = "network"
_OLDER_PRIMITIVES = {
    "Conv2D", "Conv2DTranspose", "IsNan", "MakeTuple", "MaxPool", "Mod", "PadV3", "Sort",
    "TupleGetItem",
}  # fmt: skip


class _Call(NamedTuple):
    """A MindIR op. Its inputs are Values, arrays, plain settings and other calls."""

    operator: str
    gives: Any  # a Value with the result's shape and dtype, or a tuple of them
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]


def _call(operator: str, gives: Any, *inputs: Any, **attributes: Any) -> _Call:
    return _Call(operator, gives, inputs, attributes)


def _item(several: _Call, place: int) -> _Call:
    return _call("TupleGetItem", several.gives[place], several, place)


def _tuple(items: list[Any]) -> _Call:
    return _call("MakeTuple", tuple(getattr(x, "gives", x) for x in items), *items)


def _retyped(value: Value, dtype: Any) -> Value:
    return Value("result", value.shape, np.dtype(dtype), value.order)


def _filters(w: Value, window: Window, groups: int) -> dict[str, Any]:
    return {
        "out_channel": w.shape[0], "kernel_size": window.kernel, "mode": 1, "format": "NCHW",
        "pad_mode": "pad", "pad": window.padding, "pad_list": window.padding,
        "stride": (1, 1, *window.stride), "dilation": (1, 1, *window.dilation),
        "group": groups, "groups": groups,
    }  # fmt: skip


def _max_pool(out: Value, x: Value, window: Window) -> _Call:
    how = {"kernel_size": (1, 1, *window.kernel), "strides": (1, 1, *window.stride)}
    return _call("MaxPool", out, x, pad_mode="VALID", format="NCHW", **how)


def _batch_norm(out: Value, x: Value, *channels: Value, eps: float) -> _Call:
    gives = (out, *[channels[0]] * 4)  # the other four matter only in training
    return _item(_call("BatchNorm", gives, x, *channels, False, float(eps), 0.1, wire.NCHW), 0)


def _sort(out: Value, x: Value, axis: int, descending: bool) -> _Call:
    gives = (x, _retyped(out, np.int32))
    order = _item(_call("Sort", gives, x, axis=axis, descending=bool(descending)), 1)
    return _call("Cast", out, order, wire.TYPE_IDS[out.dtype])


def _slice(out: Value, x: Value, cuts: tuple) -> _Call:
    by_axis = {axis: ends for axis, *ends in cuts}
    axes = range(len(x.shape))
    starts, stops, steps = zip(*(by_axis.get(axis, (0, 0, 1)) for axis in axes), strict=True)
    whole = sum(1 << axis for axis in axes if axis not in by_axis)
    return _call("StridedSlice", out, x, starts, stops, steps, whole, whole, 0, 0, 0)


def _pad(out: Value, x: Value, widths: Any, value: float) -> _Call:
    last_axis_first = tuple(int(width) for pair in reversed(widths) for width in pair)
    filling = np.asarray(value).astype(x.dtype)
    return _call(
        "PadV3", out, x, last_axis_first, filling, mode="constant", paddings_contiguous=True
    )


def _transpose(out: Value, x: Value, axes: Any) -> _Call:
    return _call("Transpose", out, x, tuple(axes or reversed(range(len(x.shape)))))


def _tanh(out: Value, x: Value) -> _Call:
    """MindSpore's own Tanh for float32 is off by up to 1e-4 on a CPU, but its Sigmoid is not."""
    if out.dtype != np.float32:
        return _call("Tanh", out, x)
    one, two = np.array(1, out.dtype), np.array(2, out.dtype)
    half = _call("Sigmoid", out, _call("Mul", out, x, two))
    return _call("Sub", out, _call("Mul", out, half, two), one)


def _plain(operator: str) -> Callable[..., _Call]:
    return lambda out, *inputs: _call(operator, out, *inputs)


def _reduction(operator: str, *more: Any) -> Callable[..., _Call]:
    return lambda out, x, axis, keepdims: _call(operator, out, x, axis, bool(keepdims), *more)


# A rule takes the op's output, its inputs and its settings.
_RULES: dict[str, Callable[..., _Call]] = {
    **{name: _plain(name) for name in wire.PLAIN_OPS.split()},
    **{name: _reduction(name) for name in ("ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin")},
    "ReduceSum": _reduction("ReduceSum", False),
    "Argmax": lambda out, x, axis, keepdims: _call(
        "Argmax", out, x, axis, wire.TYPE_IDS[out.dtype]
    ),
    "CumSum": lambda out, x, axis: _call("CumSum", out, x, axis, False, False),
    "Sort": _sort,
    "Tanh": _tanh,
    "Softmax": lambda out, x, axis: _call("Softmax", out, x, (axis,)),
    "LogSoftmax": lambda out, x, axis: _call("LogSoftmax", out, x, axis),
    "Round": lambda out, x, decimals: _call("Round", out, x, 0),
    "Cast": lambda out, x, dtype: _call("Cast", out, x, wire.TYPE_IDS[dtype]),
    "Reshape": lambda out, x, shape: _call("Reshape", out, x, out.shape),
    "BroadcastTo": lambda out, x, shape: _call("BroadcastTo", out, x, out.shape),
    "Transpose": _transpose,
    "Concat": lambda out, *parts, axis: _call("Concat", out, _tuple(list(parts)), axis),
    "Gather": lambda out, x, index, axis: _call("Gather", out, x, index, axis, 0),
    "Embedding": lambda out, x, index: _call("Gather", out, x, index, 0, 0),
    "GatherD": lambda out, x, index, axis: _call("GatherD", out, x, axis, index),
    "Slice": _slice,
    "Pad": _pad,
    "MatMul": lambda out, a, b, transpose_a, transpose_b: _call(
        "MatMul", out, a, b, bool(transpose_a), bool(transpose_b)
    ),
    "BatchMatMul": _plain("MatMulExt"),
    "BiasAdd": lambda out, x, bias: _call("BiasAdd", out, x, bias, wire.NCHW),
    "Conv2D": lambda out, x, w, **how: _call("Conv2D", out, x, w, **_filters(w, **how)),
    "Conv2DBackpropInput": lambda out, x, w, size, **how: _call(
        "Conv2DTranspose", out, x, w, out.shape, **_filters(w, **how)
    ),
    "MaxPool": _max_pool,
    "AvgPool": lambda out, x, window, scale: _call(
        "AvgPool", out, x, window.kernel, window.stride, wire.VALID, wire.NCHW
    ),
    "BatchNormInfer": _batch_norm,
}


def _fill(attribute: Any, value: Any, in_tuple: bool = False) -> None:
    """A number or text has one field when it stands alone, and another inside a tuple."""
    if isinstance(value, np.ndarray):
        attribute.type = wire.TENSORS
        wire.fill_tensor(attribute.tensors.add(name="value0"), value)
    elif isinstance(value, tuple | list):
        attribute.type = wire.TUPLE
        for each in value:
            _fill(attribute.values.add(), each, in_tuple=True)
    elif isinstance(value, str):
        attribute.type, attribute.s = wire.STRING, value.encode()
    elif isinstance(value, float):
        attribute.type, attribute.f = wire.FLOAT, value
    elif in_tuple:
        attribute.type = wire.INT
        attribute.ints.append(int(value))
    else:
        attribute.type, attribute.i = wire.BOOL if isinstance(value, bool) else wire.INT, int(value)


def _describe(attribute: Any, gives: Any) -> None:
    if isinstance(gives, tuple):
        attribute.type = wire.TUPLE
        for each in gives:
            _describe(attribute.values.add(), each)
    else:
        attribute.type = wire.TENSORS
        attribute.tensors.add(dims=gives.shape, data_type=wire.TYPE_NUMBERS[gives.dtype])


class _Writer:
    def __init__(self, message: Any) -> None:
        self.message, self.graph, self.names = message, message.graph, dict[Value, str]()

    def name_of(self, x: Any) -> str:
        if isinstance(x, _Call):
            return self.write(x)
        if not isinstance(x, Value):
            node = self._node("Constant", [])
            _fill(node.attribute.add(name="value"), x)
            return node.name
        if x not in self.names:
            self.names[x] = self._weight(x) if x.kind == "state" else self.name_of(x.array)
        return self.names[x]

    def _weight(self, value: Value) -> str:
        tensor = self.graph.parameter.add(name=f"{_GRAPH}:{value.name}", ref_key=value.name)
        wire.fill_tensor(tensor, np.asarray(value.array))
        return tensor.name

    def _node(self, op_type: str, inputs: list[str]) -> Any:
        name = f"{_GRAPH}:node:{len(self.graph.node)}"
        return self.graph.node.add(op_type=op_type, name=name, input=inputs, output=[name])

    def write(self, call: _Call) -> str:
        inputs = [self.name_of(x) for x in call.inputs]
        number = len(self.message.primitives)
        primitive = self.message.primitives.add(
            name=f"{call.operator}:{number}",
            op_type=call.operator,
            prim_type=wire.PRIMITIVE if call.operator in _OLDER_PRIMITIVES else wire.FUNCTION,
        )
        for key, value in call.attributes.items():
            _fill(primitive.attribute.add(name=key), value)
        node = self._node(f"REF::{primitive.name}", inputs)
        node.domain = f"Default/{call.operator}-op{number}"
        _describe(node.attribute.add(name="shape"), call.gives)
        return node.name

    def write_node(self, node: Node) -> None:
        if node.op.name not in _RULES:
            raise unknown(node, "MindIR")
        if node.op.name == "Conv2DBackpropInput" and OPEN in node.outputs[0].shape:
            raise fixed_batch(node)  # it is told the shape of its result
        call = _RULES[node.op.name](node.outputs[0], *node.inputs, **node.attrs)
        self.names[node.outputs[0]] = self.write(call)


def model(graph: Graph, nesting: Any) -> Any:
    """The protobuf message. `nesting` is the tuples around the outputs, with None for each."""
    message = wire.mindir().Model(
        ir_version="1.1",
        producer_name="mslab",
        model_version="2.10.0",
        mind_ir_version=3,
        little_endian=True,
    )
    message.graph.name = _GRAPH
    writer = _Writer(message)
    for number, value in enumerate(graph.inputs):
        info = message.graph.input.add(name=f"{_GRAPH}:input:{number}")
        info.tensor.add(dims=value.shape, data_type=wire.TYPE_NUMBERS[value.dtype])
        writer.names[value] = info.name
    for node in graph.nodes:
        writer.write_node(node)
    outputs = iter(graph.outputs)

    def returned(nested: Any) -> Any:
        if nested is not None:
            return _tuple([returned(each) for each in nested])
        value = next(outputs)
        return value if value.kind == "result" else _call("Identity", value, value)

    result = returned(nesting)
    info = message.graph.output.add(name=writer.name_of(result))
    if isinstance(gives := getattr(result, "gives", result), Value):
        info.tensor.add(dims=gives.shape, data_type=wire.TYPE_NUMBERS[gives.dtype])
    else:
        info.denotation = "Tuple"
        _describe(info.attr_info, gives)
    if len(message.graph.node) > wire.MOST_NODES:
        raise cannot(
            f"It has over {wire.MOST_NODES:,} ops and constants.", None, "Shorten its loops."
        )
    return message
