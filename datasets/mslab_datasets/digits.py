"""MNIST, the handwritten digits of Yann LeCun, Corinna Cortes and Christopher J. C. Burges."""

from __future__ import annotations

import gzip
import hashlib
import os
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from mslab._base.files import atomic_write
from mslab.dataset.sources import idx
from mslab_datasets.folder import Folder

SAMPLE = Path(__file__).parent / "sample"
MIRRORS = [
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
]


class File(NamedTuple):
    part: str
    kind: str
    name: str
    md5: str
    md5_packed: str  # of the published .gz


FILES = [
    File("train", "images", "train-images-idx3-ubyte",
         "6bbc9ace898e44ae57da46a324031adb", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    File("train", "labels", "train-labels-idx1-ubyte",
         "a25bea736e30d166cdddb491f175f624", "d53e105ee54ea40749a09fcbcd1e9432"),
    File("test", "images", "t10k-images-idx3-ubyte",
         "2646ac647ad5339dbf082846283269ea", "9fb629c4189551a2d022fa330f9573f3"),
    File("test", "labels", "t10k-labels-idx1-ubyte",
         "27ae3e4e09519cfbb04c329615203637", "ec29112dd5afa0611ce80d1b7f02629c"),
]  # fmt: skip
_LARGEST = 50_000_000  # bytes: more than any of them


def mnist(full: bool = False) -> Folder:
    """A folder whose `train` and `test` subfolders are ready for `MnistDataset`.

    By default it is the embedded sample of 5,000 and 1,000 digits. With `full=True` it is the whole
    set of 60,000 and 10,000, which is downloaded (12 MB) the first time. The variable
    MSLAB_MNIST_MIRROR can name an address or a folder to take it from.

    >>> import mindspore.dataset as ds
    >>> import mslab_datasets
    >>> len(ds.MnistDataset(mslab_datasets.mnist() / "train"))
    5000
    """
    if not full:
        return Folder(SAMPLE)
    folder = _cache() / "mnist"
    missing = [file for file in FILES if not _install(file, folder, _copies(file, folder))]
    for done, file in enumerate(missing):
        if failures := _download(file, folder):
            raise ConnectionError(_advice(missing[done:], folder, failures))
    return Folder(folder)


def _cache() -> Path:
    import platformdirs

    chosen = os.environ.get("MSLAB_DATA")
    default = platformdirs.user_cache_path("mslab", appauthor=False) / "data"
    return Path(chosen).expanduser().absolute() if chosen else default


def _chosen_mirror() -> str:
    return os.environ.get("MSLAB_MNIST_MIRROR", "").strip().strip('"')  # cmd.exe keeps quotes


def _is_address(mirror: str) -> bool:
    return mirror.lower().startswith(("http://", "https://"))


def _install(file: File, folder: Path, copies: list[Path]) -> bool:
    """Make sure of the unpacked file, from one of the copies if need be. Say if that worked."""
    target = folder / file.part / file.name
    for path in (target, *copies):
        content = _content(path)
        if hashlib.md5(content, usedforsecurity=False).hexdigest() == file.md5:
            if path != target:
                target.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(target) as out:
                    out.write(content)
            return True
    return False


def _copies(file: File, folder: Path) -> list[Path]:
    """Files that were put there by hand, under any name that they go by."""
    roots = [folder]
    if (mirror := _chosen_mirror()) and not _is_address(mirror):
        roots.append(Path(mirror).expanduser())
    places = [place for root in roots for place in (root, root / file.part) if place.is_dir()]
    key = (file.part, file.kind)
    return [path for place in places for found, path in idx.candidates(place) if found == key]


def _content(path: Path) -> bytes:
    try:
        with open(path, "rb") as raw:
            packed = raw.read(2) == b"\x1f\x8b"
            raw.seek(0)
            return (gzip.GzipFile(fileobj=raw) if packed else raw).read(_LARGEST)
    except (OSError, EOFError, zlib.error):
        return b""


def _download(file: File, folder: Path) -> list[str]:
    """Try each mirror in turn. Return what went wrong with each, if none worked."""
    import pooch
    import requests  # which pooch brings, and downloads with

    name, failures = f"{file.name}.gz", []
    folder.mkdir(parents=True, exist_ok=True)
    chosen = _chosen_mirror()
    if chosen and not _is_address(chosen):
        return [f"MSLAB_MNIST_MIRROR is {chosen}, which is no folder with a sound copy of {name}."]
    for mirror in [chosen.rstrip("/") + "/"] if chosen else MIRRORS:
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=15)
        try:
            with tempfile.TemporaryDirectory() as scratch:
                checksum = f"md5:{file.md5_packed}"
                path = pooch.retrieve(mirror + name, checksum, name, scratch, downloader=downloader)
                if _install(file, folder, [Path(path)]):
                    return []
            failures.append(f"{mirror} sent a file that cannot be unpacked.")
        except requests.RequestException as error:
            if error.response is None:
                failures.append(f"{mirror} is out of reach.")
            else:
                failures.append(f"{mirror} answered {error.response.status_code}.")
        except ValueError:
            failures.append(f"{mirror} sent a file with the wrong checksum.")
    return failures


def _advice(missing: list[File], folder: Path, failures: list[str]) -> str:
    lines = [" ".join(["MNIST could not be downloaded.", *failures])]
    lines += ["On a computer that is online, fetch these files:"]
    lines += [f"    {MIRRORS[0]}{file.name}.gz" for file in missing]
    lines += ["Put them, unpacked or not, into this folder and try again:", f"    {folder}"]
    lines += [
        f"'{path}' is there, but is damaged or not the published file."
        for file in missing
        for path in _copies(file, folder)
    ]
    lines += ["Or set MSLAB_MNIST_MIRROR to an address or a folder that has them."]
    return "\n".join([*lines, "Meanwhile `mnist()`, without `full=True`, gives a sample offline."])
