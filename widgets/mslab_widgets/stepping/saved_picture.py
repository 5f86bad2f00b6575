"""A recording as a table with small pictures, which a saved or exported notebook keeps."""

import numpy as np

from mslab._base.translation import tr
from mslab.debug import RecordedTensor
from mslab.debug.stepper.recording import HEADINGS
from mslab_widgets.common.typeset import saved_picture
from mslab_widgets.drawing import canvas, listing, png, say, tag
from mslab_widgets.stepping.pictures import picture
from mslab_widgets.stepping.requests import Stepping

_MOST_ROWS, _MOST_PICTURES, _HEIGHT, _WIDTH = 120, 40, 28, 240
_STRETCHED: dict = {"preserveAspectRatio": "none", "image_rendering": "optimizeSpeed"}


def overview(stepping: Stepping) -> dict[str, str]:
    recording = stepping.recording
    calls = recording.calls or recording.forward
    heads: tuple = (*map(tr, HEADINGS), tr("First sample's output"))
    rows = [heads]
    for number, (call, row) in enumerate(zip(calls[:_MOST_ROWS], recording.table(), strict=False)):
        image = _image(call.outputs[0]) if call.outputs and number < _MOST_PICTURES else ""
        rows.append((*row, image))
    remarks = [*recording.remarks()]
    if len(calls) > _MOST_ROWS:
        remarks.insert(
            0,
            tr(
                "These are the first {shown} of {count:,} rows.", shown=_MOST_ROWS, count=len(calls)
            ),
        )
    found = [flag["text"] for flag in stepping.flags[:1] if stepping.comparison is not None]
    parts = [listing(rows), *map(say, remarks + found)]
    return saved_picture(parts, "\n".join([repr(recording), *found]))


def _image(value: RecordedTensor) -> str:
    found = picture(value)
    if found is None or value.array is None or value.size == 1:
        return ""
    if len(value.shape) > 3:
        tiles, width, height = found.values(value.array), _HEIGHT, _HEIGHT
    else:
        tiles = np.atleast_2d(value.array[0] if len(value.shape) > 1 else value.array).real[None]
        width, height = _WIDTH, _HEIGHT if tiles.shape[1] > 1 else 12
    largest = float(np.abs(tiles[np.isfinite(tiles)].astype(float)).max(initial=0))
    shapes = []
    for number, tile in enumerate(tiles[:8]):
        place: dict = {"x": number * (width + 2), "width": width, "height": height}
        image = png(tile[:: len(tile) // 64 + 1, :: tile.shape[1] // 512 + 1], largest)
        shapes.append(tag("rect", fill="#f2f2f2", **place))
        shapes.append(tag("image", href=image, **place, **_STRETCHED))
    return canvas(_WIDTH, height, tr("The first sample's output"), *shapes)
