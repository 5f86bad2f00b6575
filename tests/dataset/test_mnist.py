"""The embedded sample, and the download, which here meets a local server with small files."""

import gzip
import hashlib
import os
import runpy
import socket
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from mslab.dataset import MnistDataset
from mslab_datasets import digits, mnist

SCRIPT = Path(__file__).parents[2] / "datasets" / "make_sample.py"


def everything(folder):
    data = MnistDataset(folder, shuffle=False).batch(10_000)
    return next(data.create_tuple_iterator(output_numpy=True))


def test_the_sample_is_small_balanced_and_credited():
    assert sum(path.stat().st_size for path in Path(mnist()).rglob("*")) < 1_500_000
    assert "LeCun" in Path(mnist(), "README.md").read_text(encoding="utf-8")
    (images, labels), (new, answers) = everything(mnist() / "train"), everything(mnist() / "test")
    assert np.bincount(labels).tolist() == [500] * 10
    assert np.bincount(answers).tolist() == [100] * 10
    # The labels belong to the images: the nearest average digit is usually the right one.
    averages = np.array([images[labels == digit].mean(0) for digit in range(10)])
    distances = [((new - average) ** 2).sum((1, 2, 3)) for average in averages]
    assert (np.argmin(distances, 0) == answers).mean() > 0.75


def test_the_folder_joins_in_every_way():
    folder = mnist()
    joined = os.path.join(folder, "test"), f"{folder}/test", folder + "/test", folder / "test"
    assert [len(MnistDataset(path)) for path in (*joined, Path(folder) / "test")] == [1000] * 5


def test_the_script_that_makes_the_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "mnist", mnist(), "--out", str(tmp_path)])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    made, given = (everything(Path(folder, "test")) for folder in (tmp_path / "sample", mnist()))
    pairs = [{(x.tobytes(), y) for x, y in zip(*part, strict=True)} for part in (made, given)]
    assert pairs[0] == pairs[1]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A folder with the sample's files, which stand in for the full set's."""
    folder, files = tmp_path / "server" / "good", []
    folder.mkdir(parents=True)
    for file in digits.FILES:
        packed = (digits.SAMPLE / file.part / f"{file.name}.gz").read_bytes()
        (folder / f"{file.name}.gz").write_bytes(packed)
        sums = [hashlib.md5(content).hexdigest() for content in (gzip.decompress(packed), packed)]
        files.append(file._replace(md5=sums[0], md5_packed=sums[1]))
    monkeypatch.setattr(digits, "FILES", files)
    monkeypatch.setenv("MSLAB_DATA", str(tmp_path / "my cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unanswered:  # bound, but not listening: like being offline
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setattr(digits, "MIRRORS", [f"http://127.0.0.1:{unanswered.getsockname()[1]}/"])
        yield folder


@pytest.fixture
def server(published):
    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

    handler = partial(Handler, directory=published.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_download_once_with_a_progress_bar(server, capsys):
    digits.MIRRORS[:] = [f"{server.url}/good/"]
    assert len(MnistDataset(mnist(full=True) / "train")) == 5000
    assert "100%" in capsys.readouterr().err
    assert sorted(os.listdir(mnist(full=True))) == ["test", "train"]
    assert len(server.requests) == 4


def test_a_damaged_cache_is_repaired(server):
    digits.MIRRORS[:] = [f"{server.url}/good/"]
    Path(mnist(full=True), "test", "t10k-labels-idx1-ubyte").write_bytes(b"half")
    assert len(MnistDataset(mnist(full=True) / "test")) == 1000
    assert server.requests[4:] == ["/good/t10k-labels-idx1-ubyte.gz"]


def test_later_mirrors_step_in(server, published):
    (published.parent / "bad").mkdir()
    for path in published.iterdir():
        (published.parent / "bad" / path.name).write_text("<html>Please log in")
    digits.MIRRORS += [f"{server.url}/{name}/" for name in ("gone", "bad")]
    with pytest.raises(ConnectionError, match=r"out of reach.*answered 404.*wrong checksum"):
        mnist(full=True)
    digits.MIRRORS.append(f"{server.url}/good/")
    assert len(MnistDataset(mnist(full=True) / "test")) == 1000


def test_offline_advice_can_be_followed(published, tmp_path):
    folder = tmp_path / "my cache" / "mnist"
    with pytest.raises(ConnectionError) as caught:
        mnist(full=True)
    assert all(text in str(caught.value) for text in (str(folder), *os.listdir(published)))

    *archives, last = sorted(published.iterdir())
    for path in archives:
        (folder / path.name).write_bytes(path.read_bytes())
    (folder / last.name).write_bytes(last.read_bytes()[:100])
    with pytest.raises(ConnectionError, match=f"{last.name}' is there, but is damaged") as caught:
        mnist(full=True)
    assert archives[0].name not in str(caught.value)

    (folder / last.stem.replace("-idx", ".idx")).write_bytes(gzip.decompress(last.read_bytes()))
    assert len(MnistDataset(mnist(full=True) / "train")) == 5000


def test_a_chosen_mirror_is_the_only_one_asked(server, monkeypatch):
    digits.MIRRORS[:] = [f"{server.url}/good/"]
    monkeypatch.setenv("MSLAB_MNIST_MIRROR", f"{server.url}/gone")
    with pytest.raises(ConnectionError, match="gone/ answered 404"):
        mnist(full=True)
    digits.MIRRORS[:] = [f"{server.url}/gone/"]
    monkeypatch.setenv("MSLAB_MNIST_MIRROR", f"{server.url}/good")
    assert len(MnistDataset(mnist(full=True) / "test")) == 1000


def test_a_folder_serves_as_a_mirror(published, monkeypatch):
    monkeypatch.setenv("MSLAB_MNIST_MIRROR", str(published / "missing"))
    with pytest.raises(ConnectionError, match="missing, which is no folder with"):
        mnist(full=True)
    monkeypatch.setenv("MSLAB_MNIST_MIRROR", f'"{published}"')
    assert len(MnistDataset(mnist(full=True) / "test")) == 1000
    assert len(os.listdir(published)) == 4
