"""Time mslab against its peers: `python benchmarks/speed.py`, on a computer that does nothing else.

Each peer is installed into an environment of its own. Runs are interleaved, and each ratio is taken
within one round, so that a computer that speeds up or slows down favours nobody.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from workloads import MAIN, VARIANTS

HERE = Path(__file__).parent
PEERS = {
    "torch": ["torch==2.13.0", "numpy"],
    "jax": ["jax", "optax"],
    "mindspore": ["mindspore==2.10.0", "numpy<2"],
}
RIVALS = ["torch eager", "torch channels_last", "torch compiled", "jax jit", "mindspore graph"]
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def python_of(peer):
    home = options.environments / peer
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists() or subprocess.run([python, "-c", f"import {peer}"]).returncode:
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peer]], check=True)
    return python


def start(entrant, workload, *steps):
    framework, mode = entrant.split()
    script = "mindspore_api" if framework in ("mslab", "mindspore") else framework
    if framework != "mslab" and framework not in pythons:
        pythons[framework] = python_of(framework)
    if framework == "mindspore":  # its convolutions are very slow on some processors
        steps = steps or [30]
    runner = (
        [sys.executable, "-m", "mslab", "run"] if framework == "mslab" else [pythons[framework]]
    )
    command = [*runner, HERE / f"with_{script}.py", workload, mode, data, *map(str, steps)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=data)


def finish(process):
    output, _ = process.communicate()
    if process.returncode:
        raise SystemExit(f"This failed: {process.args}")
    return json.loads(output.splitlines()[-1])


def timed(*starters):
    """Start all at once. The last one's figures, with the wall time of the whole."""
    begin = time.perf_counter()
    results = [finish(process) for process in [starter() for starter in starters]]
    return results[-1] | {"seconds": time.perf_counter() - begin}


def rounds(entrants, workload, *steps):
    results = {entrant: [] for entrant in entrants}
    for _ in range(options.rounds):
        for entrant in entrants:
            results[entrant].append(timed(lambda e=entrant: start(e, workload, *steps)))
    return results


def spread(values, unit=""):
    return f"{statistics.median(values):.2f}{unit} ({min(values):.2f} to {max(values):.2f})"


def ratio(theirs, ours, key="step_ms"):
    return spread([a[key] / b[key] for a, b in zip(theirs, ours, strict=True)], " times")


def median(runs, key="step_ms"):
    return statistics.median(run[key] or 0 for run in runs)


def main_workloads():
    for name in options.workloads:
        results = rounds(["mslab graph", *options.rivals, "mslab pynative"], name)
        print(f"{name}, ms a step:", *[f"{e} {median(runs):.2f};" for e, runs in results.items()])
        fastest = min(options.rivals, key=lambda rival: median(results[rival]))
        print(f"  Graph against {fastest}:", ratio(results[fastest], results["mslab graph"]))
        if "torch eager" in results:
            print(
                "  PyNative against torch eager:",
                ratio(results["torch eager"], results["mslab pynative"]),
            )


def variants():
    for name in VARIANTS:
        ours, theirs = rounds(["mslab graph", "torch eager"], name).values()
        print(
            f"{name}: {median(ours):.2f} ms, torch eager {median(theirs):.2f} ms:",
            ratio(theirs, ours),
        )


def whole_process():
    ours, theirs = rounds(["mslab graph", "torch eager"], "lenet", 0).values()
    for name, runs in [("mslab", ours), ("torch", theirs)]:
        figures = f"{median(runs, 'seconds'):.2f} s, {median(runs, 'peak_mb'):.0f} MB"
        print(f"One epoch of lenet, {name}: {figures}, accuracy {runs[0]['accuracy']:.4f}")
    print("  against torch:", ratio(theirs, ours, "seconds"))


def sharing():
    def one():
        return start("mslab graph", "lenet", 0)

    shares = [
        timed(one, one, one, one)["seconds"] / sum(timed(one)["seconds"] for _ in range(4))
        for _ in range(options.rounds)
    ]
    print("Four trainings at once, against one after another:", spread(shares, " of the time"))


def unpacked(folder, target):
    """The peers' scripts read plain IDX files."""
    for split in ("train", "test"):
        (target / split).mkdir()
        for path in Path(folder, split).glob("*-ubyte*"):
            contents = path.read_bytes()
            plain = gzip.decompress(contents) if path.suffix == ".gz" else contents
            (target / split / path.name.removesuffix(".gz")).write_bytes(plain)
    return target


PARTS = {"main": main_workloads, "variants": variants, "process": whole_process, "sharing": sharing}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=MAIN, default=list(MAIN))
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hold mslab, PyTorch and JAX to AVX2")
    parser.add_argument("--data", help="full MNIST, in train/ and test/ (default: download it)")
    parser.add_argument("--environments", type=Path, default=HERE / ".peers")
    options, pythons = parser.parse_args(), {}
    options.environments = options.environments.absolute()
    os.environ.update(AVX2 if options.avx2 else {})
    sys.stdout.reconfigure(line_buffering=True)
    if not options.data:
        import mslab_datasets

        options.data = mslab_datasets.mnist(full=True)
    subprocess.run([sys.executable, "-m", "mslab.kernels"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        data = unpacked(options.data, Path(scratch))
        for part in options.parts:
            PARTS[part]()
