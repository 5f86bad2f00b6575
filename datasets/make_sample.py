"""Make a sample that the package embeds: `python datasets/make_sample.py NAME FOLDER`.

The folder holds the whole data set, at any depth. The README beside each sample names its source.
"""

import argparse
import gzip
import io
import json
import lzma
import re
import struct
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont

import mslab_datasets
from mslab._base.files import write_whole
from mslab.dataset.sources import idx
from mslab_datasets import font

Files = Iterator[tuple[str, bytes]]

_LINE = "[\u4e00-\u9fff]{%d}"
_COUPLET = f"{_LINE}\uff0c{_LINE}\u3002"
POEM = re.compile(
    f"({_COUPLET % (5, 5)}){{2}}|({_COUPLET % (7, 7)}){{2}}|({_COUPLET % (5, 5)}){{4}}"
)
QUATRAIN = re.compile(r"(?m)(?:^[A-Z][A-Za-z ,.;:!?'-]{29,49}\n){4}")
WORKS = (
    "sonnets", "rape_of_lucrece", "lovers_complaint", "romeo_and_juliet", "midsummer_nights_dream",
    "hamlet", "macbeth", "lear", "othello", "julius_caesar", "tempest", "merchant_of_venice",
    "richard_ii", "richard_iii", "john", "henry_vi_part_3",
)  # fmt: skip


def found(folder: Path, pattern: str) -> list[Path]:
    if paths := sorted(folder.rglob(pattern)):
        return paths
    raise SystemExit(f"There is no {pattern} in '{folder}'.")


def pictures(folder: Path, *, into: str, train: int, test: int) -> Files:
    """So many pictures of each class, from all over the set, in no order."""
    for part, prefix, each in (("train", "train", train), ("test", "t10k", test)):
        images, labels = (
            idx.read(found(folder, f"{prefix}-{kind}*")[0], kind) for kind in ("images", "labels")
        )
        random = np.random.RandomState(0)  # unlike `default_rng`, the same under every NumPy
        classes = [random.permutation(np.flatnonzero(labels == n))[:each] for n in range(10)]
        rows = random.permutation(np.concatenate(classes))
        for name, values in (("images-idx3", images[rows]), ("labels-idx1", labels[rows])):
            header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
            packed = gzip.compress(header + values.tobytes(), mtime=0)
            yield f"{into}/{part}/{prefix}-{name}-ubyte.gz", packed


def table(folder: Path, *, name: str) -> Files:
    yield f"embedded/{name}", found(folder, name)[0].read_bytes()


def poems(folder: Path) -> Files:
    """The regular forms. The collection has many poems twice, with a few characters changed, and
    a twin in the test data would flatter a model. So a poem goes if an earlier one shares a line.
    """
    from opencc import OpenCC  # pip install opencc

    simplified, kept, seen = OpenCC("t2s").convert, [], set()
    for path in found(folder, "poet.tang.*.json"):
        for poem in json.loads(path.read_bytes()):
            text = simplified("".join(poem["paragraphs"]))
            lines = re.findall(r"\w+", text)
            if POEM.fullmatch(text) and seen.isdisjoint(lines):
                seen.update(lines)
                kept.append(text)
    yield "embedded/poems.txt.xz", mixed(kept)


def shakespeare(folder: Path) -> Files:
    """Four lines in a row that look like verse: of its length, and each with a capital."""
    texts = [found(folder, f"{work}_gut.txt")[0].read_text(encoding="latin-1") for work in WORKS]
    passages = (each.strip() for text in texts for each in QUATRAIN.findall(text))
    yield "embedded/shakespeare.txt.xz", mixed(passages)


def han(folder: Path) -> Files:
    """The characters of everyday Chinese, those of the poems and of Ascend's name, and signs."""
    everyday = (
        bytes([a, b]).decode("gb2312", "ignore") for a in range(161, 248) for b in range(161, 255)
    )
    signs = map(chr, [*range(0x3000, 0x3040), *range(0xFF00, 0xFFF0)])
    letters = {*"".join([*everyday, *signs, *mslab_datasets.poems(), "\u6607"])}
    wanted = "".join(each for each in letters if each >= font.FIRST)
    part = TTFont(
        io.BytesIO(font.subset(found(folder, "wqy-microhei.ttc")[0], wanted)), recalcTimestamp=False
    )
    for record in part["name"].names:
        names = {1: font.FAMILY, 4: font.FAMILY, 6: font.FAMILY.replace(" ", "-")}
        record.string = names.get(record.nameID, record.string)
    part.save(file := io.BytesIO())
    yield "embedded/han.ttf", file.getvalue()


def mixed(passages: Iterable[str]) -> bytes:
    return lzma.compress("\n\n".join(np.random.RandomState(0).permutation([*passages])).encode())


MAKERS = {
    "mnist": partial(pictures, into="sample", train=500, test=100),
    "fashion": partial(pictures, into="embedded/fashion", train=1000, test=200),
    "penguins": partial(table, name="penguins.csv"),
    "weather": partial(table, name="seattle-weather.csv"),
    "poems": poems,
    "shakespeare": shakespeare,
    "font": han,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MAKERS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "mslab_datasets")
    args = parser.parse_args()
    for name, content in MAKERS[args.name](args.folder):
        (args.out / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(args.out / name, content)


if __name__ == "__main__":
    main()
