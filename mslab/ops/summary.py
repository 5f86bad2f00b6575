"""Ops that hand a value from inside `construct` to a SummaryCollector or a SummaryRecord."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Collection

import numpy as np

from mslab._base.exports import internal
from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.ops.define import Primitive
from mslab.tensor import Tensor

KINDS = ("scalar", "image", "tensor", "histogram")
MOST_TENSOR_VALUES = 10**8  # a protobuf message ends at 2 GB


@internal
class Inbox:
    """The newest value of each name, from the summary ops that run in this thread."""

    def __init__(self) -> None:
        self.values: dict[tuple[str, str], np.ndarray] = {}
        self.wanted: Collection[str] = KINDS  # other kinds are not even copied
        _open.inboxes.add(self)


class _Open(threading.local):
    def __init__(self) -> None:
        self.inboxes: weakref.WeakSet[Inbox] = weakref.WeakSet()


_open = _Open()


@internal
def check_value(who: str, kind: str, name: str, value: Tensor) -> None:
    """Refuse what cannot be recorded as this kind."""
    if not isinstance(name, str) or not name:
        error = ValueError if isinstance(name, str) or who == "add_value" else TypeError
        raise error(f"{who} takes a name and then a Tensor, but the name is {name!r:.60}.")
    if not isinstance(value, Tensor):
        raise wrong_type(
            f"{who} records a Tensor, but {name!r} is a {type(value).__name__}. "
            "Wrap it: Tensor(value).",
            type(value),
        )
    shape, need = value.shape, None
    if value._data.dtype.kind not in "fiub":
        raise wrong_type(f"{who} records real numbers, but {name!r} is {value.dtype}.", value.dtype)
    if kind == "scalar" and value.size != 1:
        need = "A scalar is one number. Take the mean, or record a histogram."
    elif kind == "image" and (len(shape) != 4 or shape[1] not in (1, 3) or 0 in shape):
        need = "Images are (N, 1 or 3 channels, height, width). For feature maps, take x[:, :1]."
    elif kind in ("tensor", "histogram") and not shape:
        need = "It needs at least one axis. Record a single number as a scalar."
    elif kind == "tensor" and value.size > MOST_TENSOR_VALUES:
        need = f"It may have at most {MOST_TENSOR_VALUES:,} values. Record a slice, or a histogram."
    if need:
        raise ValueError(f"{name!r} has the shape {shape}, which cannot be recorded. {need}")


def _deliver(value: np.ndarray, *, kind: str, name: str) -> tuple[()]:
    for inbox in _open.inboxes:
        if kind in inbox.wanted:
            inbox.values[kind, name] = value.copy(order="K")  # a graph will reuse the memory
    return ()


_OPS = {kind: Op(f"{kind.title()}Summary", _deliver, kind="report", effect=True) for kind in KINDS}


class _Summary(Primitive):
    _kind: str

    def __call__(self, name: str, value: Tensor) -> None:
        check_value(self.name, self._kind, name, value)
        _OPS[self._kind](value, kind=self._kind, name=name)


class ScalarSummary(_Summary):
    """`ScalarSummary()(name, value)` records one number, as a point of a curve.

    Call it in `construct`. An open SummaryRecord or a SummaryCollector writes the value down.

    >>> with mindspore.SummaryRecord("run") as record:
    ...     ops.ScalarSummary()("loss", Tensor(0.25))
    ...     record.record(step=1)
    True
    """

    _kind = "scalar"


class ImageSummary(_Summary):
    """`ImageSummary()(name, value)` records a batch of images, of shape (N, 1 or 3, H, W)."""

    _kind = "image"


class TensorSummary(_Summary):
    """`TensorSummary()(name, value)` records every value of a tensor."""

    _kind = "tensor"


class HistogramSummary(_Summary):
    """`HistogramSummary()(name, value)` records how a tensor's values are distributed."""

    _kind = "histogram"
