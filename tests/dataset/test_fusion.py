"""Batches of fused transforms hold the very bits that one row at a time would give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mslab as ms
from mslab.dataset import GeneratorDataset, NumpySlicesDataset, transforms, vision
from mslab.kernels import images as kernels

sizes = st.tuples(st.integers(1, 9), st.integers(1, 9))
numbers = st.floats(0.01, 3)


@st.composite
def pictures(draw):
    shape = (draw(st.integers(1, 40)), *draw(sizes), draw(st.sampled_from([1, 3])))
    pixels = np.random.default_rng(draw(st.integers(0, 99))).integers(256, size=shape)
    return pixels.astype(draw(st.sampled_from([np.uint8, np.uint8, np.float32])))


@st.composite
def chains(draw, channels):
    per_channel = st.lists(numbers, min_size=channels, max_size=channels)

    def pointwise(is_hwc):
        return st.one_of(
            st.builds(vision.Rescale, numbers, numbers),
            st.builds(vision.Normalize, per_channel, per_channel, st.just(is_hwc)),
            st.builds(transforms.TypeCast, st.sampled_from([ms.float32, ms.float64])),
        )

    ways = st.sampled_from([vision.Inter.LINEAR] * 3 + [vision.Inter.NEAREST, vision.Inter.CUBIC])
    geometry = st.builds(vision.Resize, sizes, ways) | st.builds(vision.CenterCrop, sizes)
    chain = draw(st.lists(pointwise(True) | geometry, min_size=1, max_size=4))
    if draw(st.booleans()):
        chain.append(draw(st.sampled_from([vision.HWC2CHW(), vision.ToTensor()])))
        chain += draw(st.lists(pointwise(False), max_size=2))
    return chain


def column(dataset):
    return [row[0] for row in dataset.create_tuple_iterator(output_numpy=True)]


def assert_same_bits(got, expected):
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert got.tobytes() == expected.tobytes()


@settings(max_examples=120)
@given(pictures(), st.integers(1, 33), st.booleans(), st.booleans(), st.data())
def test_fused_equals_one_at_a_time(images, batch_size, one_map, from_generator, data):
    chain = data.draw(chains(images.shape[3]))
    expected = list(images)
    for transform in chain:
        expected = [transform(image) for image in expected]
    source = GeneratorDataset if from_generator else NumpySlicesDataset
    dataset = source(images, ["image"], shuffle=False)
    for group in [chain] if one_map else chain:
        dataset = dataset.map(group)
    assert_same_bits(column(dataset), expected)
    assert_same_bits(np.concatenate(column(dataset.batch(batch_size))), expected)


AUGMENTATIONS = [
    vision.RandomCrop(5, 2, fill_value=(1, 2, 3)),
    vision.RandomCrop(9, pad_if_needed=True, padding_mode=vision.Border.EDGE),
    vision.RandomHorizontalFlip(),
    vision.RandomVerticalFlip(0.3),
    vision.RandomRotation(30),
    vision.RandomResizedCrop(4),
    vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
    transforms.RandomApply([vision.Invert()]),
]


@pytest.mark.parametrize("transform", AUGMENTATIONS, ids=lambda t: type(t).__name__)
def test_augmentation_does_not_depend_on_how_rows_are_grouped(transform):
    images = np.random.default_rng(0).integers(256, size=(40, 6, 7, 3), dtype=np.uint8)

    def augmented(source):
        return source(images, ["image"], shuffle=False).map([transform, vision.ToTensor()])

    alone = column(augmented(GeneratorDataset))
    assert_same_bits(np.concatenate(column(augmented(NumpySlicesDataset).batch(17))), alone)
    twice = column(augmented(NumpySlicesDataset).repeat(2))
    assert_same_bits(twice[:40], alone)
    assert not np.array_equal(twice[40:], alone)


def test_the_usual_pipeline_calls_each_kernel_once_a_batch(monkeypatch):
    calls = []

    def spy(name):
        kernel = getattr(kernels, name)
        record = lambda x, *a, **k: calls.append((name, len(x))) or kernel(x, *a, **k)  # noqa: E731
        monkeypatch.setattr(kernels, name, record)

    spy("resize_bilinear")
    spy("look_up")
    data = NumpySlicesDataset(np.zeros((64, 28, 28, 1), np.uint8)).map(vision.Resize((32, 32)))
    data = data.map(vision.Rescale(1 / 255, 0)).map(vision.Normalize([0.1], [0.3]))
    assert len(list(data.map(vision.HWC2CHW()).shuffle(10).batch(32).repeat(2))) == 4
    assert calls == [("resize_bilinear", 32), ("look_up", 32)] * 4


@given(pictures(), sizes)
def test_resizing_bytes_is_within_a_level_of_resizing_floats(images, size):
    exact = vision.Resize(size)(images.astype(np.float64))
    assert np.abs(vision.Resize(size)(images.astype(np.uint8)) - exact).max() < 1
