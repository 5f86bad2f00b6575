"""CelebA, the faces on which courses train their GANs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mslab._base import checks
from mslab.dataset.sources.arrays import MappableDataset, in_memory
from mslab.dataset.sources.folders import Folder, _folder, read_pictures
from mslab.dataset.sources.lines import open_text
from mslab.dataset.sources.samplers import choose_sampler

_PARTS = {"train": "0", "valid": "1", "test": "2", "all": None}


class CelebADataset(MappableDataset):
    """Faces: `image` as in `ImageFolderDataset`, and `attr`, a uint32 0 or 1 for each attribute.

    `dataset_dir` holds the pictures, list_attr_celeba.txt, and for `usage` list_eval_partition.txt.
    """

    def __init__(
        self,
        dataset_dir: Folder,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        usage: str = "all",
        sampler: Any = None,
        decode: bool = False,
        extensions: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        self.dataset_dir, folder = dataset_dir, _folder(dataset_dir)
        self.usage = checks.one_of("usage", usage or "all", _PARTS)
        faces = dict(_attributes(folder / "list_attr_celeba.txt"))
        endings = tuple(text.lower() for text in checks.sequence("extensions", extensions or ()))
        names = [name for name in faces if name.lower().endswith(endings or "")]
        if part := _PARTS[self.usage]:
            lines = _lines(folder / "list_eval_partition.txt")
            chosen = {words[0] for _, words in lines if words[1:] == [part]}
            names = [name for name in names if name in chosen]
        if not names:
            raise RuntimeError(f"'{folder}' lists no pictures for {usage=} and {extensions=}.")
        present = set(os.listdir(folder))
        if lost := [n for n in names if n not in present and not (folder / n).is_file()]:
            raise RuntimeError(
                f"'{folder}' lacks {len(lost)} of the listed pictures, such as {lost[0]}. Put them "
                "beside list_attr_celeba.txt, or take their lines out of it."
            )
        attr = np.array([faces[name] for name in names], np.uint32)
        super().__init__(
            *in_memory({"image": [str(folder / name) for name in names], "attr": attr}),
            choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id),
        )
        read_pictures(self, decode, decrypt)


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    with open_text(str(path), None) as file:
        yield from ((n, line.split()) for n, line in enumerate(file, 1) if line.strip())


def _attributes(path: Path) -> Iterator[tuple[str, list[bool]]]:
    lines = _lines(path)
    count, titles = (next(lines, (0, []))[1] for _ in range(2))
    if len(count) != 1 or not count[0].isdigit():
        raise RuntimeError(
            f"'{path}' must begin with the number of pictures, on a line of its own."
        )
    for number, (name, *marks) in lines:
        if len(marks) != len(titles) or not {*marks} <= {"1", "-1", "0"}:
            raise RuntimeError(
                f"Line {number} of '{path}' must hold a file's name, and then 1 or -1 for each of "
                f"the {len(titles)} attributes."
            )
        yield name, [mark == "1" for mark in marks]
