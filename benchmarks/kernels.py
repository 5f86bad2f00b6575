"""Each main kernel's share of one core's peak: `python benchmarks/kernels.py`."""

import os
import time

os.environ["MSLAB_THREADS"] = "1"

import numpy as np
from numba import njit

from mslab.kernels import convolution, elementwise, matrix
from mslab.kernels.native.vector import WIDTH, filled, registers, total
from mslab.kernels.window import Window, sources


def seconds(function, *args, **kwargs):
    """The best of many runs: the time that the work takes when nothing disturbs it."""
    times = []
    for _ in range(200):
        start = time.perf_counter()
        function(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return min(times)


@njit
def multiply_and_add(count, factor):
    """Twelve chains that touch no memory, which is enough to keep the core's units busy."""
    sums, result = registers(12, WIDTH), filled(WIDTH, 0)
    for i in range(12):
        sums[i] = i
    for _ in range(count):
        for i in range(12):
            sums[i] = sums[i] * factor + factor
    for i in range(12):
        result += sums[i]
    return total(result)


def batch_last(samples, *rest):
    """As a kernel before would leave it: aligned, with the samples side by side."""
    values = np.moveaxis(np.random.randn(*rest, samples).astype(np.float32), -1, 0)
    return elementwise.relu(values)


def show(name, operations, time):
    rate = operations / time / 1e9
    print(f"{name:42} {time * 1e6:7.0f} µs {rate:5.0f} GFLOP/s {rate / peak:5.0%}")


def convolution_layer(name, batch, channels, rows, side, window):
    x, weight = batch_last(batch, channels, side, side), batch_last(rows, channels, *window.kernel)
    how, weight = {"window": window, "groups": 1}, np.ascontiguousarray(weight)
    g = convolution.conv2d(x, weight, **how)
    operations = 2 * batch * channels * rows * (sources(window, (side, side)) >= 0).sum()
    show(f"{name}, forward", operations, seconds(convolution.conv2d, x, weight, **how))
    show(
        f"{name}, weight gradient", operations, seconds(convolution.conv2d_weight_grad, g, x, **how)
    )
    if channels > 1:
        back = seconds(convolution.conv2d_input_grad, g, weight, size=(side, side), **how)
        show(f"{name}, input gradient", operations, back)


def dense_layer(name, batch, inputs, outputs):
    x, g = batch_last(batch, inputs), batch_last(batch, outputs)
    weight = np.random.randn(outputs, inputs).astype(np.float32)
    for kind, a, b, transpose_a, transpose_b in [
        ("forward", x, weight, False, True),
        ("weight gradient", g, x, True, False),
        ("input gradient", g, weight, False, False),
    ]:
        time = seconds(matrix.matmul, a, b, transpose_a=transpose_a, transpose_b=transpose_b)
        show(f"{name}, {kind}", 2 * batch * inputs * outputs, time)


peak = 2 * 12 * WIDTH * 100_000 / seconds(multiply_and_add, 100_000, np.float32(0.5)) / 1e9
print(f"The core's peak, with {WIDTH} numbers in a vector: {peak:.0f} GFLOP/s")
convolution_layer("lenet, first convolution", 32, 1, 6, 32, Window((5, 5)))
convolution_layer("lenet, second convolution", 32, 6, 16, 14, Window((5, 5)))
convolution_layer("convbn, second convolution", 64, 32, 64, 14, Window((3, 3), padding=(1,) * 4))
dense_layer("mlp, second layer", 64, 512, 512)
