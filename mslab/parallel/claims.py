"""Keeping apart the files of ranks that were all given the same path.

Nothing is exchanged, as a script may save on one rank only. The first to claim a name keeps it for
the whole run, and a hidden file beside it says so to the others.
"""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from mslab._base.notices import say_once
from mslab.parallel.world import here

_claims: dict[Path, bool] = {}  # whether this rank holds it


def _claim_of(folder: str | Path, name: str) -> Path:
    mark = zlib.crc32(os.fsencode(os.path.normcase(name)))
    return Path(os.path.realpath(folder), f".{here.name}-{mark:08x}.claim")


def _let_rank_0_go_first(claim: Path) -> None:
    """Only briefly, once it has turned out that this rank is given paths of its own."""
    deadline = time.monotonic() + (0.05 if any(_claims.values()) else 1)
    while time.monotonic() < deadline and not claim.exists():
        time.sleep(0.005)


def is_anothers(folder: str | Path, name: str) -> bool:
    """Whether another rank writes under this name. If none does, it is ours from now on."""
    if here.size == 1:
        return False
    claim = _claim_of(folder, name)
    if claim not in _claims:
        if here.rank:
            _let_rank_0_go_first(claim)
        try:
            claim.touch(exist_ok=False)
            _claims[claim] = True
        except FileExistsError:
            _claims[claim] = False
            if here.rank <= 1:  # not all of 64
                say_once(f"several ranks save to one path, so rank {here.rank} adds its number.")
    return not _claims[claim]


def own_name(folder: str | Path, name: str) -> str:
    """`name`, or `name_rank_1` if another rank has that."""
    return f"{name}_rank_{here.rank}" if is_anothers(folder, name) else name


def own_folder(folder: Path) -> Path:
    """For a run's summaries and profiles: the viewer takes one folder for one run."""
    return folder / f"rank_{here.rank}" if is_anothers(folder, "/") else folder


def to_write(path: Path) -> Path:
    return _numbered(path) if is_anothers(path.parent, path.name) else path


def to_read(path: Path) -> Path:
    """A rank gets back what it has saved: the other's file may be unfinished or an earlier one."""
    was_taken = _claims and _claims.get(_claim_of(path.parent, path.name)) is False
    return _numbered(path) if was_taken else path


def _numbered(path: Path) -> Path:
    return path.with_stem(f"{path.stem}_rank_{here.rank}")


def release() -> None:
    for claim in _claims:
        with suppress(OSError):
            claim.unlink()
