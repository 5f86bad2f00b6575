"""Planning the shortcut for 3x3 convolutions that `native/winograd.py` explains."""

import numpy as np

from mslab.kernels import machine, products
from mslab.kernels.block import Block
from mslab.kernels.program import Program, task_count, vectors
from mslab.kernels.sizes import MOST_WINOGRAD_CHANNELS
from mslab.kernels.window import Window, sources


def pays(x: Block, out: Block, window: Window, groups: int) -> bool:
    """With few channels the additions outweigh the saving, and with few samples the filters' do."""
    plain = groups == 1 and window == Window((3, 3), padding=window.padding)
    wide = all(16 <= each.shape[1] <= MOST_WINOGRAD_CHANNELS for each in (x, out))
    large = x.shape[0] >= machine.processor().tile and min(out.shape[2:]) >= 4
    return plain and wide and large and max(window.padding) <= 2


def pays_for_weights(x: Block, g: Block, window: Window, groups: int) -> bool:
    whole_vectors = x.shape[0] % 16 == 0 and g.shape[1] % max(8, machine.processor().tile) == 0
    return whole_vectors and pays(x, g, window, groups)


def _patches(x: Block, out: Block, padding: tuple[int, ...]) -> dict:
    top, bottom, left, right = padding
    odd_rows, odd_columns = (size % 2 for size in out.shape[2:])
    inputs = Window((4, 4), (2, 2), (top, bottom + odd_rows, left, right + odd_columns))
    target = sources(Window((2, 2), (2, 2), (0, odd_rows, 0, odd_columns)), out.shape[2:])
    source, target = sources(inputs, x.shape[2:]) * x.shape[0], target * x.shape[0]
    return {
        "x": x, "source": source, "target": target, "patches": len(target),
        "rows": out.shape[1], "channels": x.shape[1], "batch": x.shape[0],
        "x_channel": x.strides[1],
    }  # fmt: skip


def convolve(
    program: Program, out: Block, x: Block, weight: Block, padding: tuple[int, ...],
    flipped: bool = False, bias: Block | None = None, relu: bool = False,
) -> None:  # fmt: skip
    rows, channels = weight.shape[:2]
    filters, patches = Block.new((16, rows * channels + 16)), _patches(x, out, padding)
    tasks = task_count(3 * filters.size, 2)
    program.add(
        "winograd_filters", tasks, a=weight, out=filters, rows=rows, channels=channels, tasks=tasks,
        a_row=weight.strides[0], a_channel=weight.strides[1], flipped=int(flipped),
    )  # fmt: skip
    tasks = task_count(2 * channels * vectors(out.size), patches["patches"])
    program.add(
        "winograd", tasks, filters=filters, out=out, out_row=out.strides[1], relu=int(relu),
        bias=bias or np.zeros(rows, np.float32), tasks=tasks, **patches,
    )  # fmt: skip


def weight_gradient(
    program: Program, out: Block, g: Block, x: Block, padding: tuple[int, ...]
) -> None:
    rows, channels = out.shape[:2]
    filters, patches = Block.new((16, channels, rows)), _patches(x, g, padding)
    tasks = task_count(2 * channels * vectors(g.size), min(8, patches["patches"]))
    with products.summed_parts(program, filters, tasks) as parts:
        program.add(
            "winograd_gradient", tasks, g=g, out=parts, g_row=g.strides[1], tasks=tasks, **patches
        )
    program.add("winograd_filters_gradient", 1, x=filters, out=out, rows=rows, channels=channels)
