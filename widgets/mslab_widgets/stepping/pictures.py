"""Choosing the picture that suits a tensor, and the part of the tensor that fits into it."""

import math
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from mslab._base.translation import tr, tr_count, tr_later
from mslab.debug import RecordedTensor

_MOST_TILES, _MOST_PIXELS, _MOST_BARS = 64, 65_536, 12
_ROW = 32  # a long vector wraps after so many elements
_PARTS = {
    "channel": tr_later("channels {first} to {last} of {count}"),
    "filter": tr_later("filters {first} to {last} of {count}"),
}


@dataclass
class Picture:
    """`where[tile, row, column]` is the flat index of the element drawn there, or -1 for none."""

    kind: str  # "maps", "heat", "numbers" or "bars"
    where: np.ndarray
    caption: str = ""
    tiles: list[int] = field(default_factory=list)  # the number written by each tile
    across: int | None = None
    row: int | None = None  # the chosen sample's
    rows: list[str] | None = None  # their labels, where the tensor's own tokens will not do

    def values(self, array: np.ndarray) -> np.ndarray:
        found = array.flat[self.where.clip(0).ravel()].reshape(self.where.shape)
        return np.where(self.where < 0, 0, np.abs(found) if found.dtype.kind == "c" else found)


def is_weight(value: RecordedTensor) -> bool:
    return (value.gradient_of or value).is_weight


def picture(
    value: RecordedTensor,
    sample: int = 0,
    channel: int | None = None,
    lit: np.ndarray | None = None,
    bars: bool = False,
    samples: int = 0,
) -> Picture | None:
    """`lit` holds flat indices. If it is given, at least one of them comes into view.

    Where the number of `samples` is known, a matrix with other rows, such as a mask, has none.
    """
    shape = value.shape
    if value.array is None or not value.size or value.dtype.kind not in "biufc":
        return None
    if len(shape) < 2:
        return _vector(value.size, 0 if lit is None or not lit.size else int(lit[0]))
    sample = 0 if is_weight(value) else min(sample, shape[0] - 1)
    focus = None
    if lit is not None and lit.size:
        mine = lit[lit // math.prod(shape[1:]) == sample]
        lit = mine if mine.size else lit
        focus = tuple(map(int, np.unravel_index(lit[0], shape)))
        sample = focus[0]
    if bars:
        return _bars(value.array[sample], sample, focus)
    if len(shape) == 2:
        found = matrices("heat", np.zeros(1, int), shape, focus)
        if not is_weight(value) and shape[0] > 1 and samples in (0, shape[0]):
            rows = found.where[0, :, 0] // shape[1]
            found.row = int(np.argmax(rows == sample)) if sample in rows else None
            found.caption = joined(tr("one row for each sample"), found.caption)
        return found
    whose = (
        tr("filter {filter}", filter=sample)
        if is_weight(value)
        else tr("sample {sample}", sample=sample)
    )
    if len(shape) == 3:
        found = matrices("heat", np.array([sample]), shape[1:], focus)
        found.caption = joined(whose, found.caption)
        return found
    if is_weight(value) and focus is None:
        return _filters(shape, channel)
    channels, area = math.prod(shape[1:-2]), math.prod(shape[-2:])
    if lit is not None and focus and channel is not None:
        channel = channel if channel in lit // area % channels else None
    if channel is not None and channel < channels:
        shown, which = np.array([channel]), tr("channel {channel}", channel=channel)
    else:
        first = int(lit[0]) // area % channels if lit is not None and focus else 0
        shown, which = _page(channels, first, "channel")
    found = matrices("maps", sample * channels + shown, shape[-2:], focus)
    found.tiles = shown.tolist() if channels > 1 else []
    found.caption = joined(whose, which * (channels > 1), found.caption)
    return found


def joined(*parts: str) -> str:
    return reduce(
        lambda a, b: tr("{clause}, {next}", clause=a, next=b), [*filter(None, parts)] or [""]
    )


def _page(count: int, including: int, noun: str) -> tuple[np.ndarray, str]:
    start = including // _MOST_TILES * _MOST_TILES
    shown = np.arange(start, min(count, start + _MOST_TILES))
    if len(shown) < count:
        return shown, tr(_PARTS[noun], first=start, last=shown[-1], count=count)
    if noun == "filter":
        return shown, tr_count("{count} filter", "{count} filters", count)
    return shown, tr_count("{count} channel", "{count} channels", count)


def _filters(shape: tuple[int, ...], channel: int | None) -> Picture:
    """All of a small convolution's weights, or else each filter's for one input channel."""
    filters, channels = shape[0], math.prod(shape[1:-2])
    if channels > 1 and filters <= 16 and channels <= 8:
        tiles = np.arange(filters * channels).reshape(filters, channels).T.ravel()
        found = matrices("maps", tiles, shape[-2:], None)
        found.across, found.caption = (
            filters,
            tr(
                "{filters} filters across, {channels} channels down",
                filters=filters,
                channels=channels,
            ),
        )
        return found
    channel = min(channel or 0, channels - 1)
    shown, which = _page(filters, 0, "filter")
    found = matrices("maps", shown * channels + channel, shape[-2:], None)
    found.tiles = shown.tolist() if filters > 1 else []
    found.caption = joined(which, tr("input channel {channel}", channel=channel) * (channels > 1))
    return found


def matrices(kind: str, tiles: np.ndarray, size: tuple[int, ...], focus: tuple | None) -> Picture:
    """The numbered matrices of a tensor, thinned out if they are too large."""
    height, width = size
    side = max(8, math.isqrt(_MOST_PIXELS // len(tiles)))
    steps = [-(-length // (side if kind == "maps" else 512)) for length in size]
    rows, columns = (
        np.arange(at % step, length, step)
        for at, step, length in zip(focus[-2:] if focus else (0, 0), steps, size, strict=True)
    )
    where = (tiles[:, None, None] * height + rows[:, None]) * width + columns
    few = len(tiles) <= 3 and len(tiles) * height <= 10 and width <= 6
    texts = tr_later("1 row in {step}"), tr_later("1 column in {step}")
    thinned = [tr(text, step=step) for text, step in zip(texts, steps, strict=True) if step > 1]
    return Picture("numbers" if few else kind, where, joined(*thinned))


def rows_of(starts: np.ndarray, width: int, lit: np.ndarray | None = None) -> Picture:
    """Some rows of a tensor, by the flat index at which each starts."""
    hits = np.empty(0, int) if lit is None else lit[np.isin(lit - lit % width, starts)][:1]
    focus = next(((int(np.argmax(starts == i - i % width)), i % width) for i in hits), None)
    found = matrices("heat", np.zeros(1, int), (len(starts), width), focus)
    found.where = starts[found.where // width] + found.where % width
    return found


def _vector(size: int, focus: int) -> Picture:
    width = min(size, 5) if size <= 20 else min(size, _ROW)
    step = -(-size // (_ROW * _ROW))
    indices = np.arange(focus % step, size, step)
    where = np.append(indices, [-1] * (-len(indices) % width)).astype(int).reshape(1, -1, width)
    caption = joined(
        tr("in rows of {width}", width=width) * (size > width),
        tr("1 in {step}", step=step) * (step > 1),
    )
    return Picture("numbers" if size <= 20 else "heat", where, caption)


def _bars(scores: np.ndarray, sample: int, focus: tuple | None) -> Picture:
    classes, which = np.arange(len(scores)), ""
    if len(scores) > _MOST_BARS:
        classes = np.argsort(-np.nan_to_num(scores.astype(float)), kind="stable")[:10]
        classes = np.append(classes, focus[1]) if focus and focus[1] not in classes else classes
        which = tr("the 10 highest of {count:,}", count=len(scores))
    where = (sample * len(scores) + classes).reshape(1, -1, 1)
    return Picture("bars", where, joined(tr("sample {sample}", sample=sample), which), row=sample)
