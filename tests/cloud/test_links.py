"""Symbolic links in what is copied, listed, deleted and given to a job."""

import os
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from mslab.cloud import jobs, links, storage
from mslab.cloud import moxing_file as file
from mslab.cloud.storage_command import main

pytestmark = pytest.mark.skipif(os.name == "nt", reason="only administrators may make links")
NAMES = ["cats/1.txt", "dogs/1.txt", "labels.txt", "puppies/1.txt"]


@pytest.fixture(autouse=True)
def _data(_apart):
    for name in ("data/cats/1.txt", "elsewhere/dogs/1.txt", "elsewhere/labels.txt"):
        file.write(name, name)
    os.mkdir("elsewhere/empty")
    for name in ("dogs", "labels.txt", "empty"):
        os.symlink(f"../elsewhere/{name}", f"data/{name}")
    os.symlink("dogs", "data/puppies")


def files(url):
    return [each.name for each in storage.list_files(url, recursive=True)]


@pytest.mark.parametrize("remote", [False, True])
def test_a_copy_holds_what_the_links_lead_to(request, remote):
    url = f"{request.getfixturevalue('bucket')}/copy" if remote else "copy"
    file.copy_parallel("data", url)
    assert files(url) == NAMES and file.is_directory(f"{url}/empty")
    assert file.read(f"{url}/labels.txt") == "elsewhere/labels.txt"
    assert not any(path.is_symlink() for path in Path("copy").rglob("*"))


@pytest.mark.parametrize(
    ("target", "cause"),
    [("gone", "reached"), ("odd", "reached"), ("../..", "holds"), ("", "pipe")],
)
def test_what_cannot_be_copied_is_named_and_the_rest_arrives(capsys, target, cause):
    os.symlink(target, "data/cats/odd") if target else os.mkfifo("data/cats/odd")
    assert main(["upload", "-q", "data", "copy"]) == 1
    said = capsys.readouterr().err
    assert "cats/odd is a" in said and cause in said
    assert files("copy") == NAMES
    assert "cats/odd" in file.list_directory("data", recursive=True)
    Path("data/train.py").touch()
    with pytest.raises(OSError, match=cause):
        jobs.submit("data", "train.py", train_url="run")


def test_a_circle_loses_no_file(capsys):
    os.symlink("..", "data/cats/up")
    assert main(["upload", "-q", "data", "copy"]) == 0
    assert "cats/up leads in a circle" in "".join(capsys.readouterr())
    assert files("copy") == NAMES and not os.path.lexists("copy/cats/up")


def test_patterns_and_dots_follow_links():
    os.symlink(".", "data/again")
    found = [os.path.relpath(each, "data") for each in file.glob("data/**/*.txt")]
    assert found == NAMES
    assert len(file.glob("data/*/1.txt")) == 3
    assert file.read("data/dogs/../dogs/1.txt") and not file.exists("data/dogs/../cats")


def test_deleting_never_reaches_through_a_link():
    os.symlink("gone", "broken")
    for name in ("broken", "data/puppies/", "data/labels.txt", "data"):
        file.remove(name, recursive=True)
        assert not os.path.lexists(name.rstrip("/"))
    assert files("elsewhere") == ["dogs/1.txt", "labels.txt"]


def test_a_junction_counts_as_a_link(monkeypatch):
    junction = SimpleNamespace(st_mode=stat.S_IFDIR, st_reparse_tag=0xA0000003)
    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lambda path: junction)
        found = links.is_link("data")
    assert found and not links.is_link("data")


@pytest.mark.parametrize("remote", [False, True])
def test_a_job_with_links_in_its_code_data_and_results(request, script, remote):
    url = f"{request.getfixturevalue('bucket')}/run" if remote else "run"
    script("""
        seen = [Path(args["data_url"], "puppies/1.txt"), Path("shared/labels.txt")]
        Path("result").write_text(" ".join(path.read_text() for path in seen))
        (out / "latest").symlink_to(Path("result").resolve())
        (out / "empty").mkdir()
        Path("cache").mkdir()
        Path("cache/scratch").touch()
        (out / "broken").symlink_to("gone")
    """)
    os.symlink("../elsewhere", "code/shared")
    job = jobs.wait(jobs.submit("code", "train.py", data_url="data", train_url=url))
    assert file.read(f"{url}/latest") == "elsewhere/dogs/1.txt elsewhere/labels.txt"
    assert file.is_directory(f"{url}/empty")
    if remote:  # a store cannot hold the broken link
        assert job.state == "failed" and "broken is a link" in job.reason
    else:
        assert job.state == "succeeded"
        rescued = jobs.logs(job.id).split(" are kept in ")[1].splitlines()[0]
        assert files(rescued) == ["result"]


def test_a_job_does_not_start_without_a_class_of_its_data(script):
    script("(out / 'ran').touch()")
    os.symlink("unplugged", "data/birds")
    job = jobs.wait(jobs.submit("code", "train.py", data_url="data", train_url="run"))
    assert job.state == "failed" and "birds is a link" in job.reason
    assert not file.exists("run/ran")
