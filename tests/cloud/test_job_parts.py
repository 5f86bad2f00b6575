"""The snapshot, a sweep's folders and the log, without processes."""

import io
import zipfile
from itertools import pairwise
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mslab.cloud.jobs import checks, log, snapshot
from mslab.cloud.locations import Location


class Pipe:
    def __init__(self, *chunks):
        self.chunks = [each for each in chunks if each]

    def read1(self, size):
        return self.chunks.pop(0) if self.chunks else b""


def logged(*chunks):
    Path("log").write_bytes(b"")
    log.Log(Path("log")).copy_from(Pipe(*chunks))
    return Path("log").read_bytes()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 40), max_size=6))
def test_a_key_is_hidden_wherever_the_output_is_cut(monkeypatch, cuts):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s3cr3t-key")
    text, cuts = b"s3cr s3cr3t-keys3cr3t-key and s3cr3t", [0, *sorted(cuts), None]
    chunks = [text[start:end] for start, end in pairwise(cuts)]
    assert logged(*chunks) == b"s3cr [key hidden][key hidden] and s3cr3t\n"


def test_an_endless_log_keeps_its_start_and_its_end(monkeypatch):
    monkeypatch.setattr(log, "MOST_BYTES", 100)
    monkeypatch.setattr(log, "TAIL", 20)
    text = logged(*(b"line %d\n" % n for n in range(1000)))
    assert text.startswith(b"line 0\n") and text.endswith(b"line 998\nline 999\n")
    assert text.count(b"Only its end will follow") == 1 and len(text) < 200


def test_the_snapshot_holds_only_the_code(tmp_path):
    for name in [
        "src/a.py",
        ".git/x",
        "src/__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "out/a.ckpt",
        "outer.txt",
    ]:
        Path("code", name).parent.mkdir(parents=True, exist_ok=True)
        Path("code", name).touch()
    for boot in ("src/a.py", "./src\\a.py", "code/src/a.py", tmp_path / "code/src/a.py"):
        packed, name = snapshot.take(Location.at("code"), boot, [Location.at("code/out")])
        assert name == "src/a.py"
        assert zipfile.ZipFile(io.BytesIO(packed)).namelist() == ["outer.txt", "src/", "src/a.py"]


def test_each_combination_has_a_folder_of_its_own():
    assert list(checks.combinations({"lr": [0.1, 1e-5, 0.1], "n": range(2)})) == [
        "lr=0.1,n=0",
        "lr=0.1,n=1",
        "lr=1e-05,n=0",
        "lr=1e-05,n=1",
    ]
    values = ["../a", ".._a", ".._A", "x" * 300, "x" * 301]
    found = checks.combinations({"path": values})
    assert [each["path"] for each in found.values()] == values
    assert len({name.lower() for name in found}) == 5
    assert all("/" not in name and len(name) < 130 for name in found)


def test_settings_are_read_as_people_type_them():
    lines = ["--lr = 0.1", "", "名字\uff1da=b\r"]
    assert checks.pairs(lines) == {"lr": "0.1", "名字": "a=b"}
    assert [checks.seconds(each) for each in (90, "90 s", "1.5M", "2h")] == [90, 90, 90, 7200]
