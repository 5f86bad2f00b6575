"""Checks on the arguments of the calls that save and load."""

import os
from typing import Any

from mslab._base import checks
from mslab.formats import checkpoint, safetensors


def check_path(name: str, path: Any, error: type[Exception] = TypeError) -> str:
    """MindSpore takes paths only as text, so code that is to run there must give them so."""
    if not isinstance(path, str):
        fix = " Write str(path)." if isinstance(path, os.PathLike) else ""
        raise error(f"{name} must be a str, but got {type(path).__name__}.{fix}")
    return path


def checkpoint_format(format: str) -> Any:
    """The module that has `read` and `write` for this format."""
    formats = {"ckpt": checkpoint, "safetensors": safetensors}
    return formats[checks.one_of("format", format, list(formats))]


def refuse_unsupported(**options: Any) -> None:
    """Encryption and several devices are left out."""
    for name in filter(options.get, options):
        raise ValueError(f"{name} is left out of mslab, which has plain files on one device.")
