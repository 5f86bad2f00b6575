"""The networks that every framework is timed on, as plain data, and the rule for timing them."""

import json
import time
from dataclasses import dataclass, replace

WARM_UP_STEPS = 20


@dataclass(frozen=True)
class Workload:
    """Layers are tuples, whose input widths follow from the layers before them.

    ("conv", channels, kernel, stride, padding), ("dense", width), ("residual", layers), ("norm",),
    ("relu",), ("tanh",), ("max",), ("average",) and ("flatten",). Pooling halves each side.
    """

    layers: tuple
    side: int = 28
    colours: int = 1
    batch: int = 64
    optimizer: str = "momentum"
    steps: int = 600


def lenet(first=6, second=16, activation="relu", pool="max", **options):
    act = (activation,)
    layers = [("conv", first, 5, 1, 0), act, (pool,), ("conv", second, 5, 1, 0), act, (pool,)]
    layers += [("flatten",), ("dense", 120), act, ("dense", 84), act, ("dense", 10)]
    return Workload(tuple(layers), **{"side": 32, "batch": 32, "steps": 1000} | options)


def block(channels, stride=1):
    return ("conv", channels, 3, stride, 1), ("norm",), ("relu",)


HEAD = ("flatten",), ("dense", 10)
MAIN = {
    "lenet": lenet(),
    "convbn": Workload((*block(32), ("max",), *block(64), ("max",), *HEAD), steps=150),
    "mlp": Workload(
        (("flatten",), ("dense", 512), ("relu",), ("dense", 512), ("relu",), ("dense", 10)),
        optimizer="adam",
    ),
}
VARIANTS = {
    "lenet, 10 and 25 channels": lenet(10, 25, steps=400),
    "lenet, 3 input channels": lenet(colours=3, steps=400),
    "lenet, average pooling and tanh": lenet(activation="tanh", pool="average", steps=400),
    "stride 2": Workload((*block(16, 2), *block(32, 2), *HEAD), steps=300),
    "residual": Workload(
        (*block(16), ("max",), ("residual", (*block(16), *block(16)[:2])), ("relu",), *HEAD),
        steps=150,
    ),
    **{
        f"{name}, batch {batch}": replace(workload, batch=batch, steps=steps)
        for name, workload in MAIN.items()
        for batch, steps in [(1, 400), (10, 300), (100, 100), (256, 50)]
    },
}
ALL = MAIN | VARIANTS


def report(ticks, accuracy):
    """Print the mean time of a step after the warm-up, given the clock's reading after each."""
    step = (ticks[-1] - ticks[WARM_UP_STEPS]) / (len(ticks) - 1 - WARM_UP_STEPS)
    print(json.dumps({"step_ms": 1000 * step, "accuracy": accuracy, "peak_mb": peak_megabytes()}))


def peak_megabytes():
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))
    except OSError:  # not Linux
        return None


def request():
    """The command line of a trainer: workload, mode, data folder, and steps (0 is one epoch)."""
    import sys

    name, mode, folder, *steps = sys.argv[1:]
    workload = ALL[name]
    count = int(steps[0]) if steps else workload.steps
    return replace(workload, steps=count or 60000 // workload.batch), mode, folder


def read_digits(folder, split):
    """For the peers: images as (n, 1, 28, 28) bytes, and labels."""
    import numpy as np

    stem = f"{folder}/{split}/{'train' if split == 'train' else 't10k'}"
    images = np.fromfile(f"{stem}-images-idx3-ubyte", np.uint8)[16:].reshape(-1, 1, 28, 28)
    return images, np.fromfile(f"{stem}-labels-idx1-ubyte", np.uint8)[8:]


now = time.perf_counter
