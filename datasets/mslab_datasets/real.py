"""The real data of the course's second part. `embedded/README.md` has the credits and licences."""

import lzma
from pathlib import Path

from mslab_datasets.folder import Folder

EMBEDDED = Path(__file__).parent / "embedded"
FASHION_NAMES = (
    "T-shirt", "trousers", "pullover", "dress", "coat",
    "sandal", "shirt", "sneaker", "bag", "ankle boot",
)  # fmt: skip


def fashion_mnist() -> Folder:
    """A folder whose `train` and `test` subfolders are ready for `FashionMnistDataset`.

    They hold 10,000 and 2,000 grey pictures of clothes, whose labels index `FASHION_NAMES`.
    """
    return Folder(EMBEDDED / "fashion")


def penguins() -> str:
    """The path of a CSV file with the measurements of 344 penguins. `NA` marks a missing one."""
    return str(EMBEDDED / "penguins.csv")


def weather() -> str:
    """The path of a CSV file with Seattle's weather on each day from 2012 to 2015."""
    return str(EMBEDDED / "seattle-weather.csv")


def poems() -> list[str]:
    """Tang poems in Simplified Chinese, in a fixed but mixed order.

    With its commas and full stops, a poem is 24 characters long (four lines of five), 32 (four
    lines of seven) or 48 (eight lines of five).
    """
    return _passages("poems")


def shakespeare() -> list[str]:
    """Passages of four lines from Shakespeare's poems and plays, in a fixed but mixed order."""
    return _passages("shakespeare")


def _passages(name: str) -> list[str]:
    return lzma.decompress((EMBEDDED / f"{name}.txt.xz").read_bytes()).decode().split("\n\n")
