"""The work behind `Dataset.save`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from mslab.formats.mindrecord.files import FileWriter

_STORED_AS = {
    **dict.fromkeys(["bool", "int8", "uint8", "int16", "uint16", "int32"], "int32"),
    **dict.fromkeys(["uint32", "int64", "uint64"], "int64"),
    **{"float16": "float32", "float32": "float32", "float64": "float64"},
}


def save(rows: Iterable[dict[str, Any]], file_name: Any, num_files: int) -> None:
    """The first row decides the schema. A later one that does not fit it leaves no file."""
    writer, schema = FileWriter(file_name, num_files), None
    for number, columns in enumerate(rows):
        row = {name.replace("/", "_"): value for name, value in columns.items()}
        fields = {name: _field(name, value) for name, value in row.items()}
        if schema is None:
            writer.add_schema(schema := fields, "mindrecord")
        if fields != schema:
            raise RuntimeError(
                f"Row {number} has the form {fields}, but the first has {schema}. Only a column's "
                "first axis may vary, so resize, pad or cast in a `map` before `save`."
            )
        writer.write_raw_data([{name: _stored(row[name], fields[name]) for name in row}])
    if schema is None:
        raise RuntimeError("The dataset has no rows to save.")
    writer.commit()


def _field(name: str, value: Any) -> dict[str, Any]:
    value = np.asarray(value)
    if value.dtype.kind == "U" and value.ndim == 0:
        return {"type": "string"}
    if value.dtype.kind == "S" and value.size == 1:
        return {"type": "bytes"}
    if value.dtype.name not in _STORED_AS:
        raise RuntimeError(
            f"MindRecord holds numbers, arrays of them and single texts, but the column {name!r} "
            f"is {value.dtype} {value.shape}. Convert it in a `map`, or leave it out by `project`."
        )
    shape = {"shape": [-1, *value.shape[1:]]} if value.ndim else {}
    return {"type": _STORED_AS[value.dtype.name], **shape}


def _stored(value: np.ndarray, field: dict[str, Any]) -> Any:
    if field["type"] == "bytes":  # `item` would drop zeros at the end
        return value.tobytes()
    if value.dtype == bool:
        return value.astype(np.int32)
    return value.item() if field["type"] == "string" else value
