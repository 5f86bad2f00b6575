"""MindSpore's summary files: protobuf messages, each in a frame with two checksums.

A frame is the message's length (8 bytes), a checksum of that (4), the message, and its checksum.
"""

from __future__ import annotations

import functools
import re
import struct
from types import SimpleNamespace

from mslab.formats import protobuf

VERSION = "MindSpore.Event:1"  # the first event of a summary file
FILE_NAME = re.compile(r"summary\.(\d+)")  # with the second in which the file was begun
LINEAGE_SUFFIX = "_lineage"
HEADER, FOOTER = struct.Struct("<QI"), struct.Struct("<I")

# MindSpore's numbers for the types of values.
DTYPES = {
    "bool": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint8": 6, "uint16": 7, "uint32": 8,
    "uint64": 9, "float16": 10, "float32": 11, "float64": 12, "complex64": 43, "complex128": 44,
    "bfloat16": 46,
}  # fmt: skip
STRING, TENSOR, TUPLE = 13, 14, 31
CONTROL_EDGE = 1

_SUMMARIES = {
    "Event": "1 double wall_time, 2 int64 step, 3 string version, 4 Graph graph_def, "
    "5 Summary summary",
    "Summary": "1 Value* value",
    "Value": "1 string tag, 3 float scalar_value, 4 Image image, 8 Tensor tensor, "
    "9 Histogram histogram",
    "Image": "1 int32 height, 2 int32 width, 3 int32 colorspace, 4 bytes encoded_image",
    "Histogram": "1 Bucket* buckets, 2 int64 nan_count, 3 int64 pos_inf_count, "
    "4 int64 neg_inf_count, 5 double max, 6 double min, 7 double sum, 8 int64 count",
    "Bucket": "1 double left, 2 double width, 3 int64 count",
    "Tensor": "1 int64* dims, 2 int32 data_type, 3 float* float_data, 4 int32* int32_data, "
    "5 int64* int64_data, 6 double* double_data, 7 uint64* uint64_data, 8 bytes raw_data",
}
_GRAPHS = {
    "Graph": "1 Node* node, 2 string name, 3 Parameter* parameters, 4 Output* outputs, "
    "5 Constant* const_vals",
    "Node": "1 Input* input, 2 string name, 3 string op_type, 4 string scope, "
    "5 Attribute* attribute, 6 Type output_type, 7 uint64 output_i, 8 string full_name, "
    "10 string instance_name",
    "Input": "1 string name, 2 int32 type",
    "Output": "1 string name, 2 Type type",
    "Parameter": "1 string name, 2 Type type, 3 Setting default_val",
    "Constant": "1 string key, 2 Setting value",
    "Attribute": "1 string name, 2 Setting value",
    "Setting": "1 int32 dtype, 2 bool bool_val, 3 int64 int_val, 4 uint64 uint_val, "
    "5 float float_val, 6 double double_val, 7 string str_val, 8 Tensor tensor_val, "
    "10 bool* bool_vals, 11 int64* int_vals, 12 uint64* uint_vals, 13 float* float_vals, "
    "14 double* double_vals, 15 string* str_vals, 16 Tensor* tensor_vals, 18 Setting* values, "
    "19 Constant* dict_val, 20 Type type_val",
    "Type": "1 int32 data_type, 2 TensorType tensor_type, 3 SequenceType sequence_type",
    "TensorType": "1 int32 elem_type, 2 Shape shape",
    "SequenceType": "1 Type* elem_types",
    "Shape": "1 Dimension* dim",
    "Dimension": "1 int64 size, 2 string name",
}
# A protobuf map is a list of entries on the wire, and that is how it appears here.
_LINEAGE = {
    "LineageEvent": "1 double wall_time, 2 int64 step, 3 string version, "
    "6 TrainLineage train_lineage, 7 EvaluationLineage evaluation_lineage, "
    "9 DatasetGraph dataset_graph, 10 UserDefinedInfo user_defined_info",
    "TrainLineage": "1 HyperParameters hyper_parameters, 2 TrainDataset train_dataset, "
    "3 Algorithm algorithm, 4 ModelFile model",
    "HyperParameters": "1 string optimizer, 2 float learning_rate, 3 string loss_function, "
    "4 int32 epoch, 5 string parallel_mode, 6 int32 device_num, 8 int32 batch_size",
    "TrainDataset": "1 string train_dataset_path, 2 int32 train_dataset_size",
    "Algorithm": "1 string network, 2 float loss",
    "ModelFile": "3 string path, 4 int64 size",
    "EvaluationLineage": "2 string metric, 3 ValidDataset valid_dataset",
    "ValidDataset": "1 string valid_dataset_path, 2 int32 valid_dataset_size",
    "UserDefinedInfo": "1 UserDefinedInfo* user_info, 2 DictEntry* map_dict, "
    "3 IntEntry* map_int32, 4 TextEntry* map_str, 5 DoubleEntry* map_double",
    "DatasetGraph": "1 DatasetGraph* children, 2 OperationParameter parameter, "
    "3 Operation* operations, 4 Operation sampler",
    "Operation": "1 OperationParameter operationParam, 2 int32* size, 3 float* weights",
    "OperationParameter": "1 TextEntry* mapStr, 2 TextsEntry* mapStrList, 3 BoolEntry* mapBool, "
    "4 IntEntry* mapInt, 5 DoubleEntry* mapDouble",
    "Texts": "1 string* strValue",
    "DictEntry": "1 string key, 2 UserDefinedInfo value",
    "IntEntry": "1 string key, 2 int32 value",
    "TextEntry": "1 string key, 2 string value",
    "TextsEntry": "1 string key, 2 Texts value",
    "BoolEntry": "1 string key, 2 bool value",
    "DoubleEntry": "1 string key, 2 double value",
}


@functools.cache
def messages() -> SimpleNamespace:
    """The classes, by name. A summary file holds `Event`s, and a lineage file `LineageEvent`s."""
    return protobuf.messages("mslab_summary", _SUMMARIES | _GRAPHS | _LINEAGE)


def encodable(text: str) -> str:
    """Protobuf takes only UTF-8, which the name of a file need not be."""
    return text.encode(errors="replace").decode()


def checksum(data: bytes) -> int:
    """CRC-32C, rotated and shifted so that a checksum of checksums still tells something."""
    import google_crc32c

    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(message: bytes) -> bytes:
    """One record, as it stands in the file."""
    header = HEADER.pack(len(message), checksum(len(message).to_bytes(8, "little")))
    return b"".join((header, message, FOOTER.pack(checksum(message))))


def unframe(data: bytes, start: int = 0) -> tuple[bytes, int]:
    """The message of the record at `start`, and where the next record begins.

    Raises EOFError if the record is not all there, and ValueError if a checksum is wrong.
    """
    body = start + HEADER.size
    if body > len(data):
        raise EOFError(f"The record at byte {start} is cut off.")
    length, expected = HEADER.unpack_from(data, start)
    if checksum(data[start : start + 8]) != expected:
        raise ValueError(f"The length of the record at byte {start} is damaged.")
    end = body + length
    if end + FOOTER.size > len(data):
        raise EOFError(f"The record at byte {start} is cut off.")
    if checksum(data[body:end]) != FOOTER.unpack_from(data, end)[0]:
        raise ValueError(f"The record at byte {start} is damaged.")
    return data[body:end], end + FOOTER.size
