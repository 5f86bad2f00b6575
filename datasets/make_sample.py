"""Make the MNIST sample that the package embeds: `python datasets/make_sample.py MNIST_FOLDER`.

The folder holds the four IDX files of the full set, gzipped or not, or train/ and test/ with them.
"""

import argparse
import gzip
import struct
from pathlib import Path

import numpy as np

from mslab._base.files import atomic_write
from mslab.dataset.sources import idx

PARTS = {"train": ("train", 500), "test": ("t10k", 100)}  # file prefix, and images of each digit


def choose(labels: np.ndarray, each: int) -> np.ndarray:
    """Rows with `each` of every digit, from all over the set, in no order."""
    random = np.random.RandomState(0)  # unlike `default_rng`, the same under every NumPy
    digits = [random.permutation(np.flatnonzero(labels == digit))[:each] for digit in range(10)]
    return random.permutation(np.concatenate(digits))


def write(path: Path, values: np.ndarray) -> None:
    header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(gzip.compress(header + values.tobytes(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "mslab_datasets/sample")
    args = parser.parse_args()
    for part, (prefix, each) in PARTS.items():
        folder = args.folder / part if (args.folder / part).is_dir() else args.folder
        files = idx.find(folder) if folder.is_dir() else {}
        if not {(part, "images"), (part, "labels")} <= files.keys():
            parser.error(f"'{folder}' lacks MNIST's {prefix}-images or {prefix}-labels file")
        images, labels = (idx.read(files[part, kind], kind) for kind in ("images", "labels"))
        rows = choose(labels, each)
        write(args.out / part / f"{prefix}-images-idx3-ubyte.gz", images[rows])
        write(args.out / part / f"{prefix}-labels-idx1-ubyte.gz", labels[rows])


if __name__ == "__main__":
    main()
