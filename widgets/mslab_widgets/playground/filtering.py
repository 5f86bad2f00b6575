"""A playground with one convolution, whose kernel is edited by hand."""

import math
from functools import partial
from typing import Any

import numpy as np

from mslab import Tensor, ops
from mslab._base.translation import tr, tr_later
from mslab_widgets.drawing import Markup, number, row, say, table, tag, tint, titled
from mslab_widgets.playground.controls import Choice, Grid, Position
from mslab_widgets.playground.show import play

_LONGEST = 16
_KERNELS = {
    tr_later("copy"): [[0, 0, 0], [0, 1, 0], [0, 0, 0]],
    tr_later("upright edges"): [[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]],
    tr_later("level edges"): [[-1, -1, -1], [0, 0, 0], [1, 1, 1]],
    tr_later("slanted strokes"): [[-1, -1, 2], [-1, 2, -1], [2, -1, -1]],
    tr_later("blur"): [[0.1, 0.1, 0.1], [0.1, 0.2, 0.1], [0.1, 0.1, 0.1]],
}


def play_convolution(image: Any) -> None:
    """Edit a 3 by 3 kernel, and see what it makes of `image`: a matrix of up to 16 by 16."""
    pixels = np.squeeze(image.asnumpy() if isinstance(image, Tensor) else image).astype(np.float32)
    if pixels.ndim != 2 or not 3 <= min(pixels.shape) <= max(pixels.shape) <= _LONGEST:
        raise ValueError(
            f"Every pixel is written out, so the image needs one channel and 3 to {_LONGEST} rows "
            f"and columns, but its shape is {pixels.shape}. Take a slice, such as image[::2, ::2]."
        )
    height, width = pixels.shape

    def count(size: int, values: dict[str, Any]) -> int:
        """The output's rows or columns."""
        return math.ceil((size if values["pad_mode"] == "same" else size - 2) / values["stride"])

    play(
        partial(draw_convolution, pixels),
        {name: {"kernel": kernel} for name, kernel in _KERNELS.items()},
        kernel=Grid(tr("kernel"), _KERNELS["upright edges"]),
        pad_mode=Choice("pad_mode", "valid", ["valid", "same"]),
        stride=Choice("stride", 1, [1, 2]),
        down=Position(tr("row"), height // 3, partial(count, height)),
        across=Position(tr("column"), width // 3, partial(count, width)),
    )


def draw_convolution(
    pixels: np.ndarray, kernel: np.ndarray, pad_mode: str, stride: int, down: int, across: int
) -> list[Markup]:
    x, weight = Tensor(pixels[None, None]), Tensor(kernel[None, None])
    output = ops.conv2d(x, weight, stride=stride, pad_mode=pad_mode).asnumpy()[0, 0].round(4)

    # The zeros that the kernel needs around the image, of which an odd one goes at the end.
    reach = (np.array(output.shape) - 1) * stride + 3
    border = [(n // 2, n - n // 2) for n in np.maximum(reach - pixels.shape, 0)]
    padded, inside = np.pad(pixels, border), np.pad(np.ones(pixels.shape, bool), border)
    under = np.zeros(padded.shape, bool)
    under[down * stride :, across * stride :][:3, :3] = True
    window = padded[under].reshape(3, 3)

    def pixel_look(r: int, c: int) -> dict[str, Any]:
        kind = "mslab-marked" if under[r, c] else None if inside[r, c] else "mslab-ghost"
        return {"class_": kind, "style": tint(padded[r, c], np.abs(pixels).max(), 65)}

    def output_look(r: int, c: int) -> dict[str, Any]:
        kind = "mslab-marked" if (r, c) == (down, across) else None
        style = tint(output[r, c], np.abs(output).max(), 65)
        return {"class_": kind, "style": style, "sets": {"down": r, "across": c}}

    bordered = padded.shape != pixels.shape
    title = tr("image {shape} with a border of zeros") if bordered else tr("image {shape}")
    pictures = row(
        titled(title.format(shape=pixels.shape), table(padded, pixel_look)),
        "→",
        titled(
            tr("output {shape}: click a number", shape=output.shape), table(output, output_look)
        ),
    )
    products = titled(tr("products"), table((window * kernel).round(4)))
    times = "\N{MULTIPLICATION SIGN}"
    return [
        tag("div", pictures, class_="mslab-compact"),
        row(
            titled(tr("window"), table(window)),
            times,
            titled(tr("kernel"), table(kernel)),
            "=",
            products,
        ),
        say(
            tr(
                "The nine products add up to `{number}`, which is the output at row {down}, "
                "column {across}.",
                number=number(output[down, across]),
                down=down,
                across=across,
            )
        ),
    ]
