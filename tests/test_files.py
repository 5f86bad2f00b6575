"""Saving loses nothing, and printing never fails. `.ci/windows` runs these on Windows too."""

import errno
import os
import subprocess
import sys

import pytest

from mslab._base import files


def save(path, content):
    with files.atomic_write(path) as file:
        file.write(content)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_that_is_held_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, os.replace

    def reluctant(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(files, "PATIENCE", 60)
    monkeypatch.setattr(os, "replace", reluctant)
    save(tmp_path / "net.ckpt", b"new")
    assert contents(tmp_path) == {"net.ckpt": b"new"}


@pytest.mark.parametrize(
    ("code", "cause"), [(errno.EACCES, "open in another program"), (errno.EINVAL, "a reason")]
)
def test_a_complete_file_is_never_discarded(tmp_path, monkeypatch, code, cause):
    def refuse(*_):
        raise OSError(code, "a reason")

    save(tmp_path / "net.ckpt", b"old")
    monkeypatch.setattr(files, "PATIENCE", 0)
    monkeypatch.setattr(os, "replace", refuse)
    for number in (2, 3):
        with pytest.raises(OSError, match=rf"{cause}.*kept as .*net \({number}\)\.ckpt") as caught:
            save(tmp_path / "net.ckpt", b"%d" % number)
        assert caught.value.errno == code
    assert contents(tmp_path) == {"net.ckpt": b"old", "net (2).ckpt": b"2", "net (3).ckpt": b"3"}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o750, 0o400])
def test_a_file_keeps_its_permissions_and_its_draft_is_no_more_open(tmp_path, mode):
    save(tmp_path / "marks", b"old")
    (tmp_path / "marks").chmod(mode)
    with files.atomic_write(tmp_path / "marks") as file:
        assert not os.fstat(file.fileno()).st_mode & 0o077 & ~mode
    assert (tmp_path / "marks").stat().st_mode & 0o777 == mode


def test_half_a_file_is_discarded(tmp_path):
    save(tmp_path / "net.ckpt", b"old")
    with pytest.raises(KeyboardInterrupt), files.atomic_write(tmp_path / "net.ckpt") as file:
        file.write(b"ha")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"net.ckpt": b"old"}


@pytest.mark.parametrize(
    ("command", "encoding", "expected"),
    [
        ([], "gbk", "MatMul: 3 × (-2) = -6\n学生 \\u2713"),
        (["-m", "mslab", "run"], "cp437", "MatMul: 3 * (-2) = -6\n\\u5b66\\u751f \\u2713"),
    ],
)
def test_text_prints_to_a_pipe_in_any_code_page(command, encoding, expected):
    code = (
        "from mslab import Tensor, debug, ops\n"
        "event = debug.record(ops.matmul, Tensor([[3.0]]), Tensor([[-2.0]])).forward[0]\n"
        "print(debug.arithmetic(event, (0, 0)), '学生 ✓', sep='\\n')"
    )
    settings = os.environ | {"PYTHONIOENCODING": encoding}
    printed = subprocess.check_output(
        [sys.executable, *command, "-c", code], env=settings, encoding=encoding
    )
    assert printed.strip() == expected
