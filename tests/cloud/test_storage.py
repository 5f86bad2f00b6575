"""Storage and `moxing.file`, in folders and in a real S3 server."""

import os
import random
import sys
import time
import traceback
from pathlib import Path

import pytest

from mslab.cloud import keys, s3, storage, transfer
from mslab.cloud import moxing_file as file
from mslab.cloud.locations import Location
from mslab.cloud.storage_command import main

FILES = {"a.txt": b"a", "训练 数据/图片 #1+[x]%20.txt": "七".encode(), "训练 数据/deep/empty": b""}


@pytest.fixture
def url(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "bucket")
    return request.getfixturevalue("bucket").replace("s3", request.param, 1)


def make(folder, files):
    for name, contents in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(contents)


def held(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize("url", ["folder", "s3"], indirect=True)
def test_upload_list_and_download(url, capsys):
    make("mine", FILES)
    assert main(["upload", "mine", f"{url}/data"]) == 0
    printed = capsys.readouterr()
    assert "Uploaded 3 files" in printed.out and "100%" in printed.err
    listed = storage.list_files(f"{url}/data", recursive=True)
    assert {each.name: each.size for each in listed} == {k: len(v) for k, v in FILES.items()}
    assert main(["list", f"{url}/data/"]) == 0
    assert "训练 数据/\n" in capsys.readouterr().out
    assert storage.exists(f"{url}/data") and not storage.exists(f"{url}/dat")

    make("back", {"a.txt": b"my own work"})
    assert main(["download", "-q", f"{url}/data", "back"]) == 1
    assert "Kept your own" in capsys.readouterr().err
    assert held("back") == FILES | {"a.txt": b"my own work"}
    storage.download(f"{url}/data", "back", overwrite=True, progress=False)
    assert held("back") == FILES
    with pytest.raises(FileNotFoundError, match="There is nothing at"):
        storage.download(f"{url}/Data2", "back")


@pytest.mark.parametrize("url", ["folder", "obs"], indirect=True)
def test_moxings_file_calls(url):
    make("mine", FILES)
    file.copy_parallel("mine", f"{url}/one/")
    file.copy_parallel(f"{url}/one", f"{url}/two")
    file.copy(f"{url}/two/a.txt", f"{url}/two/b.txt")
    file.make_dirs(f"{url}/two/new/folder")
    assert file.list_directory(f"{url}/two") == ["a.txt", "b.txt", "new", "训练 数据"]
    assert "new/folder" in file.list_directory(f"{url}/two", recursive=True)
    assert file.exists(f"{url}/two/new/folder") and file.is_directory(f"{url}/two/new/folder")
    assert [Path(each).name for each in file.glob(f"{url}/two/*.txt")] == ["a.txt", "b.txt"]
    file.copy_parallel(f"{url}/two", "back")
    assert held("back") == FILES | {"b.txt": b"a"} and Path("back/new/folder").is_dir()
    file.copy_parallel(f"{url}/two", "some", file_list=["b.txt"])
    assert held("some") == {"b.txt": b"a"}

    file.write(f"{url}/note", "一")
    file.append(f"{url}/note", "二")
    with file.File(f"{url}/note") as note:
        assert note.read() == file.read(f"{url}/note") == "一二"
    assert file.get_size(f"{url}/note") == 6 and file.get_size(f"{url}/one", recursive=True) == 4
    with pytest.raises(IsADirectoryError, match="copy_parallel"):
        file.copy(f"{url}/two", "x")
    file.remove(f"{url}/two", recursive=True)
    assert not file.exists(f"{url}/two/a.txt") and file.exists(f"{url}/one/a.txt")


@pytest.mark.parametrize("url", ["folder", "obs"], indirect=True)
def test_moxings_walk_stat_and_mk_dir(url):
    def tree(walk, top, **options):
        found = walk(top, **options)
        return [(Path(at[len(top) :]).as_posix(), sorted(a), sorted(b)) for at, a, b in found]

    make("mine", FILES)
    file.copy_parallel("mine", url)
    for topdown in (True, False):
        assert tree(file.walk, url, topdown=topdown) == tree(os.walk, "mine", topdown=topdown)
    assert [folders.clear() for _, folders, _ in file.walk(url)] == [None]
    errors = []
    assert not list(file.walk(f"{url}/absent", onerror=errors.append))
    assert [type(each) for each in errors] == [FileNotFoundError]

    found = file.stat(f"{url}/a.txt")
    assert (found.length, found.is_directory) == (1, False) and file.stat(url).is_directory
    assert found.mtime_nsec == pytest.approx(time.time_ns(), abs=600e9)
    with pytest.raises(file.MoxFileNotExistsException, match="There is nothing at"):
        file.stat(f"{url}/absent")

    with pytest.raises(FileNotFoundError, match="make_dirs"):
        file.mk_dir(f"{url}/new/folder")
    for name in ("new", "new/folder", "new/folder"):
        file.mk_dir(f"{url}/{name}")
    assert file.is_directory(f"{url}/new/folder")
    with pytest.raises(FileExistsError, match="is a file"):
        file.mk_dir(f"{url}/a.txt")


@pytest.mark.parametrize("url", ["folder", "obs"], indirect=True)
def test_moxings_rename_loses_nothing(url):
    make("mine", FILES)
    file.write(f"{url}/full/b.txt", "b")
    file.rename("mine", f"{url}/one")
    file.rename(f"{url}/one", f"{url}/two")
    assert not file.exists("mine") and not file.exists(f"{url}/one/a.txt")
    for name in ("two", "two/a.txt"):
        file.rename(f"{url}/{name}", f"{url}/{name}")
    for source, target in [("two", "full"), ("two", "two/in"), ("two/a.txt", "full"), ("x", "y")]:
        with pytest.raises((OSError, ValueError)):
            file.rename(f"{url}/{source}", f"{url}/{target}")
    file.rename(f"{url}/full/b.txt", f"{url}/two/a.txt")
    file.rename(f"{url}/two", "back")
    assert held("back") == FILES | {"a.txt": b"b"} and not file.exists(f"{url}/full/b.txt")


def test_a_listing_of_more_than_a_thousand_objects(bucket):
    names = [f"{n:04}" for n in range(1003)]
    place = Location.at(bucket)
    with place.system() as system:
        system.pipe({f"{place.path}/{name}": b"" for name in names}, batch_size=16)
    assert file.list_directory(bucket) == file.list_directory(bucket, recursive=True) == names


def test_a_large_file_goes_up_in_parts(bucket):
    contents = random.Random(0).randbytes(2 * s3.PART + 5)
    make("mine", {"large": contents})
    [copy] = storage.upload("mine/large", f"{bucket}/", progress=False)
    with Location.at(copy).system() as system:
        assert system.info(Location.at(copy).path)["ETag"].strip('"').endswith("-3")
    storage.download(copy, "back/", progress=False)
    assert held("back") == {"large": contents}


@pytest.mark.parametrize("wrong", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_keys_are_named_and_not_shown(bucket, server, monkeypatch, wrong):
    monkeypatch.setenv(wrong, "mistyped-key")
    make("mine", FILES)
    for call in (storage.list_files, storage.exists, lambda url: storage.upload("mine", url)):
        with pytest.raises(PermissionError, match="refused the keys from AWS_ACCESS") as caught:
            call(bucket)
        shown = "".join(traceback.format_exception(caught.value)) + repr(Location.at(bucket))
        assert not any(key in shown for key in ("mistyped-key", server.key, server.secret))


def test_a_missing_bucket_is_named_and_not_made(server):
    make("mine", FILES)
    for call in (storage.list_files, file.make_dirs, lambda url: storage.upload("mine", url)):
        with pytest.raises(FileNotFoundError, match=r"no bucket 'absent'.*mkdir s3://absent`"):
            call("s3://absent/data")
    assert not storage.exists("s3://absent")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_and_endpoint_come_from_the_usual_files(bucket, server, monkeypatch, encoding):
    file.write(f"{bucket}/a", "a")
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "class")
    lines = [
        "[class]",
        f"aws_access_key_id={server.key}",
        f"AWS_SECRET_ACCESS_KEY = {server.secret}",
    ]
    Path("aws credentials").write_bytes("\r\n".join(lines).encode(encoding))
    Path("aws config").write_text(f"[profile class]\nendpoint_url = {server.endpoint}\n")
    assert file.read(f"{bucket}/a") == "a"
    assert keys.hide(f"a {server.secret}") == "a [key hidden]"


def test_without_keys_no_library_is_even_asked(monkeypatch, capsys):
    monkeypatch.setattr(s3, "filesystem", lambda settings: pytest.fail("botocore would search"))
    assert main(["list", "s3://bucket"]) == 1
    assert "No keys are set" in capsys.readouterr().err
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "only-this-one")
    with pytest.raises(PermissionError, match="Set aws_secret_access_key too"):
        storage.exists("obs://bucket")


def test_with_keys_botocore_searches_for_nothing(bucket, monkeypatch):
    from aiobotocore import credentials, utils

    def forbidden(*args, **kwargs):
        pytest.fail("this search ends at the metadata address")

    monkeypatch.setattr(credentials.AioCredentialResolver, "load_credentials", forbidden)
    monkeypatch.setattr(utils.AioIMDSFetcher, "_fetch_metadata_token", forbidden)
    monkeypatch.setattr(utils.AioIMDSFetcher, "_get_request", forbidden)
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")  # which would ask it for the region
    s3._filesystem.cache_clear()
    assert not storage.exists(f"{bucket}/nothing")


def test_a_forgotten_endpoint_is_named(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "some-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "some-secret")
    explained = s3.explained("s3://a/b", "a", keys.settings("s3"))  # with no request in it
    with pytest.raises(ConnectionError, match="No AWS_ENDPOINT_URL is set"), explained:
        raise TimeoutError


def test_obs_gets_the_settings_that_it_needs(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "some-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "some-secret")
    with pytest.raises(ValueError, match="No endpoint is set for obs://"):
        Location.at("obs://bucket")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "obs.cn-north-4.example.invalid/")
    settings = keys.settings("obs")
    assert settings.endpoint == "https://obs.cn-north-4.example.invalid"
    config = s3.filesystem(settings).config_kwargs  # made, and never connected
    assert (config["region_name"], config["s3"]) == ("cn-north-4", {"addressing_style": "virtual"})
    assert config["request_checksum_calculation"] == "when_required"

    s3._filesystem.cache_clear()
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[cloud\]"'):
        storage.exists("obs://bucket")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("gs://bucket", "not supported"),
        ("s3://", "should look like"),
        ("s3://bucket/../other", "should look like"),
        ("s3://key:secret@bucket/a", "must hold no keys"),
        ("", "An address is"),
    ],
)
def test_a_bad_address_is_explained(address, words):
    with pytest.raises(ValueError, match=words):
        storage.list_files(address)


def test_no_copy_leaves_its_folder_or_enters_itself():
    with pytest.raises(ValueError, match="would lead out of"):
        Location.at("mine") / "a/../../b"
    make("mine", FILES)
    with pytest.raises(ValueError, match="lies inside"):
        storage.upload("mine", "mine/copy")
    if os.name != "nt":
        Path("mine/loop").symlink_to(Path("mine").absolute())
        assert len(storage.upload("mine", "copy", progress=False)) == len(FILES)


def test_the_server_goes_away_in_mid_copy(bucket, server):
    files = {"a": b"whole", "b": random.Random(0).randbytes(5 * s3.PART)}
    make("mine", files)
    storage.upload("mine", bucket, progress=False)
    make("back", {"b": b"an earlier copy"})
    copies, ticks = transfer.plan(Location.at(bucket), Location.at("back")), []

    def tick(size):
        ticks.append(size)
        if sum(ticks) > 100_000:
            server.kill()

    with pytest.raises(ConnectionError, match=r"No usable answer.*1 of 2 files.*none in part"):
        transfer.carry_out(copies, tick, threads=1)
    assert held("back") == {"a": b"whole", "b": b"an earlier copy"}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize("copy", [file.copy_parallel, storage.upload])
def test_a_copy_is_no_more_open_than_its_source_or_what_it_replaces(tmp_path, copy):
    make(tmp_path, dict.fromkeys(["a/key", "a/own/x", "a/plain", "a/old", "b/old", "b/key"], b"1"))
    for name, mode in {"a": 0o750, "a/key": 0o600, "a/own": 0o700, "b/old": 0o600}.items():
        (tmp_path / name).chmod(mode)
    copy(tmp_path / "a", tmp_path / "b")
    copy(tmp_path / "a", tmp_path / "c")
    usual = (tmp_path / "a/plain").stat().st_mode & 0o777
    expected = {"b/key": 0o600, "b/own": 0o700, "b/old": 0o600, "b/plain": usual}
    assert {name: (tmp_path / name).stat().st_mode & 0o777 for name in expected} == expected
    assert not (tmp_path / "c").stat().st_mode & 0o027


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_writing_goes_through_a_link_and_keeps_the_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    file.write(link, "new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600
