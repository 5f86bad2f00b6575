"""A recording as a table with small pictures, which a saved or exported notebook keeps."""

import base64
import html
import io

import numpy as np
from PIL import Image

from mslab.debug import Value
from mslab_widgets.pictures import picture
from mslab_widgets.stepping import Stepping

_MOST_PICTURES, _HEIGHT, _WIDTH = 40, 28, 240
_BLUE, _ORANGE, _PINK = (33, 133, 197), (207, 106, 0), (214, 39, 150)  # they suit both themes
# Without its kernel, the widget above leaves an error message that would only confuse.
_STYLE = (
    "<style>.jp-OutputArea-child:has(+ * .mslab-overview):not(:has(.mslab-stepper))"
    " { display: none }</style>"
)


def overview(stepping: Stepping) -> dict[str, str]:
    """The same as HTML and as plain text."""
    recording = stepping.recording
    compared = stepping.comparison is not None
    calls = recording.calls or recording.forward
    heads = ("Layer", "Type", "Input", "Output", "Parameters", "First sample's output")
    rows = ["".join(f'<th style="text-align: left">{head}</th>' for head in heads)]
    for number, (call, row) in enumerate(zip(calls, recording.table(), strict=True)):
        cells = [html.escape(text).replace("  ", "&emsp;") for text in row]
        cells.append(_image(call.outputs[0]) if call.outputs and number < _MOST_PICTURES else "")
        rows.append("".join(f'<td style="text-align: left">{cell}</td>' for cell in cells))
    remarks = [
        *recording.remarks(),
        *(flag["text"].replace("`", "") for flag in stepping.flags[:1] if compared),
    ]
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    below = "<br>".join(map(html.escape, [*remarks, "Run this cell to step through it."]))
    return {
        "text/html": f'{_STYLE}<div class="mslab-overview">'
        f'<table style="margin-left: 0">{table}</table><p>{below}</p></div>',
        "text/plain": repr(recording),
    }


def _image(value: Value) -> str:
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
    return f'<img src="data:image/png;base64,{data}" alt="" style="margin: 0; display: block">'


def _coloured(numbers: np.ndarray, among: np.ndarray) -> Image.Image:
    numbers, among = numbers.astype(float), among.astype(float)
    scale, finite = np.abs(among[np.isfinite(among)]).max(initial=0) or 1, np.isfinite(numbers)
    colours = np.where(finite[..., None], np.where(numbers[..., None] < 0, _ORANGE, _BLUE), _PINK)
    strength = 15 + 240 * np.where(finite, np.abs(numbers) / scale, 1)
    return Image.fromarray(np.dstack([colours, strength]).astype(np.uint8))
