"""The compiled kernels: built by numba once, kept on disk, and loaded in a few milliseconds.

numba takes half a second to start even when all is cached, so it runs in a process of its own and
hands over machine code. Loading that needs only llvmlite, numba's link to LLVM.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from mslab._base.files import atomic_write
from mslab._base.notices import say
from mslab.kernels import machine

_HERE = Path(__file__).parent
_FORMAT_VERSION = 1
START = b"<mslab kernels>"  # in the builder's output, after anything that others may print
_lock = threading.Lock()
_loaded: list[Library | None] = []


class Library:
    """Machine code in memory, with the parameter names of each function."""

    def __init__(self, contents: bytes) -> None:
        from llvmlite import binding as llvm

        header, _, code = contents.partition(b"\n")
        self.parameters: dict[str, list[str]] = json.loads(header)
        target = target_machine()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        self.addresses = {n: engine.get_function_address(f"mslab_{n}") for n in self.parameters}
        engine.detach()  # never unload: another thread may be inside when Python exits


def target_machine() -> Any:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features, _ = machine.processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, jit=True)


def library() -> Library | None:
    """The kernels, compiled now if need be. None means that the NumPy twins do the work."""
    if not _loaded:
        with _lock:
            if not _loaded:
                contents = (_cached() or _compile()) if machine.NATIVE else None
                _loaded.append(Library(contents) if contents else None)
    return _loaded[0]


def _cache_files() -> list[Path]:
    """Where the code may be kept. The name changes with anything that changes the code."""
    import llvmlite
    import platformdirs

    key = hashlib.sha256(
        repr((machine.processor(), machine.CHECKED, llvmlite.__version__, sys.platform)).encode()
    )
    for source in [*sorted((_HERE / "native").glob("*.py")), _HERE / "sizes.py"]:
        key.update(source.read_bytes())
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    usual = [platformdirs.user_cache_dir("mslab", appauthor=False), str(_HERE / "__pycache__")]
    name = f"kernels-v{_FORMAT_VERSION}-{key.hexdigest()[:20]}.bin"
    return [Path(folder, name) for folder in ([chosen] if chosen else usual)]


def _cached() -> bytes | None:
    for path in _cache_files():
        with suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # damaged code would crash
                return stored[32:]
    return None


def _compile() -> bytes | None:
    say(
        "compiling the kernels for this computer. This happens once, and takes about half a minute."
    )
    # We optimise the finished code as a whole, so numba need not optimise its parts.
    settings = {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join([str(_HERE.parents[1]), *sys.path])}
    command = [sys.executable, "-P", "-m", "mslab.kernels.native.build"]
    built = subprocess.run(
        command, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True
    )
    if built.returncode:
        cause = built.stderr.decode(errors="replace").strip()[-1500:]
        say(f"the kernels did not compile, so NumPy does their work, more slowly:\n{cause}")
        return None
    contents = built.stdout.rpartition(START)[2]
    _store(contents)
    return contents


def _store(contents: bytes) -> None:
    for path in _cache_files():
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(hashlib.sha256(contents).digest() + contents)
            return
    say("the kernels could not be kept. Set NUMBA_CACHE_DIR to a folder that you can write to.")
