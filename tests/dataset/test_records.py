"""What the comparison with MindSpore in tests/oracle leaves open about MindRecord files."""

import io
import os
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from mslab.mindrecord import Cifar10ToMR, FileReader, FileWriter
from PIL import Image

import mslab.dataset as ds
from oracle.cases.records import SCHEMA, row, write
from oracle.table import HERE


def column(files, name, **options):
    data = ds.MindDataset(files, [name], **options)
    return [value.tolist() for (value,) in data.create_tuple_iterator(output_numpy=True)]


def test_we_still_write_the_file_that_mindspore_has_read(tmp_path):
    def index(path):
        with closing(sqlite3.connect(f"{path}.db")) as database:
            return list(database.iterdump())

    read_there = HERE / "files" / "by_mslab.mindrecord"
    fresh = Path(write(tmp_path / read_there.name))
    assert fresh.read_bytes() == read_there.read_bytes()
    assert index(fresh) == index(read_there)


def test_rows_over_many_pages_and_shards_come_back(tmp_path):
    random, writer = np.random.default_rng(0), FileWriter(tmp_path / "中文 name", 3)
    rows = [
        row(number % 256) | {"name": "x" * size, "data": random.bytes(3 * size + 1)}
        for number, size in enumerate(random.integers(3000, size=300))
    ]
    writer.set_page_size(2**15)
    writer.add_schema(SCHEMA)
    writer.write_raw_data(rows)
    writer.commit()
    np.testing.assert_equal(list(FileReader(tmp_path / "中文 name2").get_next()), rows)


def test_a_file_of_arrays_alone_has_no_index_fields(tmp_path):
    path = tmp_path / "arrays"
    writer = FileWriter(path)
    writer.add_schema({"x": {"type": "float32", "shape": [2]}})
    writer.write_raw_data([{"x": np.float32([1, 2])}])
    writer.commit()
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = data[8:end].replace(b'"index_fields":[]', b'"index_fields":null')  # as MindSpore does
    assert b'"index_fields":null' in header
    path.write_bytes(len(header).to_bytes(8, "little") + header + data[8 + len(header) :])
    assert column(path, "x") == [[1, 2]]


def edit(change, ending=""):
    def damage(path):
        file = Path(f"{path}{ending}")
        file.write_bytes(change(file.read_bytes()))

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (os.remove, "There is no file"),
        (edit(lambda data: b""), "is empty"),
        (edit(lambda data: bytes(len(data))), "has no header"),
        (edit(lambda data: b"<html>Not found</html>"), "is no MindRecord file"),
        (edit(lambda data: data[:100]), "cut short within its header"),
        (edit(lambda data: data[:-1]), r"cut short: it has \d+ of \d+ bytes"),
        (edit(lambda data: data.replace(b'"page":', b'"page";')), "header .* is damaged"),
        (edit(lambda data: data.replace(b"int64", b"int65")), "header .* is damaged"),
        (edit(lambda data: data.replace(b'"3.0"', b'"9.0"')), "version '9.0'"),
        (edit(lambda data: data.replace(b"\xa5label", b"\xc1label")), r"Row \d .* is damaged"),
        (edit(lambda data: data[: 2**14] + b"\n" + data[2**14 :]), "not where its index says"),
        (lambda path: os.remove(f"{path}.db"), r"index .*a\.db' is missing"),
        (edit(lambda data: data[:5000], ".db"), "index .* is damaged"),
        (edit(lambda data: b"", ".db"), "index .* is damaged"),
        (lambda path: os.replace(write(f"{path}2") + ".db", f"{path}.db"), "belongs to another"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(damage, cause, tmp_path):
    damage(write(tmp_path / "a"))
    with pytest.raises((RuntimeError, ValueError), match=cause):
        column(tmp_path / "a", "name")


def test_any_changed_byte_gives_rows_or_a_message(tmp_path):
    path, random = Path(write(tmp_path / "a")), np.random.default_rng(0)
    whole = path.read_bytes()
    for place in random.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)), 200):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            assert len(list(FileReader(path).get_next())) == 7
        except RuntimeError as error:
            assert str(path) in str(error)


def test_shards_say_what_to_give(tmp_path):
    path = write(tmp_path / "a", 2)
    with pytest.raises(ValueError, match=r"Give its first shard, '.*a0'"):
        ds.MindDataset(path)
    os.remove(path + "1")
    with pytest.raises(RuntimeError, match="a1 is missing"):
        ds.MindDataset(path + "0")
    assert len(ds.MindDataset([path + "0"])) == 4


def test_an_old_file_stays_until_the_commit(tmp_path, capsys):
    path = write(tmp_path / "a")
    writer = FileWriter(path, overwrite=True)
    writer.add_schema(SCHEMA)
    writer.write_raw_data([row(8), row(9) | {"label": 2**31}])
    assert "Row 1 cannot be written. Its field 'label'" in capsys.readouterr().err
    assert len(column(path, "name")) == 7
    writer.commit()
    assert column(path, "name") == ["猫8"]
    assert sorted(os.listdir(tmp_path)) == ["a", "a.db"]


def test_the_ways_to_shuffle_and_sample(tmp_path):
    path = write(tmp_path / "a", 2, calls=[40]) + "0"
    ordered = column(path, "weight", shuffle=False)
    mixed, within = column(path, "weight"), column(path, "weight", shuffle=ds.Shuffle.INFILE)
    assert mixed != ordered == sorted(mixed)
    assert within != ordered == sorted(within[:20]) + sorted(within[20:])
    assert column(path, "weight", shuffle=ds.Shuffle.FILES) in (
        ordered,
        ordered[20:] + ordered[:20],
    )
    assert column(path, "label", sampler=ds.PKSampler(2)) == [0, 0, 1, 1, 2, 2]


def test_pictures_can_be_decoded_after_saving(tmp_path):
    Image.new("RGB", (3, 2), (1, 2, 3)).save(png := io.BytesIO(), "PNG")
    ds.GeneratorDataset([png.getvalue()], "image").save(tmp_path / "a")
    ((image,),) = ds.MindDataset(tmp_path / "a").map(ds.vision.Decode())
    assert image.tolist() == [[[1, 2, 3]] * 3] * 2


def test_a_save_that_fails_leaves_no_file(tmp_path):
    data = ds.GeneratorDataset([np.ones((1, 2)), np.ones((1, 3))], "x")
    with pytest.raises(RuntimeError, match="Row 1 has the form"):
        data.save(tmp_path / "a")
    assert not list(tmp_path.glob("a*"))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def test_cifar_is_converted_without_running_its_pickles(tmp_path):
    pixels = np.array([[200, 30, 90], [0, 120, 250]], np.uint8).repeat(1024, axis=1)
    for name, labels in (
        ("data_batch_1", [3, 0]),
        ("data_batch_2", [9, 9]),
        ("test_batch", [1, 2]),
    ):
        batch = {b"labels": labels, b"data": pixels, b"filenames": [b"a", Trap()]}
        (tmp_path / name).write_bytes(pickle.dumps(batch, 3))
    Cifar10ToMR(tmp_path, tmp_path / "c").transform(["label"])
    assert column(tmp_path / "c", "label", shuffle=False) == [3, 0, 9, 9]
    data = ds.MindDataset(tmp_path / "c_test", ["data"], shuffle=False).map(ds.vision.Decode())
    np.testing.assert_allclose([x[5, 5].tolist() for (x,) in data], pixels[:, ::1024], atol=2)

    edit(lambda data: data[:-999])(tmp_path / "data_batch_2")
    with pytest.raises(RuntimeError, match="data_batch_2' is damaged"):
        Cifar10ToMR(tmp_path, tmp_path / "d").transform()
