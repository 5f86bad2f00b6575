"""What the recorded cases cannot show: randomness, memory, errors and threads."""

import gc
import threading
import traceback
import tracemalloc
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mslab as ms
from mslab import dataset as ds
from mslab._base import notices
from mslab._base.seed import generator
from mslab.dataset import legacy, transforms, vision


def numbers(size=50, **options):
    return ds.NumpySlicesDataset(np.arange(size), ["n"], **options)


def values(dataset):
    return [row[0].tolist() for row in dataset.create_tuple_iterator(output_numpy=True)]


stages = st.one_of(
    st.tuples(st.sampled_from(["take", "skip", "batch"]), st.integers(1, 7)),
    st.tuples(st.just("repeat"), st.integers(1, 3)),
)


@given(st.integers(1, 30), st.lists(stages, max_size=4))
def test_stages_do_what_lists_would(size, chosen):
    data, expected = numbers(size, shuffle=False), list(range(size))
    for name, n in chosen:
        if name == "batch":
            data = data.batch(n, drop_remainder=True)
            expected = [expected[at : at + n] for at in range(0, len(expected) - n + 1, n)]
        else:
            data = getattr(data, name)(n)
            expected = {"take": expected[:n], "skip": expected[n:], "repeat": expected * n}[name]
    assert values(data) == expected
    assert len(data) == len(expected)
    assert sorted(values(data.shuffle(5))) == sorted(expected)


def test_a_shuffle_buffer_lets_a_row_come_only_so_early():
    order = values(numbers(3000, shuffle=False).shuffle(10))
    assert sorted(order) == list(range(3000))
    assert max(row - place for place, row in enumerate(order)) == 9


def test_epochs_differ_and_a_seed_repeats_them():
    def three_epochs(data):
        return [values(data) for _ in range(3)]

    data = numbers().shuffle(8)
    first = three_epochs(data)
    assert first[0] != first[1] != first[2]
    ms.set_seed(1)
    assert three_epochs(data) == first == three_epochs(numbers().shuffle(8))
    ms.set_seed(2)
    assert three_epochs(data) != first
    ds.config.set_seed(1)
    assert three_epochs(data) == first


def test_each_repeat_is_shuffled_anew():
    order = values(numbers().repeat(2))
    assert sorted(order[:50]) == sorted(order[50:])
    assert order[:50] != order[50:]


def test_without_a_seed_runs_differ(monkeypatch):
    monkeypatch.setattr(ds.config.seeding(), "seed", None)
    assert values(numbers()) != values(numbers())


def test_shuffling_neither_uses_nor_feels_other_randomness():
    before = generator().bit_generator.state, np.random.get_state()[1].tolist()
    expected = values(numbers())
    assert (generator().bit_generator.state, np.random.get_state()[1].tolist()) == before
    generator().random(5)
    data = numbers()
    data.output_shapes(), data.output_types(), len(data)
    assert values(data) == expected


def test_num_samples_draws_no_row_twice():
    assert len(set(values(numbers(num_samples=40)))) == 40


@pytest.mark.parametrize("randomize", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        numbers,
        lambda: numbers(shuffle=False).shuffle(9).map(abs),
        lambda: ds.GeneratorDataset(list(range(50)), "n"),
    ],
)
def test_split_parts_never_share_a_row(make, randomize):
    train, test = make().split([0.8, 0.2], randomize)
    first, second = values(train), values(train)
    assert first != second
    assert sorted(first) == sorted(second)
    assert sorted(first + values(test)) == list(range(50))
    assert (len(train.batch(4)), len(test.batch(4))) == (10, 3)


def test_split_mixes_sorted_rows():
    _, test = numbers(shuffle=False).split([30, 20])
    assert min(values(test)) < 25 < max(values(test))


def test_random_samplers():
    assert sorted(values(numbers(sampler=ds.SubsetRandomSampler([9, 3, 5])))) == [3, 5, 9]
    assert len(set(values(numbers(sampler=ds.RandomSampler(replacement=True))))) < 45
    drawn = values(numbers(2000, sampler=ds.WeightedRandomSampler([1, 3])))
    assert np.mean(drawn) == pytest.approx(0.75, abs=0.03)
    shards = [values(numbers(num_shards=2, shard_id=shard)) for shard in (0, 1)]
    assert sorted(shards[0] + shards[1]) == list(range(50))
    with pytest.raises(RuntimeError, match="row 50, but rows are 0 to 49"):
        values(numbers(sampler=[1, 50]))


def test_endless_sources():
    assert values(ds.GeneratorDataset(count, "n").take(3)) == [0, 1, 2]
    assert len(ds.GeneratorDataset(count(), "n").take(3)) == 3
    assert len(list(islice(numbers(2).repeat(), 7))) == 7
    assert values(numbers(2).skip(2).repeat()) == []


def test_shuffle_on_a_generator_says_that_it_does_nothing(capsys):
    notices._said.clear()
    ds.GeneratorDataset(count, "n", shuffle=True)
    assert ".shuffle(buffer_size)" in capsys.readouterr().err


def test_get_next_is_empty_at_the_end():
    rows = numbers(1).create_dict_iterator()
    assert rows.get_next()["n"].item() == 0
    assert rows.get_next() == {}


def test_rows_never_share_memory_with_their_source():
    def spoil(x):
        x += 1
        return x

    array = np.zeros((4, 2))
    for source in (ds.NumpySlicesDataset, ds.GeneratorDataset):
        for stage in (lambda d: d, lambda d: d.batch(4), lambda d: d.map(spoil).batch(2)):
            for (tensor,) in stage(source(array, ["x"], shuffle=False)):
                tensor.asnumpy()[...] = 7
    assert not array.any()


def test_a_generator_may_reuse_its_buffer():
    def fill():
        buffer = np.zeros(1)
        for buffer[0] in range(3):
            yield buffer

    for source in (fill, fill()):
        assert values(ds.GeneratorDataset(source, "x").batch(3).repeat(2)) == [[[0], [1], [2]]] * 2


def test_dicts_and_text_can_be_batched():
    data = ds.GeneratorDataset([({"k": n}, "x" * n) for n in (1, 2)], ["a", "b"], shuffle=False)
    ((first, second),) = data.batch(2)
    assert (first["k"].asnumpy().tolist(), second.asnumpy().tolist()) == ([1, 2], ["x", "xx"])


def test_memory_stays_small_and_flat():
    images = np.zeros((8000, 28, 28, 1), np.uint8)

    def pipeline():
        data = ds.NumpySlicesDataset(images).map([vision.Resize((32, 32)), vision.ToTensor()])
        return data.shuffle(4000).batch(32)

    next(iter(pipeline()))  # loads the kernels
    tracemalloc.start()
    try:
        data, held = pipeline(), []
        for _ in range(3):
            assert sum(1 for _ in data) == 250
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < images.nbytes / 2
    assert held[2] - held[0] < 20_000


def faulty(*values):
    return 1 // 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: numbers().map(faulty),
        lambda: numbers().map(transforms.RandomApply([faulty], 1)),
        lambda: numbers().filter(faulty),
        lambda: numbers().batch(2, per_batch_map=faulty),
        lambda: ds.GeneratorDataset(lambda: (faulty() for _ in "a"), "n"),
    ],
)
def test_the_learners_error_keeps_its_traceback(make):
    data = make().shuffle(4).batch(2)
    for _ in range(2):  # also when the cell is run again
        with pytest.raises(ZeroDivisionError) as caught:
            list(data)
        assert traceback.extract_tb(caught.tb)[-1].line == "return 1 // 0"


def test_a_generator_that_failed_does_not_pass_for_a_short_one():
    data = ds.GeneratorDataset((1 // n for n in (2, 1, 0, 1)), "n")
    with pytest.raises(ZeroDivisionError):
        list(data)
    with pytest.raises(RuntimeError, match="Make the dataset anew"):
        list(data)


def test_an_error_names_the_stage_even_when_fused():
    data = ds.NumpySlicesDataset(np.zeros((2, 4, 4, 1), np.uint8)).map(vision.Rescale(1, 0))
    data = data.map(vision.Normalize([1, 2, 3], [1, 1, 1]))
    with pytest.raises(RuntimeError, match=r"3 means.*\(4, 4, 1\)") as caught:
        list(data.batch(2))
    (note,) = caught.value.__notes__
    assert "data.map(vision.Normalize(" in note


def test_each_stage_knows_its_line_and_its_parent():
    source = numbers()
    batched = source.batch(2)
    assert batched._mslab_made_at.text == "batched = source.batch(2)"
    assert list(batched._mslab_stages()) == [batched, source]


def test_building_twice_on_one_dataset_quotes_both_lines():
    data = numbers()
    data.shuffle(10)
    data = data.batch(2)
    with pytest.raises(ValueError, match=r"data.shuffle\(10\)\n.*data = data.batch\(2\)"):
        len(data)


def test_an_interrupted_iterator_starts_afresh():
    interrupts = [KeyboardInterrupt]

    def interrupt_once(n):
        if n == 2 and interrupts:
            raise interrupts.pop()
        return n

    rows = numbers(4, shuffle=False).map(interrupt_once).create_tuple_iterator(num_epochs=1)
    with pytest.raises(KeyboardInterrupt):
        list(rows)
    assert len(list(rows)) == 4


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "cat").mkdir()
    for number in range(12):
        pixels = np.random.default_rng(number).integers(256, size=(6, 6, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "cat" / f"{number}.png")
    return tmp_path


@pytest.fixture
def decoding_threads(monkeypatch):
    seen, decode = [], vision.Decode._mslab_one

    def spy(*arguments):
        seen.append(threading.current_thread())
        return decode(*arguments)

    monkeypatch.setattr(vision.Decode, "_mslab_one", spy)
    return seen


def test_decoding_runs_ahead_and_leaves_no_thread(photos, decoding_threads):
    rows = iter(ds.ImageFolderDataset(photos, decode=True).batch(2))
    next(rows), next(rows)
    del rows
    gc.collect()
    assert set(decoding_threads) != {threading.current_thread()}
    for thread in threading.enumerate():
        if thread.name.startswith("mslab-dataset"):
            thread.join(10)
            assert not thread.is_alive()
    assert len(decoding_threads) == 6


def test_running_ahead_changes_no_result(photos, decoding_threads):
    def pipeline():
        return ds.ImageFolderDataset(photos, decode=True).map(vision.RandomCrop(3))

    with_a_function = values(pipeline().map(lambda x: x).batch(4))
    assert set(decoding_threads) == {threading.current_thread()}
    assert values(pipeline().batch(4)) == with_a_function


def test_the_old_pillow_pipeline(photos):
    old = legacy.PY_VISION
    steps = [old["Decode"](), vision.Resize(3), vision.ToTensor()]
    steps.append(old["Normalize"]((0.1, 0.2, 0.3), (0.5, 0.5, 0.5)))
    data = ds.ImageFolderDataset(photos, shuffle=False).map(transforms.Compose(steps), "image")
    small = np.array(Image.open(photos / "cat" / "0.png").resize((3, 3), Image.BILINEAR))
    expected = ((small / 255 - (0.1, 0.2, 0.3)) / 0.5).transpose(2, 0, 1)
    np.testing.assert_allclose(values(data)[0], expected, atol=1e-6)


def test_other_old_transforms():
    image = np.ones((3, 4, 4), np.uint8)
    assert legacy.C_VISION["Pad"]((1, 2))(image[0]).shape == (7, 7)
    assert legacy.C_VISION["RandomCrop"](7, (1, 2))(image[0])[1:5, 1:5].all()
    assert (legacy.PY_VISION["Cutout"](1)(image) == 0).sum() == 3
    assert legacy.PY_TRANSFORMS["OneHotOp"](2)(1).tolist() == [0.0, 1.0]
    with pytest.raises(ValueError, match="only RGB"):
        legacy.C_VISION["Decode"](rgb=False)
