"""What a learner waits for, and what memory it takes: `python benchmarks/waiting.py MNIST`.

MNIST is a folder with the full set in `train/`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

import mslab as ms
from mslab import dataset, nn
from mslab.dataset import transforms, vision


def megabytes():
    return psutil.Process().memory_info().rss / 2**20


def digits(count):
    steps = [vision.Resize(32), vision.Rescale(1 / 255, 0), vision.HWC2CHW()]
    data = dataset.MnistDataset(f"{sys.argv[1]}/train", num_samples=count)
    return data.map(steps, "image").map(transforms.TypeCast(ms.int32), "label").batch(32)


def lenet(channels=6):
    net = nn.SequentialCell(
        *[nn.Conv2d(1, channels, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)],
        *[nn.Conv2d(channels, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)],
        *[nn.Flatten(), nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU()],
        nn.Dense(84, 10),
    )
    return ms.Model(net, nn.CrossEntropyLoss(), nn.Momentum(net.trainable_params(), 0.01, 0.9))


def seconds(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def compiling():
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-m", "mslab.kernels"]
        fresh = os.environ | {"NUMBA_CACHE_DIR": empty}
        taken = seconds(subprocess.run, command, env=fresh, check=True, capture_output=True)
    print(f"Compiling the kernels: {taken:.0f} s")


def importing():
    command = [sys.executable, "-c", "import mslab"]
    print(f"`import mslab`: {min(seconds(subprocess.run, command) for _ in range(5)):.2f} s")


def first_steps():
    one_batch = digits(32)
    lenet().train(1, one_batch)
    times = [1000 * seconds(lenet(channels).train, 1, one_batch) for channels in range(7, 17)]
    print(
        f"A new network's first step: {statistics.median(times):.0f} ms, {max(times):.0f} at most"
    )


def more_data():
    for count in (6000, 60000):
        model, data = lenet(), digits(count)
        model.train(1, data)
        taken = min(seconds(model.train, 1, data) for _ in range(3))
        print(f"An epoch of {count} images: {taken:.3f} s, {megabytes():.0f} MB")


def ten_epochs():
    for name, mode in [("Graph", ms.GRAPH_MODE), ("PyNative", ms.PYNATIVE_MODE)]:
        ms.set_context(mode=mode)
        sizes = []
        note = ms.train.LambdaCallback(on_train_epoch_end=lambda _, s=sizes: s.append(megabytes()))
        lenet().train(10, digits(12000), callbacks=[note])
        print(f"{name} mode: {sizes[0]:.1f} MB after one epoch, {sizes[-1]:.1f} MB after ten")


def idling():
    start = time.process_time()
    time.sleep(5)
    print(f"Five idle seconds: {1000 * (time.process_time() - start):.1f} ms of processor time")


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE)
    for part in (compiling, importing, first_steps, more_data, ten_epochs, idling):
        part()
