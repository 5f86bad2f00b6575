"""Run as a test, this file runs itself as a MindSpore program."""

import pkgutil
import subprocess
import sys
from pathlib import Path


def unresolved():
    import mindspore as ms

    weight = ms.Parameter([1.0])
    instances = {
        ms.Parameter: weight,
        ms.nn.Cell: ms.nn.ReLU(),
        ms.nn.Optimizer: ms.nn.SGD([weight]),
    }
    text = Path(__file__).with_name("required_names.txt").read_text(encoding="utf-8")
    for section in text.split("\n[")[1:]:
        path, *names = section.replace("]", "").split()
        owner = pkgutil.resolve_name(path)
        for name in names:
            try:
                if isinstance(owner, type):
                    getattr(instances.get(owner, owner), name)
                else:
                    exec(f"from {path} import {name}")
            except (AttributeError, ImportError):
                yield f"{path}.{name}"


def test_every_required_name_resolves_under_mslab_run():
    command = [sys.executable, "-m", "mslab", "run", __file__]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")


if __name__ == "__main__":
    print(list(unresolved()))
