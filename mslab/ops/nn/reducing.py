"""The `reduction` setting that every loss has."""

from mslab._base import checks
from mslab.dtype import float32
from mslab.tensor import Tensor


def check_reduction(reduction: str) -> str:
    return checks.one_of("reduction", reduction, ("mean", "sum", "none"))


def reduce_loss(losses: Tensor, reduction: str) -> Tensor:
    """The mean or the sum of all losses, or with 'none' the losses themselves."""
    if check_reduction(reduction) == "none":
        return losses
    if losses._data.dtype.kind != "f":
        return reduce_loss(losses.astype(float32), reduction).astype(losses.dtype)
    return losses.mean() if reduction == "mean" else losses.sum()
