"""Reading a MindIR file, which may be damaged or come from anybody.

The file is only data. Its ops are looked up in a fixed table, and every name, size and count is
checked before it is used.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from mslab.formats.exporting import wire
from mslab.formats.exporting.mindir_ops import OPS
from mslab.nn.layers.graph_cell import Call, FuncGraph

_DTYPES = {number: dtype for dtype, number in wire.TYPE_NUMBERS.items()}
_DTYPES[17] = np.dtype(np.float64)  # it has two numbers
_MOST_AXES = 32

# For each kind of plain attribute: its field when alone, its field inside a tuple, and its type.
_PLAIN: dict[int, tuple[str, str, Callable[[Any], Any]]] = {
    wire.FLOAT: ("f", "floats", float),
    wire.DOUBLE: ("d", "doubles", float),
    wire.BOOL: ("i", "ints", bool),
    wire.STRING: ("s", "strings", lambda text: text.decode(errors="replace")),
    **{wire.TYPE_NUMBERS[t]: ("i", "ints", int) for t in wire.TYPE_NUMBERS if t.kind in "iu"},
}
_OTHER_FILES = {
    b"PK\x03\x04": "It is a zip archive. Unpack it first.",
    b"\x1f\x8b": "It is compressed with gzip. Unpack it first.",
    b"version https://git-lfs": "It is a Git LFS pointer. Fetch the file itself: git lfs pull",
    b"<": "It is a web page or XML, perhaps a download's error message. Download it again.",
    b"\x08": "It looks like an ONNX file under another name. Run it with onnxruntime.",
}


class BadFile(Exception):
    """Why a file cannot be read."""


def _damaged(how: str) -> BadFile:
    return BadFile(f"It is damaged, or is not a MindIR file. {how} Export or download it again.")


def _unsupported(what: str) -> BadFile:
    return BadFile(
        f"{what} That is beyond mslab. Load it with real MindSpore, or export it with mslab."
    )


def read(path: Path) -> FuncGraph:
    size = path.stat().st_size
    if size > wire.MOST_BYTES:
        raise BadFile(f"It has {size:,} bytes, but a MindIR file holds under 2 GiB.")
    content = path.read_bytes()
    for start, reason in _OTHER_FILES.items():
        if content.startswith(start):
            raise BadFile(reason)
    try:
        model = wire.mindir().Model.FromString(content)
    except DecodeError:
        raise _damaged("It is cut short, or holds something else.") from None
    if len(model.graph.output) != 1 or not model.HasField("little_endian"):
        raise _damaged("It holds no whole graph." if content else "It is empty.")
    if len(model.graph.node) > wire.MOST_NODES:
        raise BadFile(
            f"It has more than {wire.MOST_NODES:,} ops and constants, which is the limit."
        )
    if model.functions:
        raise _unsupported("It has branches, loops or functions.")
    if not model.little_endian:
        raise _unsupported("It has big-endian numbers.")
    return _graph(model)


def _graph(model: Any) -> FuncGraph:
    graph, primitives = model.graph, {f"REF::{each.name}": each for each in model.primitives}
    known: set[str] = set()

    def new(name: str) -> str:
        if name in known:
            raise _damaged(f"Two values are called {name!r:.80}.")
        known.add(name)
        return name

    inputs = {new(info.name): _input(info) for info in graph.input}
    weights = {new(each.name): (_weight_name(each), _array(each)) for each in graph.parameter}
    if len({name for name, _ in weights.values()}) < len(weights):
        raise _damaged("Two parameters have the same name.")
    constants, calls = {}, []
    for node in graph.node:
        if len(node.output) != 1 or not known.issuperset(node.input):
            raise _damaged(f"{node.name!r:.80} is not joined to the rest.")
        if node.op_type == "Constant" and node.attribute:
            constants[new(node.output[0])] = _value(node.attribute[0])
        elif node.op_type in primitives:
            primitive = primitives[node.op_type]
            function = _function(primitive, len(node.input))
            calls.append(Call(new(node.output[0]), primitive.op_type, function, tuple(node.input)))
        elif not str(model.model_version).startswith("2.10"):
            raise _unsupported(f"It is in the dialect of MindSpore {model.model_version!r:.20}.")
        else:
            raise _damaged(f"The op {node.op_type!r:.80} is not described.")
    if graph.output[0].name not in known:
        raise _damaged("Nothing computes its output.")
    return FuncGraph(inputs, weights, constants, tuple(calls), graph.output[0].name)


_signature = functools.cache(inspect.signature)


def _function(primitive: Any, input_count: int) -> Callable[..., Any]:
    """The op with its settings filled in. Other attributes are notes for MindSpore's compiler."""
    name = primitive.op_type
    if name not in OPS:
        raise _unsupported(f"It uses the op {name!r:.80}.")
    signature = _signature(OPS[name])
    wanted = [key for key, each in signature.parameters.items() if each.kind is each.KEYWORD_ONLY]
    settings = {each.name: _value(each) for each in primitive.attribute if each.name in wanted}
    try:
        signature.bind(*range(input_count), **settings)
    except TypeError:
        raise _unsupported(
            f"It uses {name} with other inputs than MindSpore 2.10 gives it."
        ) from None
    return functools.partial(OPS[name], **settings)


def _value(attribute: Any) -> Any:
    kind = attribute.type
    if kind in _PLAIN:
        alone, in_tuple, convert = _PLAIN[kind]
        return convert(next(iter(getattr(attribute, in_tuple)), getattr(attribute, alone)))
    if kind in (wire.TUPLE, wire.LIST):
        return tuple(map(_value, attribute.values))  # protobuf limits the depth
    if kind == wire.TENSOR or (kind == wire.TENSORS and attribute.tensors):
        return _array(attribute.t if kind == wire.TENSOR else attribute.tensors[0])
    if kind in (wire.NONE, wire.U_MONAD, wire.IO_MONAD):  # a monad only keeps ops in order
        return None
    raise _unsupported(f"It has a constant of kind {kind}.")


def _input(info: Any) -> tuple[tuple[int, ...], np.dtype]:
    if len(info.tensor) != 1 or min(info.tensor[0].dims, default=0) < -1:
        raise _unsupported("It takes something other than tensors with a known number of axes.")
    return tuple(info.tensor[0].dims), _dtype(info.tensor[0])


def _weight_name(tensor: Any) -> str:
    name = tensor.ref_key or tensor.name
    if not isinstance(name, str) or not name:
        raise _damaged("A parameter has no readable name.")
    return name


def _dtype(tensor: Any) -> np.dtype:
    if tensor.data_type not in _DTYPES:
        raise _unsupported(f"It has a tensor of type number {tensor.data_type}.")
    return _DTYPES[tensor.data_type]


def _array(tensor: Any) -> np.ndarray:
    if tensor.HasField("external_data") or tensor.compression_type:
        raise _unsupported("It has weights that are compressed or kept in other files.")
    dtype, shape, content = _dtype(tensor), tuple(tensor.dims), tensor.raw_data
    sound = len(shape) <= _MOST_AXES and min(shape, default=0) >= 0
    if not sound or math.prod(shape) * dtype.itemsize != len(content):
        raise _damaged(f"A tensor of shape {shape!s:.80} has {len(content):,} bytes.")
    if math.prod(filter(None, shape)) > wire.MOST_BYTES:  # an empty one can have any other sizes
        raise _damaged(f"A tensor has the shape {shape!s:.80}.")
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype, copy=False).reshape(shape)
