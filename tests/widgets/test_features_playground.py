"""The playground about filters, against receptive fields found from gradients."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import mslab as ms
from mslab import Tensor, nn
from mslab_widgets.playground.features import Layer, draw_features, play_features

IMAGES = np.random.default_rng(0).random((12, 1, 16, 16), np.float32)


def adding(size, stride):
    return nn.Conv2d(1, 1, size, stride, "pad", size // 2, weight_init="ones")


def test_the_clear_pixels_are_those_that_the_strongest_answer_depends_on():
    net = nn.SequentialCell(adding(3, 2), adding(3, 1))
    maps = net(Tensor(IMAGES)).asnumpy()
    reach = ms.grad(lambda x: net(x).max())(Tensor(IMAGES)).asnumpy()[:, 0] != 0
    (strongest,) = np.flatnonzero(reach.any(axis=(1, 2)))
    grey = (255 * IMAGES[:, 0]).astype(np.uint8)
    strip = draw_features({"last": Layer(maps, 7, 2)}, grey, "last", 0)[0]
    data = next(ElementTree.fromstring(strip).iter("image")).get("href").partition(",")[2]
    shown = np.array(Image.open(io.BytesIO(base64.b64decode(data))))
    np.testing.assert_array_equal((shown == grey[strongest, ..., None]).all(-1), reach[strongest])


def test_looking_changes_neither_modes_nor_averages(capsys):
    net = nn.SequentialCell(adding(3, 1), nn.BatchNorm2d(1), nn.ReLU()).set_train(True)
    net[2].set_train(False)
    play_features({"all": (net, 3, 1)}, IMAGES)
    assert "at most 3 by 3 pixels" in capsys.readouterr().out
    assert [each.training for each in net] == [True, True, False]
    assert net[1].moving_mean.asnumpy() == 0


def test_it_names_a_dead_channel_and_wrong_shapes(capsys):
    play_features({"dead": (nn.ReLU(), 1, 1)}, -IMAGES)
    assert "answers to none" in capsys.readouterr().out
    with pytest.raises(ValueError, match="before Flatten"):
        play_features({"flat": (nn.Flatten(), 1, 1)}, IMAGES)
    with pytest.raises(ValueError, match="grey images"):
        play_features({"first": (nn.ReLU(), 1, 1)}, IMAGES[:, 0])
