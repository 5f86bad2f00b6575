"""Copying between places: several files at once, and each of them whole or not at all.

On this computer, a copy is open to nobody who is kept from its source, or from what it replaces.
"""

import filecmp
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from mslab._base.files import new_draft, put_in_place
from mslab.cloud import s3
from mslab.cloud.locations import Entry, Location, refuse

THREADS = 8
Tick = Callable[[int], object]  # is told of bytes as they are copied, and may raise to stop


class Copy(NamedTuple):
    source: Location
    target: Location
    entry: Entry
    obstacle: str | None = None  # why it cannot be made


def plan(source: Location, target: Location, skip: Callable = lambda entry: False) -> list[Copy]:
    """What it takes to make `target` a copy of the file or folder `source`."""
    top, there = source.existing(), target.entry()
    if there and there.is_folder != top.is_folder:
        folder, file = (source, target) if top.is_folder else (target, source)
        raise FileExistsError(f"{folder.url} is a folder, but {file.url} is a file.")
    if not top.is_folder:
        return [Copy(source, target, top, source.obstacle())]
    if source.holds(target):
        if target.holds(source):
            return []
        raise ValueError(f"{target.url} lies inside {source.url}. Choose a place outside it.")
    below = [
        Copy(source / each.name, target / each.name, each, source.obstacle(each.name))
        for each in source.walk(skip)
    ]
    parents = {each.entry.name.rpartition("/")[0] for each in below}
    everything = [Copy(source, target, top), *below]
    full = [bool(below), *(each.entry.is_folder and each.entry.name in parents for each in below)]
    # A file brings its folders with it, so only the empty and the private ones need making.
    return [
        each
        for each, is_full in zip(everything, full, strict=True)
        if not is_full or (not target.remote and each.source.permissions() & 0o055 != 0o055)
    ]


def carry_out(
    copies: list[Copy], tick: Tick = lambda size: 0, overwrite: bool = True, threads: int = THREADS
) -> None:
    """Make all the copies that can be made, and then raise if any could not."""
    obstacles = [each.obstacle for each in copies]
    copies = [each for each in copies if not each.obstacle]
    stopped = threading.Event()
    done, kept, lock = 0, [], threading.Lock()

    def counted(size: int) -> None:
        if stopped.is_set():
            raise InterruptedError
        with lock:  # `tick` hears of one thread at a time
            tick(size)

    for each in copies:  # before a file can bring them
        if each.entry.is_folder and not each.target.remote:
            copy_one(each)
    pool = ThreadPoolExecutor(threads)
    try:
        futures = {pool.submit(copy_one, each, counted, overwrite): each for each in copies}
        for future in as_completed(futures):
            done += future.result()
            if not future.result():
                kept.append(futures[future].target.url)
    except ConnectionError as error:
        raise ConnectionError(
            f"{error} At least {done} of {len(copies)} files had been copied, and none in part."
        ) from None
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    refuse(obstacles)
    if kept:
        raise FileExistsError(
            f"Kept your own, different version of {min(kept)} ({len(kept):,} kept in all). The "
            "rest was copied. Choose another folder, or replace yours with --overwrite (in Python, "
            "overwrite=True)."
        )


def copy_one(copy: Copy, tick: Tick = lambda size: 0, overwrite: bool = True) -> bool:
    """Copy one file. Returns False if a different one was there, and has been kept."""
    source, target, entry, _ = copy
    if entry.is_folder:
        target.make_folder(source.permissions())
    elif not target.remote:
        return _fetch(copy, tick, overwrite)
    elif source.remote:
        with tempfile.TemporaryDirectory() as folder:  # every service can do it this way
            between = Location.at(folder) / "file"
            _fetch(Copy(source, between, entry), lambda size: tick(0), overwrite)
            copy_one(Copy(between, target, entry), tick)
    else:
        with target.system() as system:
            part = max(s3.PART, entry.size // 9000)  # a store takes 10,000 parts at most
            system.put_file(source.url, target.path, callback=_callback(tick), chunksize=part)
    return True


def _fetch(copy: Copy, tick: Tick, overwrite: bool) -> bool:
    source, target, entry, _ = copy
    path = Path(target.url)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = new_draft(path.parent, source.permissions(0o666) & target.permissions())
    try:
        with source.system() as system:
            if source.remote:
                system.get_file(source.path, str(draft), _callback(tick), max_concurrency=1)
            else:
                system.cp_file(source.path, str(draft))
                tick(entry.size)
        if not overwrite and os.path.lexists(path):
            return path.is_file() and filecmp.cmp(draft, path, shallow=False)
        if entry.modified:  # so that the newest checkpoint is still the newest
            os.utime(draft, (entry.modified, entry.modified))
        put_in_place(draft, path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def _callback(tick: Tick) -> Any:
    from fsspec.callbacks import Callback

    callback = Callback()
    callback.relative_update = tick
    return callback
