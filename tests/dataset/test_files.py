"""Data files as people really have them, whole or damaged."""

import contextlib
import gzip
import io
import os
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mslab_datasets
from mslab import dataset as ds
from mslab._base import notices

PIXELS = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
IMAGES = struct.pack(">4I", 2051, 3, 28, 28) + PIXELS.tobytes()
LABELS = struct.pack(">2I", 2049, 3) + bytes([7, 0, 9])
HUGE = struct.pack(">4I", 2051, 2**22, 28, 28) + bytes(100)


def write(folder, images=IMAGES, labels=LABELS, name="train-{}-idx{}-ubyte"):
    for content, parts in ((images, ("images", 3)), (labels, ("labels", 1))):
        path = folder / name.format(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return folder


def first_batch(dataset):
    return next(dataset.batch(99).create_tuple_iterator(output_numpy=True))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name",
    [
        "train-{}-idx{}-ubyte",
        "train-{}-idx{}-ubyte.gz",
        "train-{}.idx{}-ubyte",
        "T10K-{}-IDX{}-UBYTE.GZ",
        "train_{}_idx{}_ubyte",
        "train-{}-idx{}-ubyte (1).gz",
        "train-{0}-idx{1}-ubyte/train-{0}.idx{1}-ubyte",
    ],
)
def test_names_and_packing(tmp_path, name, pack):
    folder = write(tmp_path / "手写 数字 [1]", pack(IMAGES), pack(LABELS), name)
    images, labels = first_batch(ds.MnistDataset(str(folder), shuffle=False))
    assert np.array_equal(images, PIXELS[..., None])
    assert labels.tolist() == [7, 0, 9]


def test_all_files_in_one_folder_beside_their_archives(tmp_path):
    write(tmp_path)
    write(tmp_path, name="t10k-{}-idx{}-ubyte")
    write(tmp_path, gzip.compress(IMAGES), gzip.compress(LABELS), "train-{}-idx{}-ubyte.gz")
    write(tmp_path, b"Finder", b"Finder", "._train-{}-idx{}-ubyte")
    assert [len(ds.MnistDataset(tmp_path, usage)) for usage in (None, "train", "test")] == [6, 3, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (IMAGES[:-1], "cut short"),
        (IMAGES[:9], "cut short"),
        (IMAGES + b"\n", "too long"),
        (b"", "empty"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><title>404</title>", "web page"),
        ("<html>Forbidden".encode("utf-16"), "web page"),
        (gzip.compress(b"<html>"), "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK\3\4" + bytes(30), "unpacked"),
        (LABELS, "not an IDX file of images"),
        (gzip.compress(IMAGES)[:-20], "cut short"),
        (gzip.compress(IMAGES[:-5]), "cut short"),
        (gzip.compress(IMAGES)[:-8] + bytes(8), "damaged"),
        (HUGE, "more than it holds"),
        (gzip.compress(HUGE), "more than it holds"),
        (struct.pack(">4I", 2051, 0, 28, 28), "cannot be used"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_cause(tmp_path, content, cause):
    write(tmp_path, content)
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match=f"train-images-idx3-ubyte' .*{cause}"):
            ds.MnistDataset(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@given(st.sampled_from([IMAGES, gzip.compress(IMAGES, mtime=0)]), st.integers(0, 30), st.binary())
def test_no_change_to_a_header_gives_an_obscure_error(tmp_path_factory, content, at, junk):
    folder = write(tmp_path_factory.mktemp("m"), content[:at] + junk + content[at + len(junk) :])
    with contextlib.suppress(RuntimeError):
        assert len(ds.MnistDataset(folder)) == 3


def test_counts_that_disagree(tmp_path):
    write(tmp_path, labels=struct.pack(">2I", 2049, 2) + bytes(2))
    with pytest.raises(RuntimeError, match=r"idx3-ubyte' holds 3 images.*idx1-ubyte' holds 2"):
        ds.MnistDataset(tmp_path)


def test_a_missing_partner(tmp_path):
    (write(tmp_path) / "train-labels-idx1-ubyte").unlink()
    with pytest.raises(RuntimeError, match="needs train-labels-idx1-ubyte beside it"):
        ds.MnistDataset(tmp_path)


def test_a_wrong_folder_names_the_way_out(tmp_path):
    with pytest.raises(ValueError, match=r"train-images-idx3-ubyte.*give it .*train' or .*test'"):
        ds.MnistDataset(mslab_datasets.mnist())
    with pytest.raises(ValueError, match=r"holds nothing.*mslab_datasets.mnist"):
        ds.MnistDataset(tmp_path)
    with pytest.raises(ValueError, match="no files for usage='test'"):
        ds.MnistDataset(write(tmp_path), "test")
    with pytest.raises(ValueError, match="is a file"):
        ds.MnistDataset(tmp_path / "train-images-idx3-ubyte")


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        (
            "data_batch_1.bin",
            bytes(3073 * 2 - 1),
            RuntimeError,
            "data_batch_1.bin' cannot be read. It is cut short",
        ),
        ("test_batch.bin", b"<html>", RuntimeError, "web page"),
        ("test_batch.bin", b"\xff" * 3073, RuntimeError, "label above 9"),
        ("data_batch_1", b"\x80\x02}q", ValueError, "binary version"),
        ("cifar-10-batches-bin/test_batch.bin", bytes(3073), ValueError, "give it .*batches-bin'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_cifar_mistakes(tmp_path, name, content, error, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(error, match=message):
        ds.Cifar10Dataset(tmp_path)


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def test_an_untidy_image_folder(tmp_path, capsys):
    notices._said.clear()
    grey = Image.new("L", (2, 2), 128)
    kinds = {"a.JPG": grey, "b.png": grey.convert("RGBA"), "c.gif": grey.convert("P")}
    kinds["d.png"] = Image.fromarray(np.full((2, 2), 128 * 257, np.uint16))
    for name, picture in kinds.items():
        save(tmp_path / "小 猫" / name, picture)
    save(tmp_path / ".ipynb_checkpoints" / "a.png", grey)
    for litter in (".DS_Store", "._a.JPG", "Thumbs.db", "notes.txt"):
        (tmp_path / "小 猫" / litter).write_text("no picture")
    data = ds.ImageFolderDataset(tmp_path, decode=True)
    assert data.get_class_indexing() == {"小 猫": 0}
    assert np.array_equal(first_batch(data)[0], np.full((4, 2, 2, 3), 128))
    assert "Left out 1 item" in capsys.readouterr().err


@pytest.mark.parametrize("decode", [True, False])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda data: data[:-200], "cut short"), (lambda data: b"<html>", "web page")],
)
def test_a_broken_picture_is_named(tmp_path, decode, spoil, cause):
    for number in range(6):
        save(tmp_path / "cat" / f"{number}.png", Image.fromarray(PIXELS[0]))
    broken = tmp_path / "cat" / "4.png"
    broken.write_bytes(spoil(broken.read_bytes()))
    data = ds.ImageFolderDataset(tmp_path, decode=decode, shuffle=False)
    with pytest.raises(RuntimeError, match=rf"{cause}.*4\.png"):
        list((data if decode else data.map(ds.vision.Decode())).batch(3))


def test_an_image_folder_given_one_class(tmp_path):
    save(tmp_path / "1.png", Image.new("L", (2, 2)))
    with pytest.raises(RuntimeError, match="one subfolder for each class"):
        ds.ImageFolderDataset(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="Windows lets only administrators make links")
@pytest.mark.parametrize("broken", ["pets/bird", "pets/cat/3.png"])
def test_links_in_an_image_folder(tmp_path, broken):
    for name in ("pets/cat/1.png", "elsewhere/1.png"):
        save(tmp_path / name, Image.new("L", (2, 2)))
    (tmp_path / "pets/dog").symlink_to("../elsewhere")
    (tmp_path / "pets/cat/no ending").symlink_to("1.png")
    rows = ds.ImageFolderDataset(tmp_path / "pets", shuffle=False, decode=True)
    assert [label.item() for _, label in rows] == [0, 0, 1]
    (tmp_path / broken).symlink_to("unplugged")
    with pytest.raises(RuntimeError, match=f"{broken}' is a link"):
        ds.ImageFolderDataset(tmp_path / "pets")


def test_pictures_that_lie_too_deep_are_not_passed_over(tmp_path):
    for name in ("cat/1.png", "dog/more/1.png"):
        save(tmp_path / name, Image.new("L", (2, 2)))
    with pytest.raises(RuntimeError, match="more' lie too deep"):
        ds.ImageFolderDataset(tmp_path)


def decoded(values, dtype, kind, to_pil=False, **options):
    file = io.BytesIO()
    Image.fromarray(np.array([values], dtype)).save(file, kind, **options)
    return np.array(ds.vision.Decode(to_pil)(file.getvalue()))[0, :, 0].tolist()


@pytest.mark.parametrize("to_pil", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_picture_without_a_white_is_refused(dtype, to_pil):
    with pytest.raises(RuntimeError, match="which value is white"):
        decoded([0, 0.5, 1], dtype, "TIFF", to_pil)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits(kind):
    assert decoded([0, 4095, 65535], "uint16", kind) == [0, 15, 255]  # as in MindSpore
    assert decoded([0, 1, 200], "uint16", kind, to_pil=True) == [0, 1, 200]  # likewise
    assert decoded([0, 4095, 65535], "uint16", kind, to_pil=True) == [0, 15, 255]


def test_transparency_and_rotation_as_in_mindspore():
    pixels = [[200, 0, 0, 255], [200, 0, 0, 128], [200, 0, 0, 0]]
    assert decoded(pixels, "uint8", "PNG") == decoded(pixels, "uint8", "TIFF", True) == [200] * 3
    assert decoded(pixels, "uint8", "TIFF") == [200, 100, 0]
    turned = Image.Exif()
    turned[274] = 3
    assert decoded([0, 9], "uint8", "PNG", exif=turned) == [0, 9]
    assert decoded([0, 9], "uint8", "TIFF", exif=turned) == [9, 0]


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ("", "must begin with the number"),
        ("image_id,Bald\na.png,1\n", "must begin with the number"),
        ("1\nBald Young\n", "lists no pictures"),
        ("1\nBald Young\n\na.png 1", "Line 4 .* each of the 2 attributes"),
        ("1\nBald\na.png yes", "Line 3"),
        ("1\nBald\na.png 1", "lacks 1 of the listed pictures, such as a.png"),
    ],
)
def test_a_faulty_list_of_faces_is_explained(tmp_path, listed, cause):
    (tmp_path / "list_attr_celeba.txt").write_text(listed, encoding="utf-8-sig")
    with pytest.raises(RuntimeError, match=cause):
        ds.CelebADataset(tmp_path)


def test_read_image_names_the_file_that_is_no_picture(tmp_path):
    (tmp_path / "cat.jpg").write_bytes(b"")
    with pytest.raises(RuntimeError, match=r"cat\.jpg.*cannot be decoded"):
        ds.vision.read_image(str(tmp_path / "cat.jpg"))
