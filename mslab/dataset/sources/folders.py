"""Sources that read a folder: MNIST and its relatives, CIFAR, and folders of pictures."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.notices import say_once
from mslab.dataset.pipeline.recipe import MapStep
from mslab.dataset.sources import idx
from mslab.dataset.sources.arrays import MappableDataset, in_memory
from mslab.dataset.sources.samplers import choose_sampler
from mslab.dataset.transform import Transform
from mslab.dataset.vision.convert import Decode, is_picture

Folder = str | os.PathLike[str]
_PICTURES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"),
    *(".heic", ".heif", ".avif"),  # Decode refuses these, which is better than missing them
)


class _StandardDataset(MappableDataset):
    """A published data set with a training and a test part, read into memory as it is stored."""

    _mslab_wanted: ClassVar[str]  # the files, in words
    _mslab_way_out: ClassVar[str] = ""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        self.dataset_dir = dataset_dir
        self.usage = checks.one_of("usage", usage or "all", ("train", "test", "all"))
        chooser = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        folder = _folder(dataset_dir)
        if not (files := self._mslab_files(folder, self.usage)):
            raise ValueError(self.__nothing_in(folder))
        parts = [self._mslab_read(*file) for file in files]
        columns = {name: _join([part.pop(name) for part in parts], folder) for name in [*parts[0]]}
        super().__init__(*in_memory(columns), chooser)

    def _mslab_files(self, folder: Path, usage: str) -> list[Any]:
        raise NotImplementedError

    def _mslab_read(self, *paths: Any) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def __nothing_in(self, folder: Path) -> str:
        name = type(self).__name__
        if self._mslab_files(folder, "all"):
            return f"'{folder}' holds no files for usage={self.usage!r}. Leave `usage` out."
        below = [f"'{sub}'" for sub in _subfolders(folder, depth=2) if self.__has_files(sub)]
        if below:
            below.sort(key=lambda path: not path.lower().endswith("train'"))  # the likeliest first
            advice = f"It does not look into subfolders, so give it {' or '.join(below[:4])}."
        else:
            held = sorted(path.name for path in folder.iterdir())
            advice = f"The folder holds {', '.join(held[:6]) or 'nothing'}. {self._mslab_way_out}"
        return f"{name} found no files such as {self._mslab_wanted} in '{folder}'. {advice}"

    def __has_files(self, folder: Path) -> bool:
        try:
            return bool(self._mslab_files(folder, self.usage))
        except (OSError, RuntimeError):
            return False


class MnistDataset(_StandardDataset):
    """Handwritten digits: `image` is uint8 (28, 28, 1) and `label` uint32.

    `dataset_dir` holds the IDX files, gzipped or not. Rows are shuffled unless `shuffle=False`.

    >>> import mslab_datasets
    >>> digits = ds.MnistDataset(mslab_datasets.mnist() / "test")
    >>> len(digits), digits.get_col_names(), digits.output_shapes()
    (1000, ['image', 'label'], [[28, 28, 1], []])
    """

    _mslab_wanted = "train-images-idx3-ubyte or t10k-images-idx3-ubyte"
    _mslab_way_out = (
        "`mslab_datasets.mnist()` gives a folder whose train/ and test/ hold such files."
    )

    def _mslab_files(self, folder: Path, usage: str) -> list[Any]:
        found, pairs = idx.find(folder), []
        for part in ("test", "train") if usage == "all" else (usage,):
            images, labels = found.get((part, "images")), found.get((part, "labels"))
            if images and labels:
                pairs.append((images, labels))
            elif images or labels:
                missing = "labels-idx1-ubyte" if images else "images-idx3-ubyte"
                prefix = "train" if part == "train" else "t10k"
                raise RuntimeError(f"'{images or labels}' needs {prefix}-{missing} beside it.")
        return pairs

    def _mslab_read(self, *paths: Path) -> dict[str, np.ndarray]:
        images, labels = idx.read(paths[0], "images"), idx.read(paths[1], "labels")
        if len(images) != len(labels):
            raise RuntimeError(
                f"The counts disagree: '{paths[0]}' holds {len(images)} images, but '{paths[1]}' "
                f"holds {len(labels)} labels. Take both files from the same source."
            )
        return {"image": images[..., None], "label": labels.astype(np.uint32)}


class FashionMnistDataset(MnistDataset):
    """Ten kinds of clothing, in the files and columns of `MnistDataset`.

    >>> import mslab_datasets
    >>> clothes = ds.FashionMnistDataset(mslab_datasets.fashion_mnist() / "test")
    >>> len(clothes), clothes.get_col_names(), clothes.output_shapes()
    (2000, ['image', 'label'], [[28, 28, 1], []])
    """

    _mslab_way_out = "Download Fashion-MNIST's four files into it."


class KMnistDataset(MnistDataset):
    """Ten Japanese characters, in the files and columns of `MnistDataset`."""

    _mslab_way_out = "Download Kuzushiji-MNIST's four files into it."


class Cifar10Dataset(_StandardDataset):
    """Small photographs: `image` is uint8 (32, 32, 3) and `label` uint32.

    `dataset_dir` holds the binary version's files. Rows are shuffled unless `shuffle=False`.
    """

    _mslab_wanted = "data_batch_1.bin or test_batch.bin"
    _mslab_way_out = "Download and unpack CIFAR's binary version: the Python version is not read."
    _mslab_prefixes: ClassVar = {"train": "data_batch", "test": "test_batch"}
    _mslab_classes: ClassVar = {"label": 10}

    def _mslab_files(self, folder: Path, usage: str) -> list[Any]:
        prefixes = tuple(
            text for part, text in self._mslab_prefixes.items() if usage in (part, "all")
        )
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".bin")
        return [(path,) for path in paths if path.name.lower().startswith(prefixes)]

    def _mslab_read(self, *paths: Path) -> dict[str, np.ndarray]:
        data, first = np.fromfile(paths[0], np.uint8), len(self._mslab_classes)
        width = first + 3 * 32 * 32  # a row is its labels, and then a red, green and blue plane
        if len(data) == 0 or len(data) % width:
            cause = f"It is cut short, or of another format: a row should have {width} bytes."
            raise idx.unreadable(paths[0], idx.what_else(data[:500].tobytes()) or cause)
        rows = data.reshape(-1, width)
        columns = {"image": rows[:, first:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)}
        for place, (name, classes) in enumerate(self._mslab_classes.items()):
            columns[name] = rows[:, place].astype(np.uint32)
            if columns[name].max() >= classes:
                raise idx.unreadable(
                    paths[0], f"It is damaged: it has a {name} above {classes - 1}."
                )
        return columns


class Cifar100Dataset(Cifar10Dataset):
    """Like `Cifar10Dataset`, with a `coarse_label` (of 20) and a `fine_label` (of 100)."""

    _mslab_wanted = "train.bin or test.bin"
    _mslab_prefixes: ClassVar = {"train": "train", "test": "test"}
    _mslab_classes: ClassVar = {"coarse_label": 20, "fine_label": 100}


class ImageFolderDataset(MappableDataset):
    """Pictures in one subfolder for each class; the int32 `label` counts them alphabetically.

    `image` holds the file's bytes, or with `decode=True` its uint8 (height, width, 3) pixels.

    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("dog", "cat"):
    ...         pathlib.Path(folder, name).mkdir()
    ...         Image.new("RGB", (6, 4)).save(f"{folder}/{name}/1.png")  # 6 wide, 4 high
    ...     pets = ds.ImageFolderDataset(folder, decode=True)
    ...     print(pets.get_class_indexing(), pets.output_shapes())
    {'cat': 0, 'dog': 1} [[4, 6, 3], []]
    """

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        extensions: Sequence[str] | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        self.dataset_dir, folder = dataset_dir, _folder(dataset_dir)
        entries = _visible(folder.iterdir())
        no_broken_links(p for p in entries if not class_indexing or p.name in class_indexing)
        names = [path.name for path in entries if path.is_dir()]
        self.__classes = dict(class_indexing or {name: i for i, name in enumerate(names)})
        if missing := [name for name in self.__classes if name not in names]:
            raise RuntimeError(f"'{folder}' has no subfolders {missing}, only {names}.")
        endings = tuple(text.lower() for text in checks.sequence("extensions", extensions or ()))
        files, skipped = [], []
        for name, label in sorted(self.__classes.items()):
            checks.integer("class_indexing", label, -(2**31))
            pictures, others = _pictures_in(folder / name, endings or (("",) if decrypt else ()))
            files += [(str(path), label) for path in pictures]
            skipped += others
        if not files:
            raise RuntimeError(
                f"There are no pictures in the subfolders of '{folder}'. Give the folder that has "
                "one subfolder for each class: for pets/cat/1.jpg, that is 'pets'."
            )
        if skipped and not extensions:
            if deeper := next((path for path in skipped if _hides_pictures(path)), None):
                raise RuntimeError(
                    f"The pictures in '{deeper}' lie too deep to be read. Move them into "
                    f"'{deeper.parent}', or move that folder away."
                )
            say_once(f"Left out {len(skipped)} item(s) that are no pictures, like '{skipped[0]}'.")
        paths, labels = zip(*files, strict=True)
        super().__init__(
            *in_memory({"image": list(paths), "label": np.array(labels, np.int32)}),
            choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id),
        )
        read_pictures(self, decode, decrypt)

    def num_classes(self) -> int:
        return len(self.__classes)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self.__classes)


@internal
def read_pictures(source: MappableDataset, decode: bool, decrypt: Any) -> None:
    """Have the paths in a source's `image` column read when their rows are wanted."""
    readers = [_ReadFile(decrypt), Decode()][: 1 + checks.flag("decode", decode)]
    steps = [MapStep(reader, source) for reader in readers]
    source._mslab_recipe = source._mslab_recipe.then("image", steps)
    source._mslab_runs_learners_code |= decrypt is not None


class _ReadFile(Transform):
    _mslab_slow = _mslab_takes_path = True

    def __init__(self, decrypt: Callable[[str], bytes] | None) -> None:
        self.decrypt = decrypt

    def _mslab_one(self, value: Any, random: Any) -> np.ndarray:
        content = self.decrypt(str(value)) if self.decrypt else Path(str(value)).read_bytes()
        return np.frombuffer(content, np.uint8).copy()


def _pictures_in(folder: Path, endings: tuple[str, ...]) -> tuple[list[Path], list[Path]]:
    """The files with these endings, or without any, the pictures; and then all the rest."""
    pictures, others = [], []
    entries = _visible(folder.iterdir())
    no_broken_links(p for p in entries if p.name.lower().endswith(endings or ""))
    for path in entries:
        named = path.name.lower().endswith(endings or _PICTURES)
        if path.is_file() and (named or (not endings and is_picture(path))):
            pictures.append(path)
        else:
            others.append(path)
    return pictures, others


def _hides_pictures(folder: Path) -> bool:
    return folder.is_dir() and any(p.name.lower().endswith(_PICTURES) for p in folder.rglob("*"))


def _folder(dataset_dir: Folder) -> Path:
    if not isinstance(dataset_dir, str | os.PathLike):
        raise TypeError(f"`dataset_dir` must be a folder's path, but got {dataset_dir!r:.60}.")
    folder = Path(dataset_dir).expanduser()
    if folder.is_file():
        raise ValueError(f"'{folder}' is a file. Give the folder that holds the unpacked data.")
    if not folder.is_dir():
        if folder.is_absolute():
            raise ValueError(f"The folder '{folder}' does not exist.")
        raise ValueError(f"The folder '{folder}' does not exist (looking from '{Path.cwd()}').")
    return folder


def _visible(paths: Iterable[Path]) -> list[Path]:
    """Sorted, and without what Jupyter, Python, macOS and Windows leave behind."""
    litter = (".", "__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")
    return sorted((p for p in paths if not p.name.startswith(litter)), key=lambda p: p.name)


def _subfolders(folder: Path, depth: int = 1) -> list[Path]:
    found = _visible(path for path in folder.glob("*") if os.path.isdir(path))
    if depth > 1:
        found += [path for sub in found[:50] for path in _subfolders(sub, depth - 1)[:50]]
    return found


def _join(arrays: list[np.ndarray], folder: Path) -> np.ndarray:
    if len({array.shape[1:] for array in arrays}) > 1:
        raise RuntimeError(f"The files in '{folder}' hold images of different sizes.")
    if len(arrays) == 1:
        return arrays[0]
    joined = np.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
    end = len(joined)
    while arrays:  # each part is freed once it is copied, so the data is never held twice
        part = arrays.pop()
        joined[end - len(part) : end], end = part, end - len(part)
    return joined


@internal
def no_broken_links(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Of a folder's entries, one that does not exist is a link to data that is missing."""
    for path in paths:
        if not os.path.exists(path):
            raise RuntimeError(
                f"'{path}' is a link to '{os.path.realpath(path)}', which cannot be reached. "
                "Mend the link, or delete it."
            )
