"""MindRecord files. Those in `files/` were made by `write`, once with each framework."""

import importlib
import os
import tempfile

import numpy as np

from oracle.table import HERE, Table, ms

ds, mr = (importlib.import_module(f"{ms.__name__}.{name}") for name in ("dataset", "mindrecord"))
table = Table()

SCHEMA = {
    "name": {"type": "string"},
    "label": {"type": "int32"},
    "weight": {"type": "float32"},
    "data": {"type": "bytes"},
    "ids": {"type": "int64", "shape": [-1]},
    "box": {"type": "float64", "shape": [2, 1]},
}


def row(number):
    return {
        "name": f"猫{number}",
        "label": number % 3,
        "weight": number / 4,
        "data": bytes([number, 0, 0]),
        "ids": np.array([-129, 2**40, 127, -(2**31), 70000, -1][: number % 6 + 1]),
        "box": np.array([[number], [0.1]]),
    }


def write(path, shards=1, schema=SCHEMA, calls=(5, 2), **options):
    writer = mr.FileWriter(str(path), shards, **options)
    writer.set_header_size(2**14)
    writer.set_page_size(2**15)
    writer.add_schema(schema, "pets")
    numbers = iter(range(sum(calls)))
    for count in calls:
        writer.write_raw_data([row(next(numbers)) for _ in range(count)])
    writer.commit()
    return str(path)


def shown(value):
    if value.dtype.kind == "S":
        return value.shape, value.tobytes()
    return value.tolist() if value.dtype.kind == "U" else value


def contents(files, **options):
    data = ds.MindDataset(files, **{"shuffle": None if "sampler" in options else False} | options)
    rows = data.create_tuple_iterator(num_epochs=1, output_numpy=True)
    return data.get_col_names(), data.get_dataset_size(), [list(map(shown, row)) for row in rows]


def names(files, **options):
    return contents(files, columns_list=["name"], **options)


def read(files, **options):
    reader = mr.FileReader(files, **options)
    return reader.len(), [sorted(each.items()) for each in reader.get_next()]


def in_a_folder(function):
    def case():
        with tempfile.TemporaryDirectory() as folder:
            return function(os.path.join(folder, "a"))

    return case


def appended(path):
    writer = mr.FileWriter.open_for_append(write(path, calls=[2]))
    writer.write_raw_data([row(9)])
    writer.commit()
    return contents(path)


def with_a_bad_row(path):
    writer = mr.FileWriter(path)
    writer.add_schema(SCHEMA)
    writer.write_raw_data([row(0), {"name": "x"}, row(1) | {"label": "x"}, row(2)])
    writer.commit()
    return names(path)


def saved(path):
    kinds = ["int8", "uint8", "uint32", "int64", "float32", "float64"]
    columns = {kind: np.arange(8).reshape(2, 2, 2).astype(kind) for kind in kinds}
    columns |= {f"one_{kind}": np.arange(2).astype(kind) for kind in [*kinds, "bool"]}
    ds.NumpySlicesDataset(columns | {"text": ["a", "猫"]}, shuffle=False).save(path)
    return contents(path)


def only(*fields):
    return {name: SCHEMA[name] for name in fields}


CASES = {
    "written_and_read": lambda path: (contents(write(path)), read(path)),
    "only_scalars": lambda path: contents(write(path, schema=only("label"), calls=[2])),
    "only_one_blob": lambda path: contents(write(path, schema=only("ids"), calls=[2])),
    "some_columns": lambda path: contents(write(path, calls=[2]), columns_list=["name", "box"]),
    "reader_columns": lambda path: read(write(path, calls=[2]), columns=["label", "ids"]),
    "all_shards": lambda path: names(write(path, 2, calls=[6]) + "1"),
    "listed_shard": lambda path: names([write(path, 2, calls=[6]) + "1"]),
    "shard_names": lambda path: sorted(os.listdir(os.path.dirname(write(path, 11, calls=[11])))),
    "num_samples": lambda path: names(write(path), num_samples=2),
    "one_of_two_devices": lambda path: names(write(path), num_shards=2, shard_id=1),
    "padded": lambda path: names(
        write(path), num_shards=2, shard_id=1, padded_sample={"name": "-"}, num_padded=1
    ),
    "sampler": lambda path: names(write(path), sampler=ds.SubsetSampler([4, 1])),
    "overwritten": lambda path: names(write(write(path), calls=[1], overwrite=True)),
    "appended": appended,
    "with_a_bad_row": with_a_bad_row,
    "saved": saved,
    "saved_again": lambda path: (
        ds.MindDataset(write(path), shuffle=False).save(path + "b"),
        read(path + "b"),
    ),
}
for name, function in CASES.items():
    table.add(name, in_a_folder(function))

REFUSED = {
    "exists": lambda path: write(write(path)),
    "missing": contents,
    "unknown_column": lambda path: contents(write(path), columns_list=["nam"]),
}
for name, function in REFUSED.items():
    table.add(name, in_a_folder(function), raises=True)

for author in ("mindspore", "mslab"):
    path = str(HERE / "files" / f"by_{author}.mindrecord")
    table.add(f"file_by_{author}", lambda path=path: (contents(path), read(path)))
