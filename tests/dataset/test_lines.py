"""CSV and text files, as people really save them."""

import pytest

from mslab.dataset import CSVDataset, RandomSampler, Shuffle, TextFileDataset, lines

CLEAN = "size,name\n1.5,é\n2,b\n"


def read(tmp_path, data, **settings):
    (tmp_path / "a[1].csv").write_bytes(data)
    settings = {"column_defaults": [0.0, ""], "shuffle": Shuffle.FALSE} | settings
    rows = CSVDataset(tmp_path / "a[1].csv", **settings).create_dict_iterator(output_numpy=True)
    return [(row["size"].item(), row["name"].item()) for row in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n", "\n,\n"])
def test_any_line_end_and_unicode_encoding(tmp_path, encoding, end):
    assert read(tmp_path, CLEAN.replace("\n", end).encode(encoding)) == [(1.5, "é"), (2, "b")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "as UTF-8"),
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
