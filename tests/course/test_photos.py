"""The transfer chapter's example folder, and its reader on photos as a phone saves them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from mslab.dataset import ImageFolderDataset
from mslab_course.masters import masters
from mslab_datasets import jumble_sale


def read_as_the_lesson_does(folder):
    (cell,) = (each for each in masters()["26-transfer-learning.ipynb"].cells if each.id == "read")
    names = {"FOLDER": folder, "Path": Path, "np": np, "Image": Image, "ImageOps": ImageOps}
    exec(cell.source, names)
    return names["photos"], names["labels"], names["names"]


def save_on_its_side(path):
    """Upright, it is white above and black below."""
    pixels = np.zeros((600, 800, 3), np.uint8)
    pixels[:, :400] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # turn it clockwise
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "jpeg", exif=exif)


def test_the_lesson_labels_the_example_as_an_image_folder_does():
    _, labels, names = read_as_the_lesson_does(jumble_sale())
    data = ImageFolderDataset(jumble_sale(), shuffle=False)
    assert data.get_class_indexing() == {name: n for n, name in enumerate(names)}
    assert [int(label) for _, label in data] == list(labels) and len(labels) == 4 * 36


def test_a_phones_photos_are_turned_and_odd_files_left_out(tmp_path, capsys):
    for name in ("杯子", "瓶子", ".ipynb_checkpoints", "杯子/.thumbnails"):
        for n in range(3):
            save_on_its_side(tmp_path / name / f"IMG_{n}.JPG")
    save_on_its_side(tmp_path / "too few" / "1.jpg")
    cups = tmp_path / "杯子"
    Image.new("LA", (30, 50)).save(cups / "截图.png")
    (cups / "cut.jpg").write_bytes((cups / "IMG_0.JPG").read_bytes()[:2000])
    (cups / "film.mp4").write_bytes(b"\0\0\0\x18ftypmp42")
    (tmp_path / "notes.txt").write_bytes(b"")

    photos, labels, names = read_as_the_lesson_does(tmp_path)
    assert names == ["杯子", "瓶子"] and list(labels) == [0, 0, 0, 0, 1, 1, 1]
    assert photos[0, :70].min() > 240 and photos[0, 90:].max() < 15
    assert capsys.readouterr().out.count("Left out") == 3


def test_train_and_test_folders_are_not_taken_for_classes(tmp_path):
    for part in ("train", "test"):
        for name in "abc":
            save_on_its_side(tmp_path / part / name / "1.jpg")
    with pytest.raises(ValueError, match="one for each class"):
        read_as_the_lesson_does(tmp_path)
