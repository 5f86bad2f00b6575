"""A file or folder, on this computer or in an object store, behind one small interface."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from mslab._base.files import permissions, write_whole
from mslab._base.notices import say_once
from mslab.cloud import keys, links, s3

Address = str | os.PathLike[str]


class Entry(NamedTuple):
    """One line of a listing. `name` is relative, with `/` between folders."""

    name: str
    size: int
    modified: float | None  # seconds since 1970
    is_folder: bool


def normal(address: Address) -> str:
    """An absolute path, or `s3://bucket/key` with no slash at its end."""
    if not isinstance(address, str | os.PathLike) or not os.fspath(address).strip():
        raise ValueError(f"An address is a folder, s3://... or obs://..., but got {address!r}.")
    text = os.fspath(address)
    # Path("s3://a") drops a slash, and Windows's os.path.join adds backslashes.
    if found := re.fullmatch(r"(?is)\s*(s3|obs):[/\\]*(.*?)\s*", text):
        parts = [part for part in re.split(r"[/\\]", found[2]) if part not in ("", ".")]
        if "@" in found[2] and re.search("[:@]", parts[0]):
            raise ValueError("An address must hold no keys. Set them in variables of their own.")
        if not parts or ".." in parts:
            raise ValueError(f"{text} should look like {found[1]}://bucket/folder, with no '..'.")
        return f"{found[1].lower()}://{'/'.join(parts)}"
    if found := re.match(r"(?i)(?!file:)([a-z][a-z0-9+]+)://", text):
        raise ValueError(f"{found[1]}:// is not supported. Use a folder, s3://... or obs://...")
    path = Path(os.path.expanduser(text.removeprefix("file://")))
    if above := next((each for each in (path, *path.parents) if each.name == ".."), None):
        path = os.path.realpath(above) / path.relative_to(above)  # `link/..` is not `.`
    return os.path.abspath(path)


def is_remote(url: str) -> bool:
    return url.startswith(("s3://", "obs://"))


@dataclass(frozen=True)
class Location:
    url: str
    settings: keys.Settings | None  # None on this computer

    @classmethod
    def at(cls, address: Address) -> Location:
        url = normal(address)
        return cls(url, keys.settings(url.partition(":")[0]) if is_remote(url) else None)

    @property
    def remote(self) -> bool:
        return self.settings is not None

    @property
    def path(self) -> str:
        """As fsspec spells it."""
        return self.url.partition("://")[2] if self.remote else Path(self.url).as_posix()

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def bucket(self) -> str:
        return self.path.partition("/")[0]

    @property
    def key(self) -> str:
        return self.path.partition("/")[2]

    def __truediv__(self, name: str) -> Location:
        """What lies below. Anyone can name an object `../x`, so a name may not lead outside."""
        odd = os.name == "nt" and not self.remote and re.search(r"[\\:]", name)
        if odd or name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"The name {name!r} would lead out of {self.url}. Rename that file.")
        url = f"{self.url}/{name}" if self.remote else str(Path(self.url, name))
        return replace(self, url=url)

    def holds(self, other: Location) -> bool:
        """Whether `other` is this place, or lies below it."""
        if self.remote or other.remote:
            return self.remote == other.remote and f"{other.path}/".startswith(f"{self.path}/")
        return Path(os.path.realpath(other.url)).is_relative_to(os.path.realpath(self.url))

    @contextmanager
    def system(self) -> Iterator[Any]:
        """The fsspec file system. What goes wrong inside the block is explained."""
        if self.settings is None:
            from fsspec.implementations.local import LocalFileSystem

            yield LocalFileSystem()
        else:
            system = s3.filesystem(self.settings)
            with s3.explained(self.url, self.bucket, self.settings):
                yield system

    def entry(self) -> Entry | None:
        """What is here, if anything. A missing bucket and wrong keys are errors."""
        if not self.remote:
            with suppress(FileNotFoundError, NotADirectoryError):
                return _local_entry(self.name, os.stat(self.url))
            return None
        found = None
        with self.system() as system:
            with suppress(FileNotFoundError, NotADirectoryError):
                found = _entry(self.name, system.info(self.path))
            if found and (found.is_folder or found.size):
                return found
            # Only a listing says whether the bucket is there, and whether an empty file is in
            # truth a folder, as it may be in a parallel file system.
            below = f"{self.key}/"
            page = system.call_s3("list_objects", Bucket=self.bucket, Prefix=below, MaxKeys=1)
        is_folder = any(each["Key"].startswith(below) for each in page.get("Contents", []))
        return found and found._replace(is_folder=is_folder)

    def existing(self) -> Entry:
        if entry := self.entry():
            return entry
        raise FileNotFoundError(
            self.obstacle() or f"There is nothing at {self.url}. Check its spelling and case."
        )

    def obstacle(self, name: str = "") -> str | None:
        """Why this place, or a name that `walk` gave, cannot be copied, if it cannot."""
        return None if self.remote else links.obstacle(self.url, name)

    def children(self) -> list[Entry]:
        """A link is listed as what it leads to, and a broken one as an empty file."""
        if not self.remote:
            return sorted(_local_children(self.url))
        with self.system() as system:
            found = system.ls(self.path, detail=True)
        start = len(self.path.rstrip("/")) + 1
        entries = (_entry(each["name"][start:], each) for each in found)
        return sorted({each.name: each for each in entries if each.name}.values())

    def walk(self, skip: Callable[[Entry], bool] = lambda entry: False) -> Iterator[Entry]:
        """Everything below, a folder before its contents, without what `skip` chooses.

        Links are followed, but not in a circle, which leads to no further file.
        """
        if not self.remote:
            yield from self._descend("", skip)
            return
        with self.system() as system:  # one listing, where a descent would take one a folder
            found = system.find(self.path, withdirs=True, detail=True)
        entries = (_entry(name[len(self.path) + 1 :], each) for name, each in found.items())
        skipped: tuple[str, ...] = ()
        for _, entry in sorted({(e.name, e.is_folder): e for e in entries if e.name}.items()):
            if entry.name.startswith(skipped):
                continue
            if not skip(entry):
                yield entry
            elif entry.is_folder:
                skipped += (f"{entry.name}/",)

    def _descend(self, prefix: str, skip: Callable[[Entry], bool]) -> Iterator[Entry]:
        for child in (self / prefix).children():
            entry = child._replace(name=prefix + child.name)
            if skip(entry):
                continue
            if entry.is_folder and links.is_circle(self.url, entry.name):
                say_once(f"{(self / entry.name).url} leads in a circle, and is not followed.")
                continue
            yield entry
            if entry.is_folder and not self.obstacle(entry.name):
                yield from self._descend(f"{entry.name}/", skip)

    def read(self, start: int | None = None) -> bytes:
        with self.system() as system:
            return system.cat_file(self.path, start=start)

    def write(self, contents: bytes) -> None:
        """Readers see the old file or the whole of the new one."""
        if self.remote:
            with self.system() as system:
                system.pipe_file(self.path, contents)
        else:
            write_whole(os.path.realpath(self.url), contents)  # through a link, as `open` is

    def permissions(self, default: int = 0o777) -> int:
        """Who may read, write and run this. It is `default` in a store, and where nothing is."""
        return default if self.remote else permissions(self.url, default)

    def make_folder(self, allowed: int = 0o777) -> None:
        with self.system() as system:
            if not self.remote:
                os.makedirs(self.url, allowed | 0o700, exist_ok=True)
            elif self.key:  # a store marks it with an empty object
                system.call_s3("put_object", Bucket=self.bucket, Key=f"{self.key}/", Body=b"")

    def remove_file(self) -> None:
        with self.system() as system:
            system.rm_file(self.path)

    def remove_folder(self) -> None:
        """With all that it holds. A bucket itself stays."""
        if not self.remote:
            return shutil.rmtree(self.url)
        top = f"{self.key}/" if self.key else ""
        below = [top + each.name + "/" * each.is_folder for each in self.walk()]
        with self.system() as system:
            for key in filter(None, [*reversed(below), top]):
                system.call_s3("delete_object", Bucket=self.bucket, Key=key)


def _local_children(folder: str) -> Iterator[Entry]:
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        try:
            yield _local_entry(name, os.stat(path))
        except OSError as error:
            if links.is_link(path):
                yield Entry(name, 0, None, False)
            elif not isinstance(error, FileNotFoundError):  # which has just been deleted
                raise


def _local_entry(name: str, found: os.stat_result) -> Entry:
    is_folder = stat.S_ISDIR(found.st_mode)
    return Entry(name, 0 if is_folder else found.st_size, found.st_mtime, is_folder)


def _entry(name: str, info: dict[str, Any]) -> Entry:
    is_folder = info["type"] == "directory" or name.endswith("/")
    stamp = info.get("LastModified")
    modified = stamp.timestamp() if stamp else None
    return Entry(name.rstrip("/"), 0 if is_folder else info["size"], modified, is_folder)


def refuse(obstacles: Iterable[str | None]) -> None:
    """Raise an error if a copy has to leave anything out."""
    if found := list(filter(None, obstacles)):
        raise OSError(
            f"Not everything can be copied. {' '.join(found[:5])} Mend or delete what is in the "
            f"way ({len(found):,} in all), and try again."
        )
