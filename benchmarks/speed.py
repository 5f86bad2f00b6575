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

import term
from workloads import ALL, MAIN, VARIANTS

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
    if workload not in ALL:
        command = [*runner, HERE / "term.py", workload, mode]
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


def compare(name, rivals):
    results = rounds(["mslab graph", *rivals, "mslab pynative"], name)
    print(f"{name}, ms a step:", *[f"{e} {median(runs):.2f};" for e, runs in results.items()])
    fastest = min(rivals, key=lambda rival: median(results[rival]))
    print(f"  Graph against {fastest}:", ratio(results[fastest], results["mslab graph"]))
    if eager := results.get("torch eager"):
        print("  PyNative against torch eager:", ratio(eager, results["mslab pynative"]))
    if "first_ms" in results["mslab graph"][0]:
        for key in ("first_ms", "second_ms", "peak_mb"):
            print(f"  {key}:", *[f"{e} {median(runs, key):.0f};" for e, runs in results.items()])


def main_workloads():
    for name in options.workloads:
        compare(name, [each for each in options.rivals if name in MAIN or "torch" in each])


def against_eager(names):
    for name in names:
        compare(name, ["torch eager"])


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


PARTS = {
    "main": main_workloads,
    "variants": variants,
    "families": lambda: against_eager(term.VARIANTS),
    "pretrained": lambda: against_eager(term.PRETRAINED),
    "lengths": lambda: against_eager([*term.LENGTHS, "generate"]),
    "process": whole_process,
    "sharing": sharing,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    names = [*MAIN, *term.MAIN]
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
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
