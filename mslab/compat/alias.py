"""Making `import mindspore` give mslab, in this process only and only on request."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from mslab.compat import old_numpy, paths, tables

# A process that multiprocessing starts inherits only `sys.path`, and finds the alias in here.
# `import moxing` is found there too.
_FOR_CHILDREN = str(Path(__file__).with_name("shim"))


class _Finder:
    """Serves `mindspore.x` with the very module `mslab.x`, so that nothing is loaded twice."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not fullname.startswith("mindspore."):
            return None
        try:
            import_module(_ours(fullname))
        except ModuleNotFoundError as error:
            if error.name == _ours(fullname):
                message = paths.explain_module(_ours(fullname)) or error.msg
                raise ModuleNotFoundError(message, name=fullname) from None
            raise
        return ModuleSpec(fullname, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = sys.modules[_ours(module.__name__)]


_finder = _Finder()


def _ours(name: str) -> str:
    return "mslab" + name.removeprefix("mindspore")


def install() -> None:
    """From now on, `mindspore` and every module below it are mslab's."""
    if _finder in sys.meta_path:
        return
    if "mindspore" in sys.modules:
        raise RuntimeError(
            "Real MindSpore is already imported here, and the two cannot be mixed. Restart the "
            "kernel, and run `%load_ext mslab` before the first `import mindspore`."
        )
    for name, module in list(sys.modules.items()):
        if name.startswith("mslab."):
            sys.modules["mindspore" + name.removeprefix("mslab")] = module
    for path, source in paths.SOURCES.items():
        if path != source and "__all__" in vars(sys.modules[paths.full_name(path)]):
            # Our file of this name holds only a part of what `import *` must give.
            sys.modules[f"mindspore.{path}"] = paths.view(path)
    # A module of its own, since programs that check `__version__` mean MindSpore's.
    root = sys.modules["mindspore"] = ModuleType("mindspore")
    vars(root).update(vars(import_module("mslab")), __version__=tables.API_VERSION)
    root.__name__, root.__spec__ = "mindspore", ModuleSpec("mindspore", None, is_package=True)
    sys.meta_path.insert(0, _finder)
    old_numpy.install()
    if _FOR_CHILDREN not in sys.path:
        sys.path.insert(1, _FOR_CHILDREN)


def uninstall() -> None:
    """Undo `install`."""
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
        old_numpy.uninstall()
        sys.path[:] = [folder for folder in sys.path if folder != _FOR_CHILDREN]
        for name in [name for name in sys.modules if name.partition(".")[0] == "mindspore"]:
            del sys.modules[name]
