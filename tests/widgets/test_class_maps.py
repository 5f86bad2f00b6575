"""The playground of class activation maps, on a network whose votes are known."""

import base64
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from mslab_widgets.playground.looking import draw_class_maps, play_class_maps

NAMES = ["<暗>", "lamp"]
PHOTOS = np.zeros((1, 20, 20, 3), np.uint8)
PHOTOS[0, :4, 16:] = 255  # a lamp in the top right corner


def votes(photos):
    lit = (photos[:, ::4, ::4, 0] == 255) * 50.0
    return np.stack([np.ones_like(lit), lit], axis=-1)


def figures(**cover):
    return list(ElementTree.fromstring(draw_class_maps(PHOTOS, votes, NAMES, 0, **cover)[0]))


def test_the_map_is_blue_where_the_evidence_is():
    _, first, second = figures(cover="nothing", down=0, across=9)
    assert [first[0].text, second[0].text] == ["lamp: 73%", "<暗>: 27%"]  # softmax of 2 and 1
    heat = base64.b64decode(first[1][1].get("href").partition(",")[2])
    red, _, blue, strength = np.asarray(Image.open(io.BytesIO(heat))).transpose(2, 0, 1)
    assert strength.argmax() == 4 and blue[0, 4] > red[0, 4]


@pytest.mark.parametrize(
    ("x", "y", "answer"), [("162", "0", "<暗>: 73%"), ("0", "162", "lamp: 73%")]
)
def test_a_click_covers_that_part(x, y, answer):
    photo = figures(cover="nothing", down=4, across=4)[0]
    clicked = json.loads(photo.find(f".//rect[@x='{x}'][@y='{y}']").get("data-sets"))
    assert figures(**clicked)[1][0].text == answer


def test_prepared_photos_are_refused():
    with pytest.raises(ValueError, match="before any scaling"):
        play_class_maps(PHOTOS / 255, votes, NAMES)
