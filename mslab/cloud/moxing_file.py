"""`moxing.file`: the file calls of ModelArts scripts, for local paths and store addresses alike."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from glob import iglob
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn

from mslab._base.files import patiently
from mslab._base.notices import say_once
from mslab.cloud import links, storage, transfer
from mslab.cloud.locations import Address, Location

MoxFileNotExistsException = FileNotFoundError  # by this name, scripts catch what `stat` raises


class FileStatistics(NamedTuple):
    length: int  # in bytes
    mtime_nsec: int  # nanoseconds since 1970; 0 where a store keeps no date for a folder
    is_directory: bool


def copy_parallel(
    src_url: Address,
    dst_url: Address,
    file_list: list[str] | None = None,
    threads: int = 16,
    is_processing: bool = True,
    use_queue: bool = False,
) -> None:
    """Copy what a folder holds into another, or only the names in `file_list`.

    `is_processing` and `use_queue` change no result: here the work is always done by threads.
    """
    source, target = Location.at(src_url), Location.at(dst_url)
    if file_list is None:
        copies = transfer.plan(source, target)
    else:
        copies = [one for name in file_list for one in transfer.plan(source / name, target / name)]
    with _cache_explained(target):
        transfer.carry_out(copies, threads=max(1, threads))


def copy(src_url: Address, dst_url: Address) -> None:
    """Copy one file. `dst_url` includes its name."""
    if is_directory(src_url):
        raise IsADirectoryError(f"{src_url} is a folder. Copy it with mox.file.copy_parallel.")
    copy_parallel(src_url, dst_url)


def exists(url: Address) -> bool:
    """Whether a file or a folder is there."""
    return storage.exists(url)


def is_directory(url: Address) -> bool:
    """Whether a folder is there."""
    entry = Location.at(url).entry()
    return entry is not None and entry.is_folder


def list_directory(
    url: Address,
    recursive: bool = False,
    remove_sep: bool = True,
    skip_file: bool = False,
    skip_dir: bool = False,
) -> list[str]:
    """The names in a folder, relative to it. Without `remove_sep`, a folder's name ends in `/`."""
    place = Location.at(url)
    if not place.existing().is_folder:
        raise NotADirectoryError(f"{place.url} is a file, not a folder.")
    return sorted(
        each.name + ("/" if each.is_folder and not remove_sep else "")
        for each in (place.walk() if recursive else place.children())
        if not (skip_dir if each.is_folder else skip_file)
    )


def walk(
    url: Address, topdown: bool = True, onerror: Callable | None = None, followlinks: bool = False
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Like `os.walk`: each folder's address, with the names of its folders and of its files."""
    place = Location.at(url)
    if not place.remote:
        yield from os.walk(os.fspath(url), topdown, onerror, followlinks)
    elif is_directory(url):
        children = place.children()
        folders = [each.name for each in children if each.is_folder]
        here = place.url, folders, [each.name for each in children if not each.is_folder]
        if topdown:
            yield here
        for name in folders:  # of which the caller may have struck some out
            yield from walk((place / name).url, topdown, onerror)
        if not topdown:
            yield here
    elif onerror:
        onerror(FileNotFoundError(f"There is no folder at {place.url}."))


def stat(url: Address) -> FileStatistics:
    """The size and date of a file or folder."""
    entry = Location.at(url).existing()
    return FileStatistics(entry.size, round((entry.modified or 0) * 1e9), entry.is_folder)


def glob(url: Address) -> list[str]:
    """The full addresses that match a pattern such as `s3://bucket/run/*.ckpt`."""
    place = Location.at(url)
    if not place.remote:
        return _glob_here(place.path)
    with place.system() as system:
        found = system.glob(place.path)
    scheme = place.url.removesuffix(place.path)
    return sorted({scheme + each.rstrip("/") for each in found if fnmatchcase(each, place.path)})


def _glob_here(pattern: str) -> list[str]:
    """fsspec's search would pass over linked folders, and Python's would follow their circles."""
    from fsspec.utils import glob_translate

    start, below, _ = pattern.partition("**")
    if not below:
        return sorted(Path(each).as_posix() for each in iglob(pattern, include_hidden=True))
    tops = [
        Location.at(each) for each in iglob(start.rpartition("/")[0] + "/", include_hidden=True)
    ]
    found = ((top / each.name).path for top in tops for each in top.walk())
    return sorted(filter(re.compile(glob_translate(pattern)).match, found))


def make_dirs(url: Address) -> None:
    """Make a folder and those above it, unless it is there. A bucket must exist already."""
    place = Location.at(url)
    place.entry()  # which raises if the bucket is missing
    with _cache_explained(place):
        storage.make_folder(url)


def mk_dir(url: Address) -> None:
    """Make a folder, unless it is there. The one above it must exist already."""
    place = Location.at(url)
    above = place.url.rpartition("/")[0] if place.remote else os.path.dirname(place.url)
    if place.key and not is_directory(above):
        with _cache_explained(place):
            raise FileNotFoundError(f"There is no folder {above}. mox.file.make_dirs makes it too.")
    make_dirs(url)


def rename(src_url: Address, dst_url: Address) -> None:
    """Move a file or a folder. As with `os.rename`, it replaces a file or an empty folder.

    In a store or between disks this is a copy, and the source goes only once that is complete.
    """
    source, target = Location.at(src_url), Location.at(dst_url)
    if not (source.remote or target.remote):
        try:
            return patiently(lambda: os.replace(source.url, target.url))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
    copies = transfer.plan(source, target)
    if source.holds(target) and target.holds(source):
        return
    if is_directory(dst_url) and target.children():
        raise FileExistsError(f"{target.url} is a folder that is not empty. Choose another name.")
    with _cache_explained(target):
        transfer.carry_out(copies)
    remove(src_url, recursive=True)


def get_size(url: Address, recursive: bool = False) -> int:
    """A file's size in bytes, or that of a folder's files. A local folder is always recursive."""
    deep = recursive or not Location.at(url).remote
    return sum(each.size for each in storage.list_files(url, recursive=deep))


def remove(url: Address, recursive: bool = False) -> None:
    """Delete a file, or with `recursive` a folder. Without it, a folder stays.

    Of a link, only the link is deleted.
    """
    place = Location.at(url)
    if not place.remote and links.is_link(place.url):
        return patiently(lambda: os.unlink(place.url))
    if (entry := place.entry()) is None:
        return
    if not entry.is_folder:
        patiently(place.remove_file)
    elif not recursive:
        say_once(f"mox.file.remove leaves the folder {place.url}, as recursive=True is not given.")
    else:
        place.remove_folder()


def read(url: Address, binary: bool = False) -> Any:
    """All of a file, as text or as bytes."""
    contents = Location.at(url).read()
    return contents if binary else contents.decode()


def write(url: Address, data: Any, binary: bool = False) -> None:
    """Replace a file's contents with text, or with bytes."""
    place = Location.at(url)
    place.entry()
    with _cache_explained(place):
        place.write(data if binary else data.encode())


def append(url: Address, data: Any, binary: bool = False) -> None:
    """Add text or bytes to the end of a file."""
    with File(url, "ab" if binary else "a") as file:
        file.write(data)


def File(name: Address, mode: str = "r") -> IO:
    """Like `open`. In a store, a file appears when it is closed."""
    place = Location.at(name)
    place.existing() if "r" in mode else place.entry()
    text = {} if "b" in mode else {"encoding": "utf-8"}
    with place.system() as system:
        return system.open(place.path, "".join(sorted(mode, key="b".__eq__)), **text)


def shift(*names: str) -> None:
    """On ModelArts this teaches `os` and `open` the store's addresses. Here it says it cannot."""
    say_once(
        "after mox.file.shift, `os` and `open` still reach only local paths here, such as a "
        "job's --data_url and --train_url. For s3:// and obs://, call mox.file's functions."
    )


def __getattr__(name: str) -> NoReturn:
    if name == "set_auth":
        raise AttributeError(
            "mslab has no mox.file.set_auth, as keys do not belong in a script. Remove the call, "
            "and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    raise AttributeError(f"mslab has no mox.file.{name}. It has {', '.join(__all__)}.")


@contextmanager
def _cache_explained(target: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if f"{target.url}/".startswith("/cache/") and not os.access("/cache", os.W_OK):
            raise PermissionError(
                f"{target.url} cannot be written: /cache is ModelArts' scratch disk, which this "
                f"computer lacks. Use .{target.url}, which works in both places."
            ) from error
        raise


_own = [name for name, value in globals().items() if getattr(value, "__module__", "") == __name__]
__all__ = sorted(name for name in _own if not name.startswith("_"))
