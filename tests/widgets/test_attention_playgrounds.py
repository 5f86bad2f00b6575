"""The playgrounds about attention, against sums done by hand."""

import re

import numpy as np
import pytest

from mslab import Tensor
from mslab_widgets.playground import Point
from mslab_widgets.playground.attention import draw_heads, draw_query, play_heads, play_query


def test_a_point_stays_on_its_plane():
    point = Point("spot", (0, 0), reach=2, side=100)
    assert point.read([5, -1]).tolist() == [2, -1] and point.place((2, -1)) == (100, 75)
    for bad in ([1], [np.nan, 0]):
        with pytest.raises(ValueError, match="must be two numbers"):
            point.read(bad)


def test_the_answer_is_the_weighted_mean():
    query = np.array([np.log(3), 0])  # so the weights are 3 to 1
    picture = "".join(draw_query(np.eye(2), np.array([10, 50]), ["<a>", "b"], query))
    assert "<td>0.75</td>" in picture and "<code>20.00</code>" in picture and "<a>" not in picture


def test_keys_must_fit(capsys):
    play_query(Tensor([[1.0, 0], [0, -2]]), Tensor([[2.0], [4]]), ["a", "b"])  # equal scores
    assert "3.00" in capsys.readouterr().out
    with pytest.raises(ValueError, match="two numbers, one value and one name"):
        play_query(np.eye(3), [1, 2, 3], "abc")
    with pytest.raises(ValueError, match="from -4 to 4"):
        play_query([[5, 0]], [1], "a")


def test_a_row_of_a_map_is_a_query(capsys):
    def look(text):
        return np.eye(3)[None, [1, 2, 0]], "Done."

    picture = "".join(draw_heads(look, "xyz", 1))
    assert "the <code>z</code> in place 2, with a weight of 1.00" in picture
    shaded = re.findall(r'<rect x="(\d+)" y="(\d+)"[^>]*opacity="1"', picture)
    assert shaded == [("60", "30"), ("90", "60"), ("30", "90")]
    play_heads(look, "xy")
    assert "should have the shape (heads, 2, 2)" in capsys.readouterr().out
