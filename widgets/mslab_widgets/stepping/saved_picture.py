"""A recording as a table with small pictures, which a saved or exported notebook keeps."""

import base64
import io

import numpy as np
from PIL import Image

from mslab.debug import RecordedTensor
from mslab_widgets.common import raster
from mslab_widgets.common.typeset import typeset
from mslab_widgets.drawing import say, tag
from mslab_widgets.stepping.pictures import picture
from mslab_widgets.stepping.requests import Stepping

_MOST_ROWS, _MOST_PICTURES, _HEIGHT, _WIDTH = 120, 40, 28, 240
_BLUE, _ORANGE, _PINK = (33, 133, 197), (207, 106, 0), (214, 39, 150)


def overview(stepping: Stepping) -> dict[str, str]:
    recording = stepping.recording
    calls = recording.calls or recording.forward
    heads = ("Layer", "Type", "Input", "Output", "Parameters", "First sample's output")
    rows = [tag("tr", *(tag("th", head) for head in heads))]
    for number, (call, row) in enumerate(zip(calls[:_MOST_ROWS], recording.table(), strict=False)):
        image = _image(call.outputs[0]) if call.outputs and number < _MOST_PICTURES else ""
        rows.append(tag("tr", *(tag("td", cell) for cell in (*row, image))))
    remarks = [*recording.remarks()]
    if len(calls) > _MOST_ROWS:
        remarks.insert(0, f"These are the first {_MOST_ROWS} of {len(calls):,} rows.")
    found = [flag["text"] for flag in stepping.flags[:1] if stepping.comparison is not None]
    page = tag("div", tag("table", *rows), *map(say, remarks + found))
    return raster.picture(typeset(page), "\n".join([repr(recording), *found]))


def _image(value: RecordedTensor) -> str:
    found = picture(value)
    if found is None or value.array is None or value.size == 1:
        return ""
    if len(value.shape) > 3:
        tiles = [
            _coloured(tile, found.values(value.array)) for tile in found.values(value.array)[:8]
        ]
        parts = [tile.resize((_HEIGHT, _HEIGHT), Image.Resampling.NEAREST) for tile in tiles]
    else:
        first = np.atleast_2d(value.array[0] if len(value.shape) > 1 else value.array).real
        size = _WIDTH, _HEIGHT if len(first) > 1 else 12
        parts = [_coloured(first, first).resize(size, Image.Resampling.NEAREST)]
    strip = Image.new("RGBA", (_WIDTH, parts[0].height))
    for number, part in enumerate(parts):
        strip.paste(part, (number * (_HEIGHT + 2), 0))
    file = io.BytesIO()
    strip.save(file, "png")
    data = base64.b64encode(file.getvalue()).decode()
    return tag("img", src=f"data:image/png;base64,{data}")


def _coloured(numbers: np.ndarray, among: np.ndarray) -> Image.Image:
    numbers, among = numbers.astype(float), among.astype(float)
    scale, finite = np.abs(among[np.isfinite(among)]).max(initial=0) or 1, np.isfinite(numbers)
    colours = np.where(finite[..., None], np.where(numbers[..., None] < 0, _ORANGE, _BLUE), _PINK)
    strength = 15 + 240 * np.where(finite, np.abs(numbers) / scale, 1)
    return Image.fromarray(np.dstack([colours, strength]).astype(np.uint8))
