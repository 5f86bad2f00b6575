"""MindIR's protobuf messages, and tensors, which ONNX stores in the same way."""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np

from mslab.formats.protobuf import messages

MOST_BYTES = 2**31 - 1  # protobuf's limit for one message
MOST_NODES = 500_000  # ops and constants in a MindIR file
# A dtype's number in a tensor, and the other one by which an op such as Cast is told it.
_TYPES = {
    "bool": (9, 30), "int8": (3, 32), "int16": (5, 33), "int32": (6, 34), "int64": (7, 35),
    "uint8": (2, 37), "uint16": (4, 38), "uint32": (12, 39), "uint64": (13, 40),
    "float16": (10, 42), "float32": (1, 43), "float64": (11, 44),
}  # fmt: skip
TYPE_NUMBERS = {np.dtype(name): number for name, (number, _) in _TYPES.items()}
TYPE_IDS = {np.dtype(name): number for name, (_, number) in _TYPES.items()}
NCHW, SAME, VALID = 0, 1, 2  # how an op is told a layout and a pad_mode

# The kinds of attribute. Those of plain numbers are the same as their dtypes' numbers.
FLOAT, INT, STRING, BOOL, DOUBLE = 1, 7, 8, 9, 11
TENSOR, TENSORS, TUPLE, LIST, U_MONAD, IO_MONAD, NONE = 17, 19, 20, 21, 23, 24, 25

# A primitive of the older kind has its settings as attributes. A function takes them as inputs.
PRIMITIVE, FUNCTION = 1, 2

# These take nothing but tensors, and mslab's op of the same name is MindSpore's.
PLAIN_OPS = """ACos Abs Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Div Equal Erf Exp Floor
    Greater GreaterEqual IsNan Less LessEqual Log LogicalAnd LogicalNot LogicalOr Maximum Minimum
    Mod Mul Neg Pow ReLU RealDiv Reciprocal Select Sigmoid Sign Sin Sinh Sqrt Sub Tan Tanh"""


@functools.cache
def mindir() -> SimpleNamespace:
    table = {
        "Model": "1 string ir_version, 2 string producer_name, 5 string model_version, "
        "7 Graph graph, 8 Graph* functions, 10 bool little_endian, 12 Primitive* primitives, "
        "13 int64 mind_ir_version",
        "Graph": "1 Node* node, 2 string name, 3 Tensor* parameter, 5 Info* input, 6 Info* output",
        "Node": "1 string* input, 2 string* output, 3 string name, 4 string op_type, "
        "5 Attribute* attribute, 7 string domain",
        "Primitive": "1 string name, 2 string op_type, 3 Attribute* attribute, 5 int32 prim_type",
        "Attribute": "1 string name, 2 float f, 3 int64 i, 4 double d, 5 bytes s, 6 Tensor t, "
        "8 float* floats, 9 double* doubles, 10 int64* ints, 11 bytes* strings, "
        "12 Tensor* tensors, 16 int32 type, 17 Attribute* values",
        "Info": "1 string name, 2 Tensor* tensor, 4 string denotation, 5 Attribute attr_info",
        "Tensor": "1 int64* dims, 2 int32 data_type, 7 string name, 9 bytes raw_data, "
        "12 bytes external_data, 13 string ref_key, 16 int32 compression_type",
    }
    return messages("mind_ir", table)


def fill_tensor(message: Any, array: np.ndarray) -> None:
    message.dims.extend(array.shape)
    message.data_type = TYPE_NUMBERS[array.dtype]
    message.raw_data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
