"""What layers expect of their inputs. `who` names the layer in the error."""

from __future__ import annotations

from typing import Any

from mslab._base.facts import wrong_type
from mslab.ops.arguments import as_tensor
from mslab.ops.precision import will_match
from mslab.tensor import Tensor

IMAGES = ("batch", "channels", "height", "width")
SIGNALS = ("batch", "channels", "length")
VOLUMES = ("batch", "channels", "depth", "height", "width")


def floats(who: str, x: Any, wide: bool = True) -> Tensor:
    """A tensor of floats. `wide` allows float64."""
    dtype = as_tensor(x, who)._data.dtype
    if not wide and dtype.char not in "ef":
        fix = _convert(x, "float32")
        raise wrong_type(f"{who} takes Float32 or Float16, but got {x.dtype}. {fix}", x.dtype)
    if dtype.kind != "f":
        raise wrong_type(
            f"{who} takes floats, but got {x.dtype}. {_convert(x, 'float32')}", x.dtype
        )
    return x


def like_weight(who: str, x: Any, weight: Any) -> None:
    """Layers do not promote: an input has the dtype of the weight."""
    alike = as_tensor(x, who)._data.dtype == as_tensor(weight, who)._data.dtype
    if not alike and not will_match(x, weight):
        raise wrong_type(
            f"{who} has {weight.dtype} weights and takes the same dtype, but got {x.dtype}. "
            + _convert(x, weight._data.dtype.name),
            weight.dtype,
            x.dtype,
        )


def _convert(x: Tensor, wanted: str) -> str:
    why = {
        "float64": "NumPy makes float64 unless told otherwise. ",
        "uint8": "Pixels come as uint8 until Rescale or ToTensor has run. ",
    }
    return f"{why.get(x._data.dtype.name, '')}Convert it: x.astype({wanted})."


def layout(who: str, x: Tensor, axes: tuple[str, ...]) -> None:
    """A tensor with as many axes as `axes` names."""
    if x.ndim == len(axes):
        return
    fix = "Reshape it to that."
    if x.ndim == len(axes) - 1:
        fix = "A single sample needs a batch axis too: x.expand_dims(0), or batch the dataset."
        if "channels" in axes:
            fix += " If it is the channel axis that is missing: x.expand_dims(1)."
    elif x.ndim == len(axes) + 1:
        fix = "Is the data batched twice?"
    raise ValueError(f"{who} takes ({', '.join(axes)}), but the shape is {x.shape}. {fix}")


def channels(
    who: str, x: Tensor, count: int, setting: str, error: type[Exception] = ValueError
) -> None:
    """A tensor with `count` channels on axis 1, as the layer's `setting` said."""
    if x.shape[1] == count:
        return
    fix = f"Set {setting}={x.shape[1]}, or change the layer before it."
    if x.ndim == 4 and x.shape[3] == count and (count in (1, 3) or x.shape[2] != count):
        fix = (
            "The channels seem to come last: add vision.HWC2CHW() to the dataset's map, or use "
            "x.transpose(0, 3, 1, 2)."
        )
    raise error(
        f"{who} has {setting}={count}, but axis 1 of its input {x.shape} holds {x.shape[1]}. {fix}"
    )


def channels_first(who: str, data_format: str, axes: int = 2) -> str:
    wanted, order = ("NCDHW", (0, 4, 1, 2, 3)) if axes == 3 else ("NCHW", (0, 3, 1, 2))
    if data_format != wanted:
        raise ValueError(
            f"On a CPU, {who} takes only data_format={wanted!r}, but got {data_format!r}. Move the "
            f"channels to axis 1: x.transpose{order}."
        )
    return data_format
