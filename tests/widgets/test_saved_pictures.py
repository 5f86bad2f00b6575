"""The pictures that a saved notebook keeps, read back pixel by pixel."""

import base64
import io
from functools import partial

import numpy as np
import resvg_py
from PIL import Image

from mslab_widgets.drawing import Markup, heat_map, line_chart, row, say, table, tag, tint, titled
from mslab_widgets.playground.controls import Playground


def saved_picture(*parts):
    playground = Playground(lambda: list(parts), {}, {})
    return playground.saved_picture({}, playground.picture({}))


def pixels(*parts):
    file = io.BytesIO(base64.b64decode(saved_picture(*parts)["image/png"]))
    return np.array(Image.open(file).convert("RGB"), int)


def places(image, colour):
    """The columns in which there is a colour."""
    return np.flatnonzero((np.abs(image - colour).max(axis=2) < 12).any(axis=0))


def test_charts_tables_and_images_stand_side_by_side_in_their_colours():
    chart = line_chart({"y": [0, 1]}, "x", [1, 2], {0: "0", 1: "1"})
    cells = table([[-1]], lambda r, c: {"style": tint(-1, 1, 100)})
    image = pixels(row(titled("A chart", chart), cells, heat_map(np.ones((4, 4)), "ones")))
    line, cell, heat = (places(image, c) for c in [(0, 114, 178), (184, 79, 0), (30, 136, 210)])
    assert len(line) > 600 and line.max() < cell.min() and cell.max() < heat.max() - 40
    assert (image[0] == 255).all() and (image[:, -1] == 255).all()


def test_long_words_are_wrapped_and_stay_text():
    short, long = pixels(say("<b>&\x00")), pixels(say("a `word` " * 200))
    assert short.min() < 60 and long.shape[1] <= 1880 and len(long) > 4 * len(short)
    assert (long[:, -4:] == 255).all()


def test_a_font_that_is_not_installed_loses_no_words():
    words = tag("text", "Hello", y=20, style="font-family: no-such-font, sans-serif")
    assert pixels(tag("svg", words, width=60, height=30)).min() < 120


def test_chinese_is_not_boxes_on_a_computer_without_fonts(monkeypatch):
    bare = partial(resvg_py.svg_to_bytes, skip_system_fonts=True)
    monkeypatch.setattr(resvg_py, "svg_to_bytes", bare)
    assert pixels(say("一")).sum() > pixels(say("鼎")).sum() + 10_000  # much less ink


def test_markup_that_only_a_browser_reads_leaves_its_words():
    assert saved_picture(Markup("<br>"), say("Hello")) == {"text/plain": "Hello"}
    assert "image/png" in saved_picture(tag("svg", tag("circle", r=4), width="100%"))
