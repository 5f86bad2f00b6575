"""Each transform, called directly. A random one gets a range that leaves it no choice."""

import importlib
import io

import numpy as np
from PIL import Image

from oracle.table import Table, ms, sample

ds = importlib.import_module(f"{ms.__name__}.dataset")
T, V = ds.transforms, ds.vision
Inter, Border = V.Inter, V.Border
table = Table()

RGB = sample(5, 6, 3, low=10, high=230, dtype=np.uint8)
INPUTS = {
    "rgb": lambda: RGB.copy(),
    "channel": lambda: RGB[..., :1].copy(),
    "plane": lambda: RGB[..., 0].copy(),
    "float": lambda: (RGB / 255).astype(np.float32),
    "chw": lambda: (RGB / 255).astype(np.float32).transpose(2, 0, 1).copy(),
    "batch": lambda: np.stack([RGB, RGB[::-1]]),
    "pillow": lambda: Image.fromarray(RGB),
}
CORNERS, TILTED = [[0, 0], [5, 0], [5, 4], [0, 4]], [[1, 0], [5, 1], [4, 4], [0, 4]]


def seen(result):
    if isinstance(result, tuple):
        return [seen(part) for part in result]
    return {"pillow": np.array(result)} if isinstance(result, Image.Image) else result


def apply(name, arguments, kind):
    return seen(getattr(V, name)(*arguments)(INPUTS[kind]()))


def near(result):
    """Levels as fractions of 255, for a case that allows for OpenCV's rounding."""
    image = result["pillow"] if isinstance(result, dict) else result
    return type(result).__name__, image.dtype.name, image / 255


EXACT = [
    ("Resize", [(7, 9)], "rgb channel plane float batch pillow"),
    ("Resize", [(2, 4)], "rgb float"),
    ("Resize", [4], "channel pillow"),
    ("Resize", [(7, 4), Inter.NEAREST], "channel pillow"),
    ("Resize", [(3, 4), Inter.CUBIC], "float pillow"),
    ("Resize", [(3, 4), Inter.AREA], "channel float"),
    ("Resize", [(7, 4), Inter.AREA], "float"),
    ("Resize", [(3, 4), Inter.ANTIALIAS], "pillow"),
    ("Resize", [(3, 4), Inter.PILCUBIC], "rgb"),
    ("RandomResize", [(5, 6)], "channel"),
    ("Rescale", [1 / 255 / 0.3081, -0.4242], "channel plane float pillow"),
    ("Normalize", [(9, 100, 200), (2, 50, 9)], "rgb batch"),
    ("Normalize", [(0.5,), (0.25,)], "float plane"),
    ("Normalize", [(0.1, 0.2, 0.3), (0.2, 0.5, 0.9), False], "chw"),
    ("HWC2CHW", [], "rgb channel plane pillow"),
    ("ToTensor", [], "rgb plane float pillow"),
    ("ToTensor", [np.float64], "channel"),
    ("ToType", [np.int16], "channel"),
    ("ToPIL", [], "rgb channel"),
    ("ToNumpy", [], "pillow"),
    ("HorizontalFlip", [], "channel batch pillow"),
    ("VerticalFlip", [], "plane"),
    ("RandomHorizontalFlip", [1], "channel pillow"),
    ("RandomHorizontalFlip", [0], "channel"),
    ("RandomVerticalFlip", [1], "channel"),
    ("Pad", [(1, 0, 0, 2), (9, 8, 7)], "rgb channel pillow"),
    ("Pad", [(1, 2)], "plane"),
    ("Pad", [2, 0, Border.EDGE], "plane"),
    ("Pad", [2, 0, Border.REFLECT], "plane"),
    ("Pad", [2, 0, Border.SYMMETRIC], "plane"),
    ("PadToSize", [(8, 7)], "plane"),
    ("PadToSize", [8, (1, 2), 5], "plane"),
    ("Crop", [(1, 2), (3, 2)], "rgb pillow"),
    ("CenterCrop", [(2, 3)], "rgb batch pillow"),
    ("CenterCrop", [(8, 3)], "plane pillow"),
    ("RandomCrop", [(7, 10), (2, 1)], "plane pillow"),
    ("ResizedCrop", [1, 2, 3, 4, 2], "rgb pillow"),
    ("RandomResizedCrop", [3, (2, 3), (0.9, 1.0)], "pillow"),
    ("FiveCrop", [(2, 3)], "pillow"),
    ("TenCrop", [1, True], "pillow"),
    ("Erase", [1, 2, 3, 2, (1, 2, 3)], "rgb"),
    ("RandomErasing", [0], "chw"),
    ("Rotate", [30], "channel pillow"),
    ("Rotate", [90, Inter.NEAREST, True], "plane"),
    ("Rotate", [30, Inter.LINEAR, True, None, 9], "channel"),
    ("Rotate", [-30, Inter.NEAREST, False, (1, 2)], "plane"),
    ("RandomRotation", [(30, 30)], "channel pillow"),
    ("Affine", [20, [0.1, -0.2], 1.2, [10, 5]], "channel"),
    ("Affine", [20, [0.1, -0.2], 1.2, 10, Inter.LINEAR], "channel"),
    ("RandomAffine", [(20, 20), (0.1, 0.1, 0.2, 0.2), (1.2, 1.2), (10, 10, 5, 5)], "channel"),
    ("Perspective", [CORNERS, TILTED], "pillow"),
    ("RandomPerspective", [0.5, 0.0], "pillow"),
    ("AdjustBrightness", [1.3], "float pillow"),
    ("AdjustContrast", [1.3], "pillow"),
    ("AdjustSaturation", [1.3], "float pillow"),
    ("AdjustHue", [0.2], "pillow"),
    ("AdjustGamma", [1.7, 1.1], "channel pillow"),
    ("RandomColor", [(0.4, 0.4)], "rgb pillow"),
    ("RandomSharpness", [(0.4, 0.4)], "channel pillow"),
    ("Grayscale", [], "pillow"),
    ("RandomGrayscale", [1], "pillow"),
    ("GaussianBlur", [(5, 3), (1.0, 2.0)], "float"),
    ("GaussianBlur", [3], "float"),
    ("RgbToHsv", [], "chw"),
    ("HsvToRgb", [True], "float"),
    ("Invert", [], "rgb pillow"),
    ("RandomInvert", [1], "rgb"),
    ("Posterize", [3], "channel"),
    ("RandomPosterize", [2], "plane"),
    ("Solarize", [100], "channel"),
    ("Solarize", [(50, 100)], "channel"),
    ("RandomSolarize", [(100, 100)], "plane"),
    ("Equalize", [], "rgb pillow"),
    ("RandomEqualize", [1], "channel"),
    ("AutoContrast", [10.0, [12]], "pillow"),
]
ROUNDED = [
    ("Resize", [(7, 9), Inter.CUBIC], "channel"),
    ("Rotate", [30, Inter.CUBIC], "channel"),
    ("Perspective", [CORNERS, TILTED], "channel"),
    ("AdjustBrightness", [1.3], "rgb"),
    ("AdjustContrast", [1.3], "rgb"),
    ("AdjustSaturation", [1.3], "rgb"),
    ("AdjustSharpness", [1.7], "channel"),
    ("RandomAdjustSharpness", [1.7, 1], "channel"),
    ("AdjustHue", [-0.2], "rgb"),
    ("RandomColorAdjust", [(0.7, 0.7)], "rgb"),
    ("GaussianBlur", [3], "channel"),
    ("AutoContrast", [], "rgb"),
    ("RandomAutoContrast", [10.0, None, 1], "rgb"),
]
REFUSED = [
    ("Resize", [0], "rgb"),
    ("Resize", [3, Inter.ANTIALIAS], "rgb"),
    ("Normalize", [(1, 2), (1, 2)], "rgb"),
    ("Normalize", [0.5, 0.5], "rgb"),
    ("Normalize", [(1,), (0,)], "rgb"),
    ("Normalize", [(1, 2, 3), (1, 2, 3)], "chw"),
    ("HWC2CHW", [], "batch"),
    ("RandomCrop", [9], "rgb"),
    ("Crop", [(4, 4), 3], "rgb"),
    ("Erase", [1, 2, 3, 9], "rgb"),
    ("CutOut", [9], "rgb"),
    ("RandomHorizontalFlip", [2], "rgb"),
    ("RandomColorAdjust", [0.4], "channel"),
    ("Grayscale", [], "rgb"),
    ("Invert", [], "plane"),
]


def add(name, arguments, kinds, view=lambda result: result, **options):
    for kind in kinds.split():
        label = f"{name}({', '.join(str(getattr(x, 'name', x)) for x in arguments)}) of {kind}"
        table.add(label, lambda kind=kind: view(apply(name, arguments, kind)), **options)


for case in EXACT:
    add(*case)
for case in ROUNDED:
    add(*case, view=near, tolerance=(5 if case[0] in ("AdjustHue", "Perspective") else 1) / 250)
for case in REFUSED:
    add(*case, raises=True)

NUMBERS = np.array([3, 1, 3, 2], np.int32)
OTHERS = {
    "TypeCast": lambda: T.TypeCast(ms.int32)(np.array([1.7, -1.7])),
    "TypeCast by name": lambda: T.TypeCast("float16")(NUMBERS),
    "OneHot": lambda: [T.OneHot(4)(x) for x in (1, np.array([1], np.uint32), NUMBERS[:, None])],
    "OneHot smoothed": lambda: T.OneHot(4, 0.1)(2),
    "Fill": lambda: T.Fill(7)(NUMBERS),
    "Mask": lambda: [T.Mask(T.Relational.GE, 2, kind)(NUMBERS) for kind in (ms.bool_, ms.int8)],
    "Slice": lambda: [T.Slice(part)(NUMBERS) for part in (1, [0, 3], slice(1, 4, 2), None)],
    "Slice two axes": lambda: T.Slice(slice(1, 3), [0, 2])(RGB[..., 0].copy()),
    "PadEnd": lambda: [T.PadEnd([size], 9)(NUMBERS) for size in (2, 6)],
    "Concatenate": lambda: T.Concatenate(0, NUMBERS[:1], NUMBERS[1:2])(NUMBERS),
    "Duplicate": lambda: T.Duplicate()(NUMBERS),
    "Unique": lambda: T.Unique()(NUMBERS[None]),
    "Compose": lambda: T.Compose([V.Resize(2), V.HWC2CHW()])(RGB),
    "Compose with Pillow": lambda: T.Compose([V.ToPIL(), V.Resize(2), V.ToTensor()])(RGB),
    "Compose of Pillow": lambda: T.Compose([V.Resize(2), V.ToTensor()])(Image.fromarray(RGB)),
    "Compose with a function": lambda: T.Compose([lambda x: x + 1])(NUMBERS),
    "RandomApply": lambda: [T.RandomApply([T.Fill(1)], prob)(NUMBERS) for prob in (0.0, 1.0)],
    "RandomChoice": lambda: T.RandomChoice([T.Fill(1)])(NUMBERS),
    "RandomOrder": lambda: T.RandomOrder([T.Fill(1), T.Slice(slice(2))])(NUMBERS),
}
for name, function in OTHERS.items():
    table.add(name, function)
table.add("OneHot of too large a label", lambda: T.OneHot(3)(3), raises=True)


def encoded(format):
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, format)
    return np.frombuffer(file.getvalue(), np.uint8)


@table.case
def decode():
    return V.Decode()(encoded("PNG")), seen(V.Decode(to_pil=True)(encoded("BMP").tobytes()))


@table.case
def random_crop_decode_resize():
    return V.RandomCropDecodeResize((2, 3))(encoded("JPEG")).shape


@table.case(tolerance=1e-6)
def the_usual_pipeline():
    digits = sample(3, 7, 7, 1, low=0, high=256, dtype=np.uint8)
    steps = [
        V.Resize((8, 8)),
        V.Rescale(1 / 255, 0),
        V.Normalize((0.1307,), (0.3081,)),
        V.HWC2CHW(),
    ]
    return list(ds.NumpySlicesDataset(digits, shuffle=False).map(steps).batch(2))


def outcomes(policy):
    """The spreads of all that a policy can make of an image, but for its shifts."""
    image = sample(20, 24, 3, low=30, high=200, dtype=np.uint8)
    rows = ds.NumpySlicesDataset(image[None].repeat(400, 0)).map(policy, num_parallel_workers=1)
    found = {x.tobytes(): x for (x,) in rows.create_tuple_iterator(None, 1, True)}
    whole = [x for x in found.values() if x.any((0, 2)).all() and x.any((1, 2)).all()]
    return sorted(float(x.std()) for x in whole)


table.add("RandAugment", lambda: outcomes(V.RandAugment(1, 20)), 2e-3)
table.add("TrivialAugmentWide", lambda: outcomes(V.TrivialAugmentWide(2)), 1e-2)
