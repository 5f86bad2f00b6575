"""Is the input at fault? Try the usual repairs on it, and see whether the forward pass gets on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mslab import nn
from mslab._base.translation import tr_later
from mslab.debug.errors.failure import Failure
from mslab.debug.errors.replay import Replay
from mslab.tensor import Tensor, wrap

_SECONDS = 3.0  # of CPU time, after which no further repair is tried


class Repair(NamedTuple):
    """A change to a tensor. `code` is how to write it, with `{}` for the tensor."""

    name: str
    suits: Callable[[np.ndarray], Any]
    apply: Callable[[np.ndarray], np.ndarray]
    code: str
    why: str
    transform: str = ""  # the same in a pipeline, where it is applied to one row at a time
    bold: bool = False  # it often helps by luck, so it counts only if the whole pass then works


def _whole(x: np.ndarray) -> bool:
    return bool(x.dtype.kind in "iu" or (x.dtype.kind == "f" and np.all(x == np.round(x))))


def _one_hot(x: np.ndarray) -> Any:
    return x.ndim == 2 and x.shape[1] > 1 and np.isin(x, (0, 1)).all() and (x.sum(1) == 1).all()


WRAP = Repair(
    "wrap", np.size, np.array, "Tensor({})", tr_later("A Cell takes Tensors, not arrays or lists.")
)
BATCH = Repair(
    "batch", lambda x: True, lambda x: x[None], "{}[None]",
    tr_later("This is one sample, but a network takes a batch of them, along a first axis."),
)  # fmt: skip
REPAIRS = (
    Repair(
        "int32", lambda x: x.dtype != np.int32 and _whole(x), lambda x: x.astype(np.int32),
        "{}.astype(int32)", tr_later("These numbers must be int32."),
        "dataset.transforms.TypeCast(int32)",
    ),
    Repair(
        "float32", lambda x: x.dtype != np.float32, lambda x: x.astype(np.float32),
        "{}.astype(float32)", tr_later("The network computes in float32."),
        "dataset.transforms.TypeCast(float32)",
    ),
    Repair(
        "channels first", lambda x: x.ndim == 4 and x.shape[3] <= 4 < x.shape[1],
        lambda x: x.transpose(0, 3, 1, 2), "{}.transpose(0, 3, 1, 2)",
        tr_later("The images have their channels last, but the layers want them first."),
        "dataset.vision.HWC2CHW()",
    ),
    Repair(
        "axes mixed", lambda x: x.ndim == 4 and x.shape[2] <= 4 < min(x.shape[1], x.shape[3]),
        lambda x: x.transpose(0, 2, 3, 1), "{}.transpose(0, 2, 3, 1)",
        tr_later("The images' channels lie between their width and their height."),
        "lambda x: x.transpose(1, 2, 0)",
    ),
    Repair(
        "two batches", lambda x: x.ndim == 5, lambda x: x.reshape(-1, *x.shape[2:]),
        "{0}.reshape(-1, *{0}.shape[2:])", tr_later("These images have two batch axes."),
    ),
    BATCH,
    Repair(
        "channel", lambda x: x.ndim in (1, 2, 3), lambda x: x[:, None], "{}[:, None]",
        tr_later(
            "Each sample needs an axis for its channels or features, even if there is only one."
        ),
        "lambda x: x[None]",
    ),
    Repair(
        "one image", lambda x: x.ndim == 2, lambda x: x[None, None], "{}[None, None]",
        tr_later("One grey image needs two more axes, for the batch and for the channel."),
        bold=True,
    ),
    Repair(
        "one picture", lambda x: x.ndim == 3 and x.shape[2] <= 4 < x.shape[0],
        lambda x: x.transpose(2, 0, 1)[None], "{}.transpose(2, 0, 1)[None]",
        tr_later(
            "This is one image with its channels last: they go first, and a batch axis before "
            "them."
        ),
    ),
    Repair(
        "length last", lambda x: x.ndim == 3 and x.shape[2] < x.shape[1],
        lambda x: x.transpose(0, 2, 1), "{}.transpose(0, 2, 1)",
        tr_later("The last two axes are in the wrong order for the first layer."),
        "lambda x: x.T", bold=True,
    ),
    Repair(
        "column", lambda x: x.ndim == 2 and x.shape[1] == 1, lambda x: x.reshape(-1),
        "{}.reshape(-1)", tr_later("There must be one number for each sample, not a column."),
        "lambda x: x[0]",
    ),
    Repair(
        "one-hot", _one_hot, lambda x: x.argmax(1).astype(np.int32), "{}.argmax(1).astype(int32)",
        tr_later("These are one-hot rows, but the loss takes class numbers."),
        "lambda x: x.argmax().astype('int32')",
    ),
)  # fmt: skip


def written(repairs: list[Repair], text: str) -> str:
    """An expression with these repairs applied."""
    return reduce(lambda text, repair: repair.code.format(text), repairs, text)


Change = tuple[Any, Repair]  # which input (None: all of them), and what to do with it


def working_repairs(failure: Failure) -> tuple[list[Change], bool]:
    """The fewest changes that get the pass through (True), or else past the failing cell."""
    assert failure.replay
    best, furthest = list[Change](), failure.replay.cells_done
    deadline = time.thread_time() + _SECONDS
    for changes in _candidates(failure):
        if time.thread_time() > deadline or (best and len(changes) > len(best)):
            break
        inputs = _changed(failure.inputs, changes)
        replay = inputs and Replay(failure.function, inputs)
        if replay and replay.passed:
            return changes, True
        if replay and replay.cells_done > furthest and not any(r.bold for _, r in changes):
            best, furthest = changes, replay.cells_done
    return best, False


def works_swapped(failure: Failure) -> bool:
    """Whether two inputs, such as the logits and the labels, were given in the wrong order."""
    if list(failure.inputs) != [0, 1] or len(failure.operands) == 0:
        return False
    return Replay(failure.function, {0: failure.inputs[1], 1: failure.inputs[0]}).passed


def _candidates(failure: Failure) -> Iterator[list[Change]]:
    inputs = failure.inputs
    raw = [key for key, value in inputs.items() if isinstance(value, np.ndarray | list)]
    wraps: list[Change] = [(key, WRAP) for key in raw if _as_array(inputs[key]) is not None]
    reaching = {each.position for origin in failure.origins for each in origin.ancestors()}
    keys = [key for i, key in enumerate(inputs) if i in reaching or (key, WRAP) in wraps]
    # Only a refused dtype is helped by another dtype.
    repairs = REPAIRS if isinstance(failure.error, TypeError) or wraps else REPAIRS[2:]
    # It takes two axes or three, and would read the batch of a wrong size as its channels.
    lenient = isinstance(failure.layer, nn.BatchNorm1d) and failure.operands[0].ndim == 2
    singles: list[Change] = [
        (key, repair) for key in keys for repair in repairs if not (lenient and repair is BATCH)
    ]
    if len(inputs) > 1 and not lenient:
        singles.insert(0, (None, BATCH))
    if wraps:
        yield wraps
    yield from ([*wraps, each] for each in singles)
    casts = [(key, repair) for key in keys for repair in REPAIRS[:2]]
    pairs = combinations(dict.fromkeys([*casts, *singles]), 2)
    yield from ([*wraps, *pair] for pair in pairs if pair[0] in casts and pair[1] not in casts)


def _as_array(value: Any) -> np.ndarray | None:
    if isinstance(value, Tensor):
        return value._data
    try:
        is_data = isinstance(value, np.ndarray) or not isinstance(value[0], Tensor)
        return Tensor(value)._data if is_data else None
    except (TypeError, ValueError, LookupError):
        return None


def _changed(inputs: dict[int | str, Any], changes: list[Change]) -> dict[int | str, Any] | None:
    inputs = dict(inputs)
    for which, repair in changes:
        for key in inputs if which is None else [which]:
            array = _as_array(inputs[key])
            if array is None or not repair.suits(array):
                return None
            inputs[key] = wrap(repair.apply(array))
    return inputs
