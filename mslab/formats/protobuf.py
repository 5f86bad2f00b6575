"""Protobuf message classes made from a short table, so that no generated code is needed."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace


def messages(package: str, table: Mapping[str, str]) -> SimpleNamespace:
    """One class for each row, such as `{"Point": "1 float x, 2 string* tags, 3 Point next"}`.

    A field is its number, its type and its name. A star marks a repeated field. An enum is an
    `int32` on the wire, and a `oneof` is a set of ordinary fields.
    """
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
    for name, fields in table.items():
        message = file.message_type.add(name=name)
        for number, kind, field_name in map(str.split, fields.split(",")):
            label = Field.LABEL_REPEATED if kind.endswith("*") else Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.removesuffix("*")
            if kind in table:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()  # private, so that real MindSpore's names cannot clash
    pool.Add(file)
    described = {name: pool.FindMessageTypeByName(f"{package}.{name}") for name in table}
    return SimpleNamespace(
        **{name: message_factory.GetMessageClass(each) for name, each in described.items()}
    )
