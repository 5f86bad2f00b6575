"""The transforms of MindSpore 1.x that differ from today's of the same name.

1.x had two sets: `c_transforms` for arrays and `py_transforms` for Pillow's images.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mslab.dataset import transforms, vision
from mslab.dataset.vision import Border
from mslab.dataset.vision.resize import Size


class CDecode(vision.Decode):
    """Turn the bytes of a picture file into (H, W, 3) RGB pixels."""

    def __init__(self, rgb: bool = True) -> None:
        if not rgb:
            raise ValueError("Decode gives only RGB. For BGR, map `lambda x: x[..., ::-1]` next.")
        super().__init__()


class PyDecode(vision.Decode):
    """Turn the bytes of a picture file into Pillow's Image."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class PyNormalize(vision.Normalize):
    """Compute `(image - mean) / std` for each channel of a CHW image, as `ToTensor` gives it."""

    _mslab_in_python = True

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std, is_hwc=False)


class PyNormalizePad(vision.NormalizePad):
    """`NormalizePad` for a CHW image."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class PyCutout(vision.CutOut):
    """Blacken `num_patches` squares of side `length` at random places of a CHW image."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)


class PyToType(vision.ToType):
    """Convert to another dtype."""

    def __init__(self, output_type: Any) -> None:
        super().__init__(output_type)


class PyOneHot(transforms.OneHot):
    """Turn a label into `num_classes` float zeros with a one at its place."""

    def _mslab_many(self, labels: Any) -> Any:
        return super()._mslab_many(labels).astype(float)


class CPad(vision.Pad):
    """Add a border: one width, (left and top, right and bottom), or (left, top, right, bottom)."""

    def __init__(
        self, padding: Size, fill_value: Size = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__(_old_padding(padding), fill_value, padding_mode)


class CRandomCrop(vision.RandomCrop):
    """Add `padding` as this module's `Pad` does, and then cut out `size` at a random place."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Size = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(size, _old_padding(padding), pad_if_needed, fill_value, padding_mode)


def _old_padding(padding: Any) -> Any:
    is_pair = isinstance(padding, Sequence) and len(padding) == 2
    return (padding[0], padding[0], padding[1], padding[1]) if is_pair else padding


C_VISION = {"Decode": CDecode, "Pad": CPad, "RandomCrop": CRandomCrop}
PY_VISION = {
    "Decode": PyDecode,
    "Normalize": PyNormalize,
    "NormalizePad": PyNormalizePad,
    "Cutout": PyCutout,
    "ToType": PyToType,
}
C_TRANSFORMS: dict[str, type] = {}
PY_TRANSFORMS = {"OneHotOp": PyOneHot}
