"""Checks on the arguments of the calls that save and load."""

import os
from typing import Any


def check_path(name: str, path: Any, error: type[Exception] = TypeError) -> str:
    """MindSpore takes paths only as text, so code that is to run there must give them so."""
    if not isinstance(path, str):
        fix = " Write str(path)." if isinstance(path, os.PathLike) else ""
        raise error(f"{name} must be a str, but got {type(path).__name__}.{fix}")
    return path


def refuse_unsupported(format: str = "ckpt", **options: Any) -> None:
    """Encryption, other formats and several devices are left out."""
    if format != "ckpt":
        raise ValueError(f"format={format!r} is left out of mslab. Use format='ckpt'.")
    for name in filter(options.get, options):
        raise ValueError(f"{name} is left out of mslab, which has plain files on one device.")
