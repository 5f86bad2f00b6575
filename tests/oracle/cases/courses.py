"""What public courses on vision and GANs use, beyond the official tutorials."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from oracle import expressions
from oracle.table import Table, ms, sample

table = Table()
vision = ms.dataset.vision
PIXELS = sample(2, 3, 3, low=0, high=255, dtype=np.uint8)

expressions.add(
    table,
    """
    ops.interpolate(image, (7, 2), mode='bicubic')
    ops.interpolate(image, (8, 1), None, 'bicubic', True)
    ms.nn.CentralCrop(0.3)(image); ms.nn.CentralCrop(1.0)(image[0])
    ms.nn.CentralCrop(0.3)(ops.tile(image, (1, 1, 3, 2)))
    """,
    gradients=True,
)


def read(stored, mode):
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(PIXELS).convert(stored).save(f"{folder}/a.png")
        return vision.read_image(f"{folder}/a.png", vision.ImageReadMode[mode])


for stored in ("RGB", "RGBA", "P", "L", "LA", "1"):
    for mode in ("UNCHANGED", "COLOR"):
        table.add(f"read {stored} as {mode}", partial(read, stored, mode))
table.add("read as grey", lambda: read("RGB", "GRAYSCALE") / 1000, tolerance=2e-3)  # one level
table.add("read a missing file", lambda: vision.read_image("no such.png"), raises=True)


def faces(**options):
    with tempfile.TemporaryDirectory() as folder:
        for number, name in enumerate(("a.png", "b.bmp", "c.png")):
            Image.fromarray(PIXELS // (number + 1)).save(f"{folder}/{name}")
        listed = b"3\r\nBald Young \r\nc.png  1 -1\r\na.png -1  1\r\nb.bmp -1 -1\r\n"
        Path(folder, "list_attr_celeba.txt").write_bytes(listed)
        Path(folder, "list_eval_partition.txt").write_bytes(b"c.png 0\na.png 2\nb.bmp 0\n")
        data = ms.dataset.CelebADataset(folder, shuffle=False, decode=True, **options)
        return list(data.create_dict_iterator(1, output_numpy=True))


for options in ({}, {"usage": "train"}, {"usage": "test"}, {"extensions": [".png"]}):
    table.add(f"faces with {options}", partial(faces, **options))
