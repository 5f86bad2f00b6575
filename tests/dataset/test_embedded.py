"""The real data of the course's second part."""

import csv
import re
from collections import Counter
from pathlib import Path

import numpy as np

import mslab_datasets as data
from mslab.dataset import FashionMnistDataset
from mslab_datasets.real import EMBEDDED


def test_it_is_small_and_credited():
    assert sum(path.stat().st_size for path in EMBEDDED.rglob("*")) < 10_000_000
    credits = (EMBEDDED / "README.md").read_text(encoding="utf-8")
    assert all(name in credits for name in ("Zalando", "Gorman", "NOAA", "JackeyGao", "Gutenberg"))
    assert f"{len(data.poems()):,} poems" in credits
    assert f"{len(data.shakespeare()):,} passages" in credits


def test_the_clothes_are_balanced_and_fit_their_names():
    for part, each in (("train", 1000), ("test", 200)):
        rows = FashionMnistDataset(data.fashion_mnist() / part).batch(10 * each)
        images, labels = next(rows.create_tuple_iterator(output_numpy=True))
        assert np.bincount(labels).tolist() == [each] * 10
    ink = {name: images[labels == n].mean((0, 3)) for n, name in enumerate(data.FASHION_NAMES)}
    assert min(ink, key=lambda name: ink[name][:8].sum()) == "sneaker"  # it is low
    assert min(ink, key=lambda name: ink[name][:, :6].sum()) in ("trousers", "dress")  # narrow


def test_the_tables():
    penguins, days = (
        list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))
        for path in (data.penguins(), data.weather())
    )
    species = Counter(row["species"] for row in penguins)
    assert species == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}
    assert len({row["date"] for row in days}) == 366 + 3 * 365


def test_no_line_is_in_two_poems():
    poems = data.poems()
    assert set(map(len, poems)) == {24, 32, 48}
    lines = Counter(line for poem in poems for line in set(re.findall(r"\w+", poem)))
    assert set(map(len, lines)) == {5, 7} and max(lines.values()) == 1
    assert lines["白日依山尽"] and not lines["白日依山盡"]


def test_shakespeare_comes_in_four_lines():
    passages = data.shakespeare()
    assert all(each.count("\n") == 3 and each.isascii() for each in passages)
    assert any(each.startswith("Shall I compare thee to a summer's day?") for each in passages)
