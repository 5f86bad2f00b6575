"""Runs the cells in `job.json` on real MindSpore. It imports nothing of mslab's framework."""

import contextlib
import functools
import gzip
import importlib
import io
import json
import os
import re
import sys
import tempfile
import time
import traceback
import types
import warnings
from pathlib import Path
from typing import Any

EPOCHS = 2  # the most that shortened training takes


def module(name: str, **members: Any) -> types.ModuleType:
    sys.modules[name] = made = types.ModuleType(name)
    vars(made).update(members)
    return made


def stand_in(pictures: dict[str, str], most: int) -> None:
    """Let plain cells have the course's data, and a Dashboard that draws nothing."""
    from mindspore.train import Callback

    class Dashboard(Callback):
        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__()

    def generated(name: str) -> Any:
        for path in Path("data_sets").glob("[!_]*.py"):
            if re.search(rf"(?m)^(def )?{name}\b", path.read_text(encoding="utf-8")):
                return getattr(importlib.import_module(f"mslab_datasets.{path.stem}"), name)
        raise AttributeError(name)

    module("mslab_widgets", Dashboard=Dashboard)
    place = [str(Path("data_sets").absolute())]
    data = module("mslab_datasets", __path__=place, __getattr__=generated)
    for name, source in pictures.items():
        setattr(data, name, functools.partial(unpacked, source, most))


def shorten_training() -> None:
    """Cut every `Model.train` and `fit` short."""
    from mindspore.train import Model

    def brief(method: Any) -> Any:
        @functools.wraps(method)
        def run(self: Any, epoch: int, *args: Any, **kwargs: Any) -> Any:
            epoch = min(epoch, kwargs.get("initial_epoch", 0) + EPOCHS)
            return method(self, epoch, *args, **kwargs)

        return run

    Model.train, Model.fit = brief(Model.train), brief(Model.fit)


@functools.cache
def unpacked(source: str, most: int) -> str:
    """The first pictures of each part, as the uncompressed files that MindSpore wants."""
    from mslab_datasets.folder import Folder

    target = Path(tempfile.mkdtemp(dir="."))
    for path in Path(source).glob("*/*-ubyte.gz"):
        data = gzip.decompress(path.read_bytes())
        count = min(most, int.from_bytes(data[4:8], "big"))
        header, size = (16, 28 * 28) if "images" in path.name else (8, 1)
        copy = target / path.parent.name / path.stem
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data[:4] + count.to_bytes(4, "big") + data[8 : header + count * size])
    return Folder(target.absolute())


def run(cell: dict, notebook: types.ModuleType, show: bool) -> str | None:
    """Run one cell, and say what is wrong with it."""
    # Graph mode reads a function's source from its file, and its names from its module.
    path = Path(f"cell {cell['id']}.py").absolute()
    path.write_text(cell["code"], encoding="utf-8")
    notebook.__file__, before = str(path), dict(vars(notebook))
    try:
        with contextlib.redirect_stdout(sys.stdout if show else io.StringIO()):
            exec(compile(cell["code"], path, "exec"), vars(notebook))
    except Exception:
        return None if cell["raises"] else traceback.format_exc(-3)
    finally:
        if cell["aside"]:
            vars(notebook).update(before)
    return "It should have raised an error, and did not." if cell["raises"] else None


def main() -> int:
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    os.environ.update(MPLBACKEND="agg", GLOG_v="3")
    warnings.simplefilter("ignore")
    try:
        import matplotlib  # noqa: F401
        import mindspore
    except ImportError as error:
        sys.exit(f"  {sys.executable} has no {error.name}. Install it there.")
    if "mslab" in sys.modules:
        sys.exit("  This is mslab standing in for MindSpore. Name a Python with the real one.")
    stand_in(job["pictures"], job["most"])
    if not job["full"]:
        shorten_training()
    notebook, failures, start = module("notebook"), 0, time.monotonic()
    for cell in job["cells"]:
        if job["show"]:
            print(f"  -- {cell['id']}", flush=True)
        if problem := run(cell, notebook, job["show"]):
            failures += 1
            print(f"  cell {cell['id']} FAILED\n{problem}", flush=True)
    ran, seconds = len(job["cells"]), time.monotonic() - start
    version = mindspore.__version__
    print(f"  {ran - failures} of {ran} cells ran on MindSpore {version} in {seconds:.0f} s")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
