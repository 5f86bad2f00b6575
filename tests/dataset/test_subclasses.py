"""Datasets, samplers and transforms of the learner's own."""

import ast
import random
import re
from pathlib import Path

import numpy as np

from mslab import dataset as ds
from mslab.dataset import vision
from mslab.dataset.transform import Transform


def numbers(dataset):
    return [row[0].item() for row in dataset]


def family(kind):
    return {kind}.union(*map(family, kind.__subclasses__()))


def test_every_private_name_is_left_to_the_learner():
    kinds = family(ds.Dataset) | family(ds.Sampler) | family(Transform)
    kinds = {kind for kind in kinds if kind.__module__.startswith("mslab.")}
    names = {name for kind in kinds for name in vars(kind)}
    for path in Path(ds.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and any(k.__name__ == node.name for k in kinds):
                names.update(re.findall(r"\bself\.(\w+)", ast.unparse(node)))
    assert len(kinds) > 80 and "_mslab_recipe" in names
    assert [name for name in names if re.match("_(?!mslab_)[a-z]", name)] == []


def test_a_subclass_keeps_its_own_attributes(tmp_path):
    class Shrink(vision.Resize):
        def __init__(self):
            super().__init__(2)
            self.size = self._pair = self._one = "mine"

    class Lines(ds.TextFileDataset):
        def __init__(self, path):
            super().__init__(path, shuffle=False)
            self.sampler = self._size = self._items = "mine"

    assert Shrink()(np.zeros((4, 8, 3), np.uint8)).shape == (2, 4, 3)
    (tmp_path / "a.txt").write_text("a\nb\n")
    assert numbers(Lines(tmp_path / "a.txt")) == ["a", "b"]


def test_a_sampler_is_reset_between_passes():
    class Next(ds.Sampler):
        row = 0

        def __iter__(self):
            return iter([self.row] * 2)

        def reset(self):
            self.row += 1

    rows = ds.NumpySlicesDataset(list(range(9)), sampler=Next()).repeat(2)
    assert len(rows) == 4
    assert numbers(rows) == [0, 0, 1, 1]  # as in MindSpore
    assert numbers(rows) == [2, 2, 3, 3]


def test_a_sampler_with_its_own_randomness_leaks_no_row_across_a_split():
    class Mixed(ds.Sampler):
        stream = random.Random(0)

        def __iter__(self):
            return iter(self.stream.sample(range(self.dataset_size), self.dataset_size))

    train, test = ds.NumpySlicesDataset(list(range(20)), sampler=Mixed()).split([15, 5])
    for _ in range(2):
        assert sorted(numbers(train) + numbers(test)) == list(range(20))


def test_nor_does_a_generator_that_shuffles():
    stream = random.Random(0)
    train, test = ds.GeneratorDataset(lambda: stream.sample(range(20), 20), "x").split([15, 5])
    for _ in range(2):
        assert sorted(numbers(train) + numbers(test)) == list(range(20))
