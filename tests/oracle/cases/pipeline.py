"""Sources, stages, samplers and iterators."""

import copy
import importlib
import struct
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from oracle.table import Table, ms, sample

ds = importlib.import_module(f"{ms.__name__}.dataset")
T, Slices, Generated = ds.transforms, ds.NumpySlicesDataset, ds.GeneratorDataset
table = Table()


def rows(count=5, **options):
    data = (np.arange(count * 2.0).reshape(count, 2), np.arange(count))
    return Slices(data, ["x", "y"], **(options or {"shuffle": False}))


def ordered(kind, *arguments, **options):
    return kind(*arguments, shuffle=False, **options)


def contents(dataset):
    everything = list(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True))
    return dataset.get_col_names(), dataset.get_dataset_size(), everything


def count_up():
    for number in range(4):
        yield number, [number / 2]


class Indexable:
    def __getitem__(self, index):
        return np.full(2, index, np.float32), int(index) % 2

    def __len__(self):
        return 3


class Restarting:
    def __iter__(self):
        self.left = 3
        return self

    def __next__(self):
        self.left -= 1
        if self.left < 0:
            raise StopIteration
        return (np.array([self.left]),)


class EveryOther(ds.Sampler):
    def __iter__(self):
        yield from range(0, self.dataset_size, 2)


def chained():
    sampler = ds.SequentialSampler(1, 2)
    sampler.add_child(ds.SubsetSampler([4, 2, 0, 1]))
    return rows(sampler=sampler)


def add_batch_number(column, info):
    return ([value + info.get_batch_num() for value in column],)


def ragged():
    return ordered(Generated, [(np.ones(1), 0), (np.ones(3), 1)], ["a", "b"])


def renamed(count):
    return rows(count).rename(["x", "y"], ["a", "b"])


class Numbers:
    """Iterable only through `__getitem__`."""

    def __init__(self, *numbers):
        self.numbers = numbers

    def __getitem__(self, index):
        return self.numbers[index]

    def __len__(self):
        return len(self.numbers)


class Lazy(Indexable):
    def __getitem__(self, index):
        return (column[index] for column in (np.eye(3), [7, 8, 9]))


def of_lengths(*lengths):
    return ordered(Generated, [(np.arange(size), size) for size in lengths], ["a", "b"])


def buckets(**options):
    return of_lengths(1, 4, 2, 3, 5, 1).bucket_batch_by_length(["a"], [3, 6], [2, 2, 1], **options)


def dicts():
    return ordered(Generated, [{"n": i, "x": np.ones(2)} for i in range(2)], "a")


PIPELINES = {
    "row_generator": lambda: ordered(Generated, Lazy(), ["a", "b"]).batch(2),
    "row_dict_values": lambda: Generated([{"p": 1, "q": 2.0}.values()], ["a", "b"]),
    "row_range": lambda: Generated([range(2)], ["a", "b"]),
    "row_indexable": lambda: Generated([Numbers(1, [2, 3])], ["a", "b"]),
    "row_map": lambda: Generated(lambda: iter([map(float, "12")]), ["a", "b"]),
    "row_dict": dicts,
    "row_dict_batched": lambda: dicts().batch(2),
    "row_dict_mapped": lambda: dicts().map(lambda row: {"in": row}),
    "source_range": lambda: ordered(Generated, range(3), "a"),
    "source_zip": lambda: ordered(Generated, zip([1, 2], [3, 4], strict=True), ["a", "b"]),
    "source_set": lambda: Generated({1}, "a"),
    "source_dict_by_number": lambda: ordered(Generated, {0: (1, 2), 1: (3, 4)}, ["a", "b"]),
    "source_dataset": lambda: Generated(rows(2).batch(1), ["a", "b"]),
    "sampler_indexable": lambda: rows(sampler=Numbers(3, 0, 3)),
    "sampler_indexable_cut": lambda: rows(sampler=Numbers(3, 0, 3), num_samples=2),
    "sampler_indexable_generated": lambda: Generated(Lazy(), ["a", "b"], sampler=Numbers(2, 0)),
    "sampler_range": lambda: rows(sampler=range(1, 3)),
    "sampler_array": lambda: rows(sampler=np.array([4, 1])),
    "sampler_subset_indexable": lambda: rows(sampler=ds.SubsetSampler(Numbers(4, 1))),
    "per_batch_map_array": lambda: rows(4).batch(
        2, per_batch_map=lambda y, info: np.array(y) * 2, input_columns=["y"]
    ),
    "per_batch_map_dict": lambda: rows(2).batch(
        2, per_batch_map=lambda y, info: {"all": y}, input_columns=["y"]
    ),
    "buckets": buckets,
    "buckets_dropped": lambda: buckets(drop_remainder=True),
    "buckets_by_function": lambda: buckets(element_length_function=lambda a: 6 - len(a)),
    "buckets_to_boundary": lambda: buckets(
        pad_info={"a": ([None], -1)}, pad_to_bucket_boundary=True
    ),
    "padded_dataset": lambda: rows(1) + ds.PaddedDataset([{"x": np.ones(2), "y": np.array(7)}]),
    "slices_of_a_list": lambda: ordered(Slices, [[1, 2], [3, 4]]),
    "slices_of_a_tuple": lambda: ordered(Slices, ([1.5, 2.0], np.eye(2, dtype=np.float32))),
    "slices_of_a_dict": lambda: ordered(Slices, {"a": [1, 2], "b": [True, False]}),
    "slices_renamed": lambda: ordered(Slices, {"a": [1, 2], "b": [3, 4]}, ["p", "q"]),
    "slices_ragged": lambda: ordered(Slices, [[1, 2], [3]]),
    "num_samples": lambda: rows(shuffle=False, num_samples=2),
    "num_samples_too_many": lambda: rows(shuffle=False, num_samples=9),
    "num_samples_zero": lambda: rows(shuffle=False, num_samples=0),
    "shard": lambda: rows(shuffle=False, num_shards=2, shard_id=1),
    "generator_function": lambda: Generated(count_up, ["a", "b"]),
    "generator_object": lambda: Generated(count_up(), ["a", "b"]).repeat(2),
    "generator_lambda": lambda: Generated(lambda: count_up(), ["a", "b"], num_samples=2),
    "generator_indexable": lambda: ordered(Generated, Indexable(), ["a", "b"]).batch(2),
    "generator_iterator": lambda: Generated(Restarting(), "a").repeat(2),
    "generator_list": lambda: ordered(Generated, [[1, 2.0], [3, 4.0]], ["a", "b"]),
    "generator_array": lambda: ordered(Generated, np.eye(2), "a"),
    "generator_tensors": lambda: Generated([(ms.Tensor([1.0]), True)], ["a", "b"]),
    "generator_types": lambda: Generated([(1, 2.0)], ["a", "b"], [ms.int64, ms.float64]),
    "generator_batch_sampler": lambda: Generated([0, 1, 2], "a", batch_sampler=[[0, 1], [2]]),
    "sampler_list": lambda: rows(sampler=[3, 1]),
    "sampler_sequential": lambda: rows(sampler=ds.SequentialSampler(1, 3)),
    "sampler_subset": lambda: rows(sampler=ds.SubsetSampler([4, 0, 4])),
    "sampler_weighted": lambda: rows(sampler=ds.WeightedRandomSampler([0, 0, 1, 0, 0], 3)),
    "sampler_own": lambda: rows(sampler=EveryOther()),
    "sampler_chained": chained,
    "map_first_column": lambda: rows(2).map(lambda x: x * 2),
    "map_list": lambda: rows(2).map([T.TypeCast(ms.int32), abs, T.OneHot(2)], "y"),
    "map_renames": lambda: rows(2).map(T.TypeCast(ms.int32), "y", "z"),
    "map_two_columns": lambda: rows(2).map(lambda y, x: (y + 1, x), ["y", "x"]),
    "map_more_columns": lambda: rows(2).map(lambda y: (y, y + 1), "y", ["p", "q"]),
    "map_fewer_columns": lambda: rows(2).map(lambda y, x: x + y, ["y", "x"], "z"),
    "map_returns_list": lambda: rows(2).map(lambda y: [1, 2], "y"),
    "map_returns_float": lambda: rows(2).map(lambda y: 1.5, "y"),
    "map_after_batch": lambda: rows(3).batch(3).map(T.OneHot(3), "y"),
    "map_duplicate": lambda: rows(2).map(T.Duplicate(), "y", ["y", "z"]),
    "map_compose": lambda: rows(2).map(T.Compose([lambda x: x + 1, T.TypeCast(ms.int8)])),
    "batch": lambda: rows().batch(2),
    "batch_drop": lambda: rows().batch(2, True),
    "batch_twice": lambda: rows(4).batch(2).batch(2),
    "batch_by_function": lambda: rows(6).batch(lambda info: info.get_batch_num() + 1),
    "batch_then_repeat": lambda: rows(3).batch(2).repeat(2),
    "repeat_then_batch": lambda: rows(3).repeat(2).batch(4),
    "per_batch_map": lambda: rows().batch(
        2, per_batch_map=add_batch_number, input_columns=["y"], output_columns=["z"]
    ),
    "per_batch_map_all": lambda: rows(2).batch(2, per_batch_map=lambda x, y, info: (y, x)),
    "padded_batch": lambda: ragged().padded_batch(2, pad_info={}),
    "padded_batch_shape": lambda: ragged().padded_batch(2, pad_info={"a": ([2], 9)}),
    "take": lambda: rows().take(2),
    "take_too_many": lambda: rows(2).take(9),
    "take_batches": lambda: rows().batch(2).skip(1).take(1),
    "skip_all": lambda: rows().skip(9),
    "filter": lambda: rows().filter(lambda x, y: y > 2),
    "filter_column": lambda: rows().filter(lambda y: y % 2 == 0, ["y"]).batch(2),
    "project": lambda: rows(2).rename("x", "z").project(["y", "z"]),
    "concat": lambda: rows(2) + rows(1),
    "concat_list": lambda: rows(1).concat([rows(2), rows(1)]).batch(3),
    "zip": lambda: ds.zip((rows(), renamed(2))),
    "zip_method": lambda: rows(1).zip(renamed(2)),
    "flat_map": lambda: rows(2).flat_map(lambda x, y: ordered(Slices, x)),
    "apply": lambda: rows(2).apply(lambda data: data.batch(2)),
    "split_fractions": lambda: rows().split([0.5, 0.5], randomize=False)[1],
    "split_counts": lambda: rows().map(abs).split([1, 4], randomize=False)[1].batch(3),
}
for name, make in PIPELINES.items():
    table.add(name, lambda make=make: contents(make()))


def two_consumers():
    shared = rows()
    shared.batch(2)
    return shared.batch(3)


REFUSED = {
    "columns_of_other_lengths": lambda: Slices(([1, 2], [1])),
    "too_few_names": lambda: Slices(([1], [1]), ["a"]),
    "list_as_two_columns": lambda: Slices([np.ones(2), np.ones(2)], ["a", "b"]),
    "no_rows": lambda: Slices([]),
    "tensor_as_data": lambda: Slices(ms.Tensor([1, 2])),
    "generator_without_names": lambda: Generated([(1, 2)]),
    "generator_too_many_values": lambda: Generated([(1, 2)], ["a"]),
    "generator_wrong_types": lambda: Generated([(1,)], ["a"], [ms.float32]),
    "generator_with_sampler": lambda: Generated(count_up, ["a", "b"], sampler=[0]),
    "sampler_and_shuffle": lambda: rows(sampler=ds.RandomSampler(), shuffle=False),
    "two_consumers": two_consumers,
    "unknown_column": lambda: rows().map(abs, "w"),
    "map_returns_none": lambda: rows().map(lambda x: None),
    "map_returns_too_many": lambda: rows().map(lambda x: (x, x)),
    "map_given_a_class": lambda: rows().map(ds.vision.HWC2CHW),
    "map_arguments_swapped": lambda: rows().map("x", T.TypeCast(ms.int32)),
    "transform_on_two_columns": lambda: rows().map(T.TypeCast(ms.int32), ["x", "y"]),
    "decode_twice": lambda: Slices(np.zeros((1, 2, 2, 3), np.uint8)).map(ds.vision.Decode()),
    "ragged_batch": lambda: ragged().batch(2),
    "batch_of_zero": lambda: rows().batch(0),
    "batch_of_a_float": lambda: rows().batch(2.0),
    "buffer_of_one": lambda: rows().shuffle(1),
    "repeat_zero": lambda: rows().repeat(0),
    "take_zero": lambda: rows().take(0),
    "split_wrong_sum": lambda: rows().split([2, 2]),
    "split_wrong_fractions": lambda: rows().split([0.5, 0.4]),
    "split_empty_part": lambda: rows().split([0.99, 0.01]),
    "zip_same_names": lambda: ds.zip((rows(), rows())),
    "zip_a_list": lambda: ds.zip([rows(), renamed(2)]),
    "concat_other_names": lambda: rows() + renamed(2),
    "missing_folder": lambda: ds.MnistDataset("no such folder"),
}
for name, make in REFUSED.items():
    table.add(name, lambda make=make: contents(make()), raises=True)


@table.case
def descriptions():
    data = rows(7).batch(2).repeat(3)
    sizes = len(data), data.get_batch_size(), data.get_repeat_count(), len(rows().repeat())
    return sizes, data.output_shapes(), data.output_types(), data.num_classes()


@table.case
def a_source_can_be_indexed():
    return rows()[3], ordered(Generated, Indexable(), ["a", "b"])[1]


@table.case
def dicts_hold_tensors():
    return list(dicts())


@table.case
def updates_reach_the_next_row():
    added, seen = [0], []
    data = ordered(Slices, [1, 2, 3]).sync_wait("step", callback=lambda to: added.append(to["n"]))
    data = data.map(lambda x: x + added[-1])
    for (x,) in data.create_tuple_iterator(num_epochs=1):
        seen.append(x)
        data.sync_update("step", data={"n": 10 * len(seen)})
    return seen


@table.case
def split_sizes():
    return [len(part) for part in rows(7).split([0.25, 0.25, 0.5])]


@table.case
def iterators():
    first = next(iter(rows().batch(2)))
    named = next(rows().create_dict_iterator())
    return type(first).__name__, first, named, next(rows().create_tuple_iterator(["y"]))


@table.case
def an_iterator_goes_on_where_it_was():
    iterator = rows().create_tuple_iterator()
    next(iterator)
    return len(list(iterator)), len(list(iterator))


@table.case(raises=True)
def too_many_epochs():
    iterator = rows().create_tuple_iterator(num_epochs=1)
    return list(iterator), list(iterator)


@table.case
def a_copy_can_be_built_on():
    shared = rows()
    return len(list(copy.deepcopy(shared).batch(2))), len(list(copy.deepcopy(shared).batch(5)))


@table.case
def what_shuffles_by_default():
    def is_shuffled(data):
        seen = [int(row[0]) for row in data]
        return seen != sorted(seen), sorted(seen) == numbers

    numbers = list(range(30))
    sources = Slices(numbers), Generated(numbers, "a"), Generated(lambda: iter(numbers), "a")
    return [is_shuffled(data) for data in (*sources, ordered(Slices, numbers).shuffle(4))]


@table.case
def seed_follows_the_framework():
    ms.set_seed(7)
    first = ds.config.get_seed()
    ds.config.set_seed(8)
    return first, ds.config.get_seed(), np.random.rand()


def pixels(*shape, seed=0):
    return sample(*shape, low=0, high=256, dtype=np.uint8, seed=seed)


def summary(dataset):
    """Enough of each row to tell it from any other, and its axes from one another."""
    names, size, everything = contents(dataset)
    return names, size, [[image.shape, image[1, :3], *labels] for image, *labels in everything]


@table.case
def mnist_files():
    with tempfile.TemporaryDirectory() as folder:
        for prefix, count in (("train", 3), ("t10k", 2)):
            header = struct.pack(">4I", 2051, count, 28, 28)
            images = header + pixels(count, 28, 28).tobytes()
            labels = struct.pack(">2I", 2049, count) + bytes(range(count, 2 * count))
            Path(folder, f"{prefix}-images-idx3-ubyte").write_bytes(images)
            Path(folder, f"{prefix}-labels-idx1-ubyte").write_bytes(labels)
        sources = [ordered(ds.MnistDataset, folder, usage) for usage in (None, "train", "test")]
        return [summary(data) for data in (*sources, ordered(ds.FashionMnistDataset, folder))]


@table.case
def cifar_files():
    def read(kind, names, labels):
        with tempfile.TemporaryDirectory() as folder:
            for seed, name in enumerate(names):
                records = pixels(10000, labels + 3072, seed=seed)
                records[:, :labels] %= 10
                Path(folder, name).write_bytes(records.tobytes())
            parts = [ordered(kind, folder, usage, num_samples=2) for usage in (None, "test")]
            return [summary(part) for part in parts]

    ten = read(ds.Cifar10Dataset, ["test_batch.bin", "data_batch_1.bin"], 1)
    return ten, read(ds.Cifar100Dataset, ["test.bin"], 2)


@table.case
def image_folder():
    with tempfile.TemporaryDirectory() as folder:
        files = ["dog/b.png", "dog/a.png", "cat/10.png", "cat/9.bmp", "Eel/grey.png"]
        for seed, file in enumerate(files):
            Path(folder, file).parent.mkdir(exist_ok=True)
            shape = (3, 4) if "grey" in file else (3 + seed, 4, 3)
            Image.fromarray(pixels(*shape, seed=seed)).save(Path(folder, file))

        def read(**options):
            return ordered(ds.ImageFolderDataset, folder, **options)

        chosen = read(decode=True, class_indexing={"dog": 0, "cat": 5}, extensions=[".png"])
        sources = read(decode=True), read().map(ds.vision.Decode()), chosen
        one_each = ds.ImageFolderDataset(folder, decode=True, sampler=ds.PKSampler(1))
        classes = read().num_classes(), sorted(read().get_class_indexing().items())
        labels = [label for _, label in one_each]
        return [summary(data) for data in sources], labels, classes, read().output_types()
