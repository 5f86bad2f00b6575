"""Symbolic links and Windows' junctions. Reading follows them; deleting never does."""

import os
import shutil
import stat
from pathlib import Path

_JUNCTION = 0xA0000003  # the tag by which Windows marks one


def is_link(path: str) -> bool:
    try:
        found = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISLNK(found.st_mode) or getattr(found, "st_reparse_tag", 0) == _JUNCTION


def is_circle(top: str, name: str) -> bool:
    """Whether the folder `name` below `top` is one of the folders on the way to it."""
    on_the_way = (os.path.realpath(top / above) for above in Path(name).parents)
    return os.path.realpath(Path(top, name)) in on_the_way


def obstacle(top: str, name: str) -> str | None:
    """Why `name` below the folder `top` cannot be copied, if it cannot."""
    path = str(Path(top, name))
    if os.path.isfile(path) or not os.path.lexists(path):
        return None
    if not os.path.exists(path):
        return f"{path} is a link to {os.path.realpath(path)}, which cannot be reached."
    if not os.path.isdir(path):
        return f"{path} is a pipe, a socket or a device."
    if Path(real := os.path.realpath(path)) in Path(os.path.realpath(top)).parents:
        return f"{path} is a link to {real}, which holds the very folder that is being copied."
    return None


def keep_what_lies_in(doomed: Path, folder: str) -> None:
    """Replace each link below `folder` that leads into `doomed` by a copy of what it leads to."""
    for here, folders, files in os.walk(folder):
        for path in filter(is_link, [os.path.join(here, name) for name in folders + files]):
            real = Path(os.path.realpath(path))
            if real.is_relative_to(doomed.resolve()) and real.exists():
                os.unlink(path)
                (shutil.copytree if real.is_dir() else shutil.copy2)(real, path)
