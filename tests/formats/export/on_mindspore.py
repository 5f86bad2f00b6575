"""Check that real MindSpore runs our MindIR files.

    python tests/formats/export/on_mindspore.py PYTHON

PYTHON is that of an environment with MindSpore 2.10. With `--record`, a run in which all agrees
also renews `files/`, against which the ordinary tests check without MindSpore.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from formats.export import networks
from formats.export.networks import ms

TOLERANCE = 1e-5


def save_case(folder, name, net, examples, inputs):
    ms.export(net, *examples, file_name=str(folder / name), file_format="MINDIR")
    np.savez(folder / f"{name}.in", *networks.arrays(inputs))
    np.savez(folder / f"{name}.out", *networks.arrays(net(*inputs)))


def export_with_mslab(folder):
    for name in networks.NETWORKS:
        net = networks.build(name)
        save_case(folder, name, net, networks.inputs(name, 0), networks.inputs(name, 1))
        if name in networks.ANY_BATCH:
            examples, inputs = networks.open_inputs(name), networks.inputs(name, 1, batch=5)
            save_case(folder, f"{name}, any batch", net, examples, inputs)


def largest_difference(path):
    inputs, wanted = (
        list(np.load(path.with_suffix(f".{end}.npz")).values()) for end in ("in", "out")
    )
    got = networks.arrays(ms.nn.GraphCell(ms.load(str(path)))(*map(ms.Tensor, inputs)))
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in wanted]
    return np.max([abs(a.astype(float) - b).max() for a, b in zip(got, wanted, strict=True)])


def run_on_mindspore(folder):
    ms.set_device("CPU")
    differences = []
    for path in sorted(folder.glob("*.mindir")):
        try:
            differences.append(largest_difference(path))
            print(f"{path.stem:28} {differences[-1]:.1e}", flush=True)
        except Exception as error:
            differences.append(np.inf)
            print(f"{path.stem:28} {error!r:.500}", flush=True)
    worst = np.max(differences)
    print(f"{len(differences)} files on MindSpore {ms.__version__}: they differ by {worst:.1e}")
    return worst <= TOLERANCE


def record_its_own_files():
    for name in networks.RECORDED:
        net, path = networks.build(name), networks.FILES / f"{name}.mindir"
        path.unlink(missing_ok=True)
        ms.export(net, *networks.inputs(name, 0), file_name=str(path), file_format="MINDIR")
        path.chmod(0o644)
        np.savez(path.with_suffix(".npz"), *networks.arrays(net(*networks.inputs(name, 1))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    if ms.__name__ == "mindspore":  # the second half, started below in the folder of files
        agrees = run_on_mindspore(Path.cwd())
        if agrees and options.record:
            record_its_own_files()
        return not agrees
    with tempfile.TemporaryDirectory() as folder:
        export_with_mslab(Path(folder))
        command = [os.path.abspath(options.python), os.path.abspath(__file__), *sys.argv[1:]]
        settings = os.environ | {"ORACLE_FRAMEWORK": "mindspore", "GLOG_v": "3"}
        status = subprocess.run(command, env=settings, cwd=folder).returncode
        if options.record and not status:
            forms = {
                form for path in Path(folder).glob("*.mindir") for form in networks.forms(path)
            }
            (networks.FILES / "accepted.txt").write_text("\n".join(sorted(forms)) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
