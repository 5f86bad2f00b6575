"""A folder of made-up photos: Fashion-MNIST's clothes, dyed and dropped on untidy floors."""

import functools
import gzip
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from mslab_datasets.folder import Folder
from mslab_datasets.real import EMBEDDED, FASHION_NAMES

_KINDS = ("T-shirt", "trousers", "sneaker", "bag")
_EACH, _SIDE = 36, 192


@functools.cache
def jumble_sale() -> Folder:
    """A folder with a subfolder of 36 JPEG pictures for each of four kinds of clothes.

    The pictures are always the same. They are written to a new temporary folder (under 1 MB), once
    in each run of Python. Neither colour nor place nor floor says what a thing is.

    >>> import os
    >>> import mslab_datasets
    >>> sorted(os.listdir(mslab_datasets.jumble_sale()))
    ['T-shirt', 'bag', 'sneaker', 'trousers']
    """
    images = _numbers("t10k-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28)
    labels = _numbers("t10k-labels-idx1-ubyte.gz", header=8)
    folder, rng = Path(tempfile.mkdtemp(prefix="jumble-sale-")), np.random.default_rng(0)
    for kind in _KINDS:
        (folder / kind).mkdir()
        for n, image in enumerate(images[labels == FASHION_NAMES.index(kind)][:_EACH]):
            _photo(image, rng).save(folder / kind / f"{n:02}.jpg", quality=90)
    return Folder(folder)


def _numbers(name: str, header: int) -> np.ndarray:
    content = gzip.decompress((EMBEDDED / "fashion" / "test" / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)


def _photo(image: np.ndarray, rng: np.random.Generator) -> Image.Image:
    size = int(rng.integers(110, 150))
    thing = Image.fromarray(np.pad(image, 2)).resize((size, size), Image.Resampling.BICUBIC)
    shades = np.asarray(thing.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC), np.float32)
    shades = shades[..., None] / shades.max()
    dye = rng.permutation([0, rng.uniform(0, 160), rng.uniform(60, 220)])
    cloth = dye + (1 - shades) ** 2 * (230 - dye)  # Fashion-MNIST's pictures are negatives
    outline = 255 * (8 * shades - 0.6).clip(0, 1)
    cutout = Image.fromarray(np.dstack([cloth, outline]).astype(np.uint8))
    photo = _floor(rng)
    left, top = rng.integers(0, _SIDE - size, 2).tolist()
    photo.paste(cutout, (left, top), cutout)
    return ImageOps.invert(photo) if rng.random() < 0.5 else photo  # or pale on a dark floor


def _floor(rng: np.random.Generator) -> Image.Image:
    """Pale, with a few cracks and crumbs, a little out of focus."""

    def colour(low: int, high: int) -> tuple[int, ...]:
        return tuple(rng.integers(low, high, 3).tolist())

    floor = Image.new("RGB", (_SIDE, _SIDE), colour(190, 250))
    pen = ImageDraw.Draw(floor)
    for _ in range(4):
        pen.line(rng.integers(-_SIDE // 2, 3 * _SIDE // 2, 4).tolist(), colour(150, 210), 3)
        left, top, width, height = rng.integers([0, 0, 6, 6], [_SIDE, _SIDE, 24, 24]).tolist()
        pen.ellipse((left, top, left + width, top + height), colour(90, 230))
    return floor.filter(ImageFilter.BoxBlur(1))
