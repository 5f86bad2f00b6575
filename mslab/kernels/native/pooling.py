"""Pooling, on the layout and the table of sources that `product` describes.

Each kernel does the whole vectors of samples first, then the samples that are left, one by one.
"""

from mslab.kernels.native.kernel import helper, kernel, share
from mslab.kernels.native.vector import WIDTH, Floats, Ints, filled, lanes, where


@helper
def _maximum(
    x: Floats, out: Floats, which: Ints, window: tuple, samples: range, floor: float
) -> None:
    source, taps, batch = window
    for n in samples:
        best, place = filled(x, floor), filled(x, 0)
        for tap in range(taps):
            if source[tap] >= 0:
                v = x[source[tap] * batch + n]
                wins = v > best
                if floor < 0:  # no ReLU has removed NaNs, and the first of them beats all
                    wins = wins | ((v != v) & (best == best))
                best, place = where(wins, v, best), where(wins, tap, place)
        out[n], which[n] = best, place


@helper
def _sum(x: Floats, out: Floats, window: tuple, samples: range, scale: float) -> None:
    source, taps, batch = window
    for n in samples:
        result = filled(x, 0)
        for tap in range(taps):
            if source[tap] >= 0:
                result += x[source[tap] * batch + n]
        out[n] = result * scale


@kernel
def pool(
    task: int, scratch: Floats, x: Floats, source: Ints, out: Floats, which: Ints, setting: Floats,
    by_maximum: int, channels: int, pixels: int, taps: int, batch: int, x_channel: int,
    channel_parts: int, pixel_parts: int,
) -> None:  # fmt: skip
    """`setting` is the least value of a maximum, or the factor on a sum."""
    top, bottom = share(channels, task // pixel_parts, channel_parts)
    left, right = share(pixels, task % pixel_parts, pixel_parts)
    edge, value = batch - batch % WIDTH, setting[0]
    whole, rest = range(0, edge, WIDTH), range(edge, batch)
    for channel in range(top, bottom):
        plane = x + channel * x_channel
        for pixel in range(left, right):
            at, window = (channel * pixels + pixel) * batch, (source + pixel * taps, taps, batch)
            y, place = out + at, which + at
            if by_maximum:
                _maximum(
                    lanes(plane, WIDTH), lanes(y, WIDTH), lanes(place, WIDTH), window, whole, value
                )
                _maximum(lanes(plane, 1), lanes(y, 1), lanes(place, 1), window, rest, value)
            else:
                _sum(lanes(plane, WIDTH), lanes(y, WIDTH), window, whole, value)
                _sum(lanes(plane, 1), lanes(y, 1), window, rest, value)


@helper
def _hand_back(
    g: Floats, which: Ints, out: Floats, window: tuple, samples: range, how: tuple
) -> None:
    source, taps, batch = window
    by_maximum, scale, adding = how
    for n in samples:
        arrived, place = g[n] * scale, which[n] if by_maximum else filled(g, 0)
        for tap in range(taps):
            if source[tap] >= 0:
                at = source[tap] * batch + n
                part = where(place == tap, arrived, 0) if by_maximum else arrived
                out[at] = out[at] + part if adding else part


@kernel
def unpool(
    task: int, scratch: Floats, g: Floats, source: Ints, out: Floats, which: Ints, scale: Floats,
    by_maximum: int, channels: int, pixels: int, taps: int, batch: int, x_channel: int,
    channel_parts: int, pixel_parts: int, adding: int,
) -> None:  # fmt: skip
    """The gradient of `pool`. It is `adding` unless each input lies under exactly one window."""
    top, bottom = share(channels, task // pixel_parts, channel_parts)
    left, right = share(pixels, task % pixel_parts, pixel_parts)
    edge, how = batch - batch % WIDTH, (by_maximum, scale[0], adding)
    whole, rest = range(0, edge, WIDTH), range(edge, batch)
    for channel in range(top, bottom):
        plane = out + channel * x_channel
        for i in range(x_channel if adding else 0):
            plane[i] = 0
        for pixel in range(left, right):
            at, window = (channel * pixels + pixel) * batch, (source + pixel * taps, taps, batch)
            dy, place = g + at, which + at
            _hand_back(
                lanes(dy, WIDTH), lanes(place, WIDTH), lanes(plane, WIDTH), window, whole, how
            )
            _hand_back(lanes(dy, 1), lanes(place, 1), lanes(plane, 1), window, rest, how)
