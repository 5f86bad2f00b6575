"""The playgrounds of generative models, on made-up networks whose answers are known."""

import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from mslab import Tensor
from mslab_widgets.drawing import tag
from mslab_widgets.playground import denoising, generating

CODES = [[-2, 1], [-2, 1.5], [2, -1]]


def parsed(*parts):
    return ElementTree.fromstring(tag("div", *parts))


def pixels(address):
    return np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)


def places(path):
    return np.float32(re.findall(r"M([\d.]+),([\d.]+)", path.get("d"))).tolist()


def decoder(codes):
    """Pictures of 2 x 2 pixels, whose top row tells the code."""
    return Tensor(np.pad((codes.asnumpy() + 3) / 6, [(0, 0), (0, 2)]))


def test_the_latent_space_decodes_the_dragged_code():
    space = generating.LatentSpace(decoder, CODES, [0, 0, 1], ["hat", "<shoe>"])
    page = parsed(*space.draw(np.float32([3, -1]), "real pictures' codes"))
    assert pixels(page.find(".//img").get("src")).tolist() == [[255, 85], [0, 0]]
    assert "(<shoe>) is 1.00 away" in page.find("p").text
    assert places(page.findall(".//path")[1]) == [pytest.approx([333.3, 266.7])]
    assert space.middles == {"hat": [-2, 1.25], "<shoe>": [2, -1]}


def test_the_decoded_map_has_x_to_the_right_and_y_upwards():
    space = generating.LatentSpace(decoder, CODES, [0, 0, 1], "ab")
    page = parsed(*space.draw(np.zeros(2), "decoded pictures"))
    tiles = pixels(page.find(".//image").get("href"))
    assert (np.diff(tiles[::2, ::2], axis=1) > 0).all()
    assert (np.diff(tiles[::2, 1::2], axis=0) < 0).all()


def test_a_duel_shows_the_steps_points_on_the_verdict():
    film = {0: ([[0, 0]], np.ones((2, 2))), 5: ([[1, 1], [9, 0]], [[0.1, 0.1], [0.9, 0.9]])}
    page = parsed(generating.draw_duel({"game": film}, np.float32([[-1, 0]]), 2, 5))
    assert [places(each) for each in page.iter("path")] == [[[80, 160]], [[240, 80]]]
    top, bottom = pixels(page.find(".//image").get("href"))[:, 0]
    assert top[2] > top[0] and bottom[0] > bottom[2]  # blue above, orange below
    assert "outside the picture: 1." in "".join(page.itertext())


def test_wrong_input_is_named():
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        generating.play_latent_space(decoder, np.zeros((3, 16)), [0, 0, 1], "ab")
    with pytest.raises(ValueError, match="one label"):
        generating.play_latent_space(decoder, CODES, [0], "ab")
    with pytest.raises(ValueError, match="flat square"):
        generating.play_latent_space(lambda codes: codes, CODES, [0, 0, 1], "ab")
    with pytest.raises(ValueError, match="step in common"):
        generating.play_duel({"a": {1: ()}, "b": {2: ()}}, CODES, 3)


def test_noising_uses_the_lessons_formula_on_points_and_pictures():
    draw = denoising.noising(lambda x, noise, t: x * (1 - t), [[3, 0]], [[-1, 1, 1, -1]])
    page = parsed(draw(0.5))
    assert places(page.find(".//path")) == [[240, 160]]
    assert pixels(page.find(".//img").get("src")).tolist() == [[64, 191], [191, 64]]


def test_sampling_shows_the_steps_pair_and_samples_once():
    asked = []

    def sampler(steps):
        asked.append(steps)
        return [([[0.3 * n, 0]], [[0, 0.3 * n]]) for n in range(steps + 1)]

    draw = denoising.sampling(sampler, columns=10)
    for way, done in [(0, 0), (50, 2), (100, 5)]:
        page = parsed(*draw(5, way))
        x, guess = (places(each)[0] for each in page.iter("path"))
        assert (x, guess) == ([160 + 16 * done, 160], [160, 160 - 16 * done])
        assert f"t = {1 - done / 5:g}." in "".join(page.itertext())
    assert asked == [5]
    with pytest.raises(ValueError, match="must give 3 pairs"):
        denoising.sampling(lambda steps: [], columns=10)(2, 0)
