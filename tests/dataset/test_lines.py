"""CSV and text files, as people really save them."""

import csv
import os
import tracemalloc

import numpy as np
import pytest

from mslab import dataset as ds
from mslab.dataset import CSVDataset, RandomSampler, Shuffle, TextFileDataset
from mslab.dataset.sources import lines

CLEAN = "size,name\n1.5,é\n2,b\n"


def read(tmp_path, data, **settings):
    (tmp_path / "a[1].csv").write_bytes(data)
    settings = {"column_defaults": [0.0, ""], "shuffle": Shuffle.FALSE} | settings
    rows = CSVDataset(tmp_path / "a[1].csv", **settings).create_dict_iterator(output_numpy=True)
    return [(row["size"].item(), row["name"].item()) for row in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n", "\n \n"])
def test_any_line_end_and_unicode_encoding(tmp_path, encoding, end):
    assert read(tmp_path, CLEAN.replace("\n", end).encode(encoding)) == [(1.5, "é"), (2, "b")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bytes(range(256)), "as UTF-8"),
        (b"size,name\n1,a\n,\n2,b\n", "Line 3 .* is empty in the column 'size'"),
        (b"size,name\n1e50,a\n", "no float32"),
        (b"size,name\n1_0,a\n", "no float32"),
        (b"Sizes,\nsize,name\n1,a\n", "title"),
        (CLEAN.replace(",", ";").encode(), "field_delim"),
        (b"size,name\n1,a\nbig,b\n", "Line 3 .* 'big' in the column 'size'"),
        (b'size,name\n1,"a\n', "quotation marks"),
        (b"size,name\n", "no rows"),
        (b"size,size\n1,2\n", "all differ"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, data, cause):
    with pytest.raises((ValueError, RuntimeError), match=cause):
        read(tmp_path, data)


def test_patterns_and_limits(tmp_path, monkeypatch):
    for name in "ba":
        (tmp_path / f"{name}.txt").write_text(f"{name}1\n{name}2\n")
    rows = TextFileDataset(str(tmp_path / "*.txt"), shuffle=False, num_samples=3)
    assert [row[0].item() for row in rows] == ["a1", "a2", "b1"]
    with pytest.raises(ValueError, match="No file matches"):
        TextFileDataset(str(tmp_path / "*.csv"))
    with pytest.raises(ValueError, match="FILES"):
        RandomSampler(shuffle=Shuffle.FILES)
    monkeypatch.setattr(lines, "LARGEST", 3)
    with pytest.raises(ValueError, match="GeneratorDataset"):
        TextFileDataset(tmp_path / "a.txt")


def values(dataset):
    return [[x.tolist() for x in row] for row in dataset.create_tuple_iterator(output_numpy=True)]


@pytest.mark.parametrize(  # each as MindSpore 2.10 reads it
    ("data", "rows"),
    [
        (b't\ngood\n""\nbad\n', [["good"], [""], ["bad"]]),
        (b"t\ngood\n\n \nbad\n", [["good"], [" "], ["bad"]]),
        (b"a,b\n1,2\n,\n\n3,4\n,\n", [["1", "2"], ["", ""], ["3", "4"], ["", ""]]),
        (b'a,b\r\n"x\r\ny",2\r\n', [["x\r\ny", "2"]]),
        (b",a\n0,1\n", [["0", "1"]]),
        (b"a\n+ZeVnLIqe-\nx\x0cy\n", [["+ZeVnLIqe-"], ["x\fy"]]),
        pytest.param(b"a\n" + b"x" * 200_000, [["x" * 200_000]], id="long"),
    ],
)
def test_no_row_or_letter_is_lost(tmp_path, data, rows):
    (tmp_path / "a.csv").write_bytes(data)
    limit = csv.field_size_limit()
    assert values(CSVDataset(tmp_path / "a.csv", shuffle=False)) == rows
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("评论,标签\n这部电影很好看,1\n不推荐,0\n", "gbk"),
        ("身高,体重\n" + "".join(f"1.{n},{n % 90}\n" for n in range(3000)), "gbk"),
        ("text,label\n" + "a fine film,1\n" * 3000 + "这部电影很好看,1\n", "gbk"),
        ("評論,標籤\n這部電影很好看,1\n", "big5"),
        ("avis,note\nUn très bon café près de la gare,1\nÇa coûte cher à Genève,0\n", "cp1252"),
    ],
    ids=["gbk", "only the names", "only the end", "big5", "western"],
)
def test_what_excel_saves(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_text(text, encoding)
    table = CSVDataset(tmp_path / "a.csv", shuffle=False)
    assert [table.get_col_names(), *values(table)] == [x.split(",") for x in text.splitlines()]
    found = values(TextFileDataset(tmp_path / "a.csv", shuffle=False))
    assert found == [[line] for line in text.splitlines()]


@pytest.mark.parametrize(
    "labels",
    ["猫 狗", "正面 负面", "是 否", "良性 恶性", "高 中 低", "男 女", "真 假", "春 夏 秋 冬"],
)
def test_gbk_with_only_labels_in_chinese_is_read_and_announced(tmp_path, capsys, labels):
    rows = [[str(n), label] for n, label in enumerate(labels.split() * 200)]
    text = "id,label\n" + "".join(f"{n},{label}\n" for n, label in rows)
    for encoding in ("gbk", "utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "a.csv").write_text(text, encoding)
        assert values(CSVDataset(tmp_path / "a.csv", shuffle=False)) == rows
        said = capsys.readouterr().err
        if encoding == "gbk":
            assert "GB18030" in said and rows[0][1] in said and "as UTF-8" in said
        else:
            assert not said


@pytest.mark.parametrize("stray", [b"caf\xe9,1\n", b"it\x92s,1\n", "1,今".encode()[:-1]])
@pytest.mark.parametrize(
    "rows", ["你好世界这是一个测试,1\n今天天气很好,0\n", "très bon café,1\nélève déçu,0\n"]
)
def test_utf8_with_a_stray_byte_is_refused_at_its_line(tmp_path, rows, stray):
    (tmp_path / "a.csv").write_bytes(f"text,label\n{rows * 500}".encode() + stray)
    with pytest.raises(ValueError, match="line 1002 is not utf-8"):
        CSVDataset(tmp_path / "a.csv")


TEXTS = ["short"] * 2000 + ["x" * 10_000]  # 80 MB if each were as long as the last


@pytest.mark.parametrize(
    "make",
    [
        TextFileDataset,
        lambda path: CSVDataset(path, column_names=["text"]),
        lambda path: ds.NumpySlicesDataset(TEXTS),
        lambda path: ds.NumpySlicesDataset([[text, "b"] for text in TEXTS]),
        lambda path: ds.NumpySlicesDataset({"a": [text.encode() for text in TEXTS]}),
        lambda path: ds.GeneratorDataset((text for text in TEXTS), "text"),
    ],
)
def test_one_long_text_makes_no_other_longer(tmp_path, make):
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    TextFileDataset(tmp_path / "a.txt")  # the imports do not count
    tracemalloc.start()
    try:
        batches = make(tmp_path / "a.txt").shuffle(3000).batch(2).shuffle(3000)
        kept = list(batches.create_tuple_iterator(output_numpy=True))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2**20
    assert sum(len(batch) for [batch] in kept) == len(TEXTS)
    assert max(np.char.str_len(batch).max() for [batch] in kept) == 10_000


def test_each_text_has_its_own_length_and_numbers_stay_numbers():
    rows = ds.NumpySlicesDataset((np.array(["a", "bbb"]), [1, "c"]), shuffle=False)
    found = list(rows.create_tuple_iterator(output_numpy=True))
    assert [[x.dtype for x in row] for row in found] == [["U1", int], ["U3", "U1"]]


@pytest.mark.skipif(os.name == "nt", reason="Windows lets only administrators make links")
def test_links_give_each_file_once_or_an_error(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "again").symlink_to(".")
    assert values(TextFileDataset(str(tmp_path / "**/*.txt"))) == [["a"]]
    (tmp_path / "b.txt").symlink_to("gone")
    with pytest.raises(RuntimeError, match=r"b\.txt' is a link"):
        TextFileDataset(str(tmp_path / "*.txt"))


def test_a_whole_number_may_have_a_point(tmp_path):
    assert read(tmp_path, b"size,name\n2.0,a\n", column_defaults=[0, ""]) == [(2, "a")]
    with pytest.raises(RuntimeError, match="no int32"):
        read(tmp_path, b"size,name\n2.5,a\n", column_defaults=[0, ""])


@pytest.mark.parametrize("separator", [";", "\t"])
def test_another_separator_is_pointed_out(separator, tmp_path, capsys):
    path = tmp_path / "table.csv"
    path.write_text(f"height{separator}width\n1{separator}2\n")
    assert len(CSVDataset(str(path)).get_col_names()) == 1
    assert f"field_delim={separator!r}" in capsys.readouterr().err
