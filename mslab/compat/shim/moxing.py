"""MoXing, the library with which ModelArts scripts copy files. mslab has its `file` part."""

import sys
from typing import NoReturn

from mslab.cloud import moxing_file as file

__path__: list[str] = []  # which makes this a package, for `import moxing.file`
framework = sys.modules["moxing.framework"] = sys.modules[__name__]
sys.modules["moxing.file"] = sys.modules["moxing.framework.file"] = file


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"mslab has no moxing.{name}, only the file calls in moxing.file.")
