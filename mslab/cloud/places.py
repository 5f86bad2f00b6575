"""A file or folder, on this computer or in an object store, behind one small interface."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from mslab.cloud import keys, s3
from mslab.files import atomic_write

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
    return os.path.abspath(os.path.expanduser(text.removeprefix("file://")))


def is_remote(url: str) -> bool:
    return url.startswith(("s3://", "obs://"))


@dataclass(frozen=True)
class Place:
    url: str
    settings: keys.Settings | None  # None on this computer

    @classmethod
    def at(cls, address: Address) -> Place:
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

    def __truediv__(self, name: str) -> Place:
        """What lies below. Anyone can name an object `../x`, so a name may not lead outside."""
        odd = os.name == "nt" and not self.remote and re.search(r"[\\:]", name)
        if odd or name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"The name {name!r} would lead out of {self.url}. Rename that file.")
        url = f"{self.url}/{name}" if self.remote else str(Path(self.url, name))
        return replace(self, url=url)

    def holds(self, other: Place) -> bool:
        """Whether `other` is this place, or lies below it."""
        if self.remote or other.remote:
            return self.remote == other.remote and f"{other.path}/".startswith(f"{self.path}/")
        return Path(other.url).resolve().is_relative_to(Path(self.url).resolve())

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
        with self.system() as system:
            with suppress(FileNotFoundError, NotADirectoryError):
                return _entry(self.name, system.info(self.path))
            if self.remote:  # only a listing's answer says whether the bucket is there
                key = self.path.partition("/")[2]
                system.call_s3("list_objects_v2", Bucket=self.bucket, Prefix=key, MaxKeys=1)
        return None

    def existing(self) -> Entry:
        if entry := self.entry():
            return entry
        raise FileNotFoundError(f"There is nothing at {self.url}. Check its spelling and case.")

    def children(self) -> list[Entry]:
        with self.system() as system:
            found = system.ls(self.path, detail=True)
        start = len(self.path.rstrip("/")) + 1
        entries = (_entry(each["name"][start:], each) for each in found if each["type"] in _KINDS)
        return sorted({each.name: each for each in entries if each.name}.values())

    def walk(self, skip: Callable[[Entry], bool] = lambda entry: False) -> Iterator[Entry]:
        """Everything below, a folder before its contents, without what `skip` chooses."""
        if not self.remote:
            yield from self._descend("", skip, {os.path.realpath(self.url)})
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

    def _descend(self, prefix: str, skip: Callable, above: set[str]) -> Iterator[Entry]:
        for child in self.children():
            entry = child._replace(name=prefix + child.name)
            real = os.path.realpath(Path(self.url, child.name)) if child.is_folder else ""
            if real in above or skip(entry):  # a link may lead in a circle
                continue
            yield entry
            if child.is_folder:
                yield from (self / child.name)._descend(f"{entry.name}/", skip, above | {real})

    def read(self, start: int | None = None) -> bytes:
        with self.system() as system:
            return system.cat_file(self.path, start=start)

    def write(self, contents: bytes) -> None:
        """Readers see the old file or the whole of the new one."""
        if self.remote:
            with self.system() as system:
                system.pipe_file(self.path, contents)
        else:
            Path(self.url).parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.url) as file:
                file.write(contents)

    def make_folder(self) -> None:
        with self.system() as system:
            if not self.remote:
                system.makedirs(self.path, exist_ok=True)
            elif key := self.path.partition("/")[2]:  # a store marks it with an empty object
                system.call_s3("put_object", Bucket=self.bucket, Key=f"{key}/", Body=b"")

    def remove_file(self) -> None:
        with self.system() as system:
            system.rm_file(self.path)


_KINDS = ("file", "directory")  # not a broken link, a socket or a pipe


def _entry(name: str, info: dict[str, Any]) -> Entry:
    is_folder = info["type"] == "directory" or name.endswith("/")
    stamp = info.get("LastModified")
    modified = stamp.timestamp() if stamp else info.get("mtime")
    return Entry(name.rstrip("/"), 0 if is_folder else info["size"], modified, is_folder)
