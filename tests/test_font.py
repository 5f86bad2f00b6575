"""The Chinese font that mslab brings along."""

import base64
import io
import re
import warnings

import matplotlib
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure

from mslab._base import translation
from mslab_course.masters import MASTERS
from mslab_datasets import font, poems


def test_it_has_every_character_of_the_poems_and_the_catalogues():
    paths = [*translation.CATALOGUES.glob("zh/*.po"), *MASTERS.glob("zh/*.po")]
    text = "".join([*poems(), *(path.read_text(encoding="utf-8") for path in paths)])
    needed = set(re.findall("[\u3000-\u9fff\uff00-\uffef]", text))
    assert not needed - set(map(chr, TTFont(font.FILE).getBestCmap()))


def test_a_page_carries_only_its_own_characters():
    packed = re.search(r"base64,([^)]+)", font.embedded_face("A 猫, a 鸟"))[1]
    assert set(map(chr, TTFont(io.BytesIO(base64.b64decode(packed))).getBestCmap())) == {*"猫鸟"}
    assert not font.embedded_face("English needs none")


def test_matplotlib_misses_no_character():
    def complaints():
        figure = Figure()
        figure.suptitle("loss 损失")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            figure.savefig(io.BytesIO())
        return caught

    with matplotlib.rc_context({"font.family": "DejaVu Sans"}):
        assert complaints()
        font.lend_to_matplotlib()
        assert not complaints()
