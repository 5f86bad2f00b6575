"""Uploading, listing and downloading. An address is a folder, `s3://...` or `obs://...`."""

import os
from contextlib import suppress

from mslab._base.translation import tr
from mslab.cloud import transfer
from mslab.cloud.locations import Address, Entry, Location

__all__ = ["Entry", "download", "exists", "list_files", "make_folder", "upload"]


def upload(source: Address, url: Address, *, progress: bool = True) -> list[str]:
    """Copy a file, or all that a folder holds, to `url`. Returns the address of each copy.

    A file goes into `url` if that is a folder or ends in `/`. Files of the same name are replaced.

    >>> from pathlib import Path
    >>> from mslab.cloud import storage
    >>> _ = Path("notes.txt").write_text("hello")
    >>> _ = storage.upload("notes.txt", "bucket/", progress=False)
    >>> storage.exists("bucket/notes.txt")
    True
    """
    return _copy(source, url, tr("Uploading"), progress, overwrite=True)


def download(
    url: Address, target: Address, *, overwrite: bool = False, progress: bool = True
) -> list[str]:
    """Copy a file, or all that a folder holds, to this computer. Returns the path of each copy.

    Without `overwrite`, a different file of the same name is kept, and FileExistsError names it.

    >>> from pathlib import Path
    >>> from mslab.cloud import storage
    >>> _ = Path("notes.txt").write_text("hello")
    >>> _ = storage.upload("notes.txt", "bucket/", progress=False)
    >>> _ = storage.download("bucket", "back", progress=False)
    >>> Path("back/notes.txt").read_text()
    'hello'
    """
    if Location.at(target).remote:
        raise ValueError(f"A download goes to this computer, not to {target}. Use upload.")
    return _copy(url, target, tr("Downloading"), progress, overwrite)


def list_files(url: Address, *, recursive: bool = False) -> list[Entry]:
    """A folder's files and folders by name. With `recursive`, every file below it instead.

    >>> from pathlib import Path
    >>> from mslab.cloud import storage
    >>> _ = Path("notes.txt").write_text("hello")
    >>> _ = storage.upload("notes.txt", "bucket/", progress=False)
    >>> [(each.name, each.size) for each in storage.list_files("bucket")]
    [('notes.txt', 5)]
    """
    place = Location.at(url)
    if not (entry := place.existing()).is_folder:
        return [entry]
    if recursive:
        return sorted(each for each in place.walk() if not each.is_folder)
    return place.children()


def exists(url: Address) -> bool:
    """Whether a file or a folder is there. Wrong keys and a lost connection raise an error."""
    with suppress(FileNotFoundError):  # the bucket is missing
        return Location.at(url).entry() is not None
    return False


def make_folder(url: Address) -> None:
    """Make a folder and those above it, or with `s3://bucket` alone, make that bucket."""
    place = Location.at(url)
    if place.remote and not place.key:
        if not exists(url):
            with place.system() as system:
                region = system.s3.meta.region_name
                where = {"CreateBucketConfiguration": {"LocationConstraint": region}}
                options = {} if region == "us-east-1" else where
                system.call_s3("create_bucket", Bucket=place.bucket, **options)
    elif (entry := place.entry()) is None:
        place.make_folder()
    elif not entry.is_folder:
        raise FileExistsError(f"{place.url} is a file, so it cannot become a folder.")


def _copy(start: Address, end: Address, label: str, progress: bool, overwrite: bool) -> list[str]:
    from tqdm.auto import tqdm

    source, target = Location.at(start), Location.at(end)
    if not source.existing().is_folder:
        there = target.entry()
        if there.is_folder if there else os.fspath(end).endswith(("/", os.sep)):
            target /= source.name
    copies = transfer.plan(source, target)
    total = sum(each.entry.size for each in copies)
    with tqdm(total=total, desc=label, unit="B", unit_scale=True, disable=not progress) as bar:
        transfer.carry_out(copies, bar.update, overwrite)
    return [each.target.url for each in copies if not each.entry.is_folder]
