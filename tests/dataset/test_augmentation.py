"""Random transforms draw from the distributions that they promise."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image

from mslab.dataset import NumpySlicesDataset, transforms, vision

GRID = np.arange(16, dtype=np.uint8).reshape(4, 4, 1)


def shares(function, draws=1000):
    return {key: n / draws for key, n in Counter(function() for _ in range(draws)).items()}


def test_random_crop_reaches_every_place_equally():
    corners = shares(lambda: vision.RandomCrop(3)(GRID).item(0))
    assert corners == pytest.approx(dict.fromkeys([0, 1, 4, 5], 0.25), abs=0.05)


def test_a_flip_has_its_probability():
    corners = shares(lambda: vision.RandomHorizontalFlip(0.2)(GRID).item(0))
    assert corners == pytest.approx({0: 0.8, 3: 0.2}, abs=0.04)


def test_choices_among_transforms():
    steps = [lambda x: x + 1, lambda x: x * 3]
    for transform, expected in [
        (transforms.RandomChoice(steps), {2: 0.5, 3: 0.5}),
        (transforms.RandomOrder(steps), {6: 0.5, 4: 0.5}),
        (transforms.RandomApply(steps, 0.3), {6: 0.3, 1: 0.7}),
        (vision.UniformAugment(steps, 1), {1: 0.5, 2: 0.25, 3: 0.25}),
    ]:
        assert shares(lambda: int(transform(1))) == pytest.approx(expected, abs=0.05)  # noqa: B023


def test_brightness_spans_its_range():
    grey = np.full((1, 1, 3), 100, np.uint8)
    levels = shares(lambda: vision.RandomColorAdjust(brightness=0.2)(grey).item(0))
    assert (min(levels), max(levels)) == (80, 120)


def test_random_resized_crop_keeps_to_its_scale():
    image = np.arange(400, dtype=np.float32).reshape(20, 20)
    crop = vision.RandomResizedCrop(20, (0.25, 0.25), (1, 1), vision.Inter.NEAREST)
    assert shares(lambda: len(np.unique(crop(image))), 20) == {100: 1}
    assert len(shares(lambda: crop(image).item(0), 20)) > 10


def test_erasing():
    white = np.ones((3, 20, 20), np.float32)
    erased = vision.RandomErasing(1, (0.25, 0.25), (1, 1), value=(2, 3, 4))(white)
    assert Counter(erased.ravel().tolist()) == {1: 900, 2: 100, 3: 100, 4: 100}
    holes = shares(lambda: int((vision.CutOut(2)(GRID + 1) == 0).sum()))
    assert holes == pytest.approx({4: 9 / 16, 2: 6 / 16, 1: 1 / 16}, abs=0.05)


def test_random_perspective_pulls_the_corners_in():
    tilted = np.array(vision.RandomPerspective(0.5, 1)(Image.new("L", (40, 40), 255)))
    assert tilted[12:28, 12:28].min() == 255
    assert 0.25 < tilted.mean() / 255 < 0.95


def test_the_frames_of_a_video_are_treated_alike():
    frames = vision.RandomCrop(2)(np.stack([GRID] * 8))
    assert (frames == frames[0]).all()


@pytest.mark.parametrize(
    "mix", [vision.MixUpBatch(), vision.CutMixBatch(vision.ImageBatchFormat.NCHW)]
)
def test_mixed_labels_match_the_mixed_images(mix):
    labels = np.arange(8)
    images = np.ones((8, 1, 6, 6), np.float32) * labels.reshape(8, 1, 1, 1)
    data = NumpySlicesDataset((images, labels), ["image", "label"])
    data = data.map(transforms.OneHot(8), "label").batch(8).map(mix, ["image", "label"])
    mixed, shares = next(data.create_tuple_iterator(output_numpy=True))
    assert shares.max(axis=1).min() < 1
    np.testing.assert_allclose(mixed.mean(axis=(1, 2, 3)), shares @ labels, atol=1e-5)


def test_erasing_in_place_changes_the_array_given_but_never_a_source():
    image = np.ones((3, 8, 8), np.float32)
    assert vision.RandomErasing(1)(image).min() == 0 and image.min() == 1
    list(NumpySlicesDataset(image[None]).map(vision.RandomErasing(1, inplace=True)))
    list(NumpySlicesDataset(image[None]).map(vision.RandomErasing(1, inplace=True)).batch(1))
    assert image.min() == 1
    vision.RandomErasing(1, inplace=True)(image)
    assert image.min() == 0


def test_a_subpolicy_is_chosen_and_then_each_step_has_its_probability():
    policy = [[(lambda x: x + 1, 0.5), (lambda x: x * 10, 1.0)], [(lambda x: -x, 1.0)]]
    chosen = vision.RandomSelectSubpolicy(policy)
    expected = {10: 0.25, 20: 0.25, -1: 0.5}
    assert shares(lambda: chosen(np.array(1)).item()) == pytest.approx(expected, abs=0.05)
