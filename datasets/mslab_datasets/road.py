"""Small photos of road signs, drawn by code, so that there are always new ones to test on."""

import numpy as np

SIGN_NAMES = ("turn left", "turn right", "straight on", "no entry", "give way", "danger")
SIDE, MOST = 24, 100_000
_BLUE, _RED, _WHITE, _BLACK = np.array(
    [(0.1, 0.3, 0.85), (0.85, 0.1, 0.1), (1, 1, 1), (0.05, 0.05, 0.05)], np.float32
)

# A shape is its depth at each point: positive inside. A sign has radius 1, and y points down.
Layers = list[tuple[np.ndarray, np.ndarray]]


def signs(count: int, seed: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`count` photos, uint8 (count, 24, 24, 3), and their int32 labels, which index SIGN_NAMES.

    The six signs are equally common, and vary in place, size, tilt, light and surroundings.
    The same `seed` gives the same photos; without one they are new each time.

    >>> import mslab_datasets
    >>> images, labels = mslab_datasets.signs(12, seed=0)
    >>> images.shape, labels.shape
    ((12, 24, 24, 3), (12,))
    """
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST:
        raise ValueError(f"count must be a whole number from 1 to {MOST:,}, but got {count!r}.")
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(count, dtype=np.int32) % len(SIGN_NAMES))
    images = np.empty((count, SIDE, SIDE, 3), np.uint8)
    for label, name in enumerate(SIGN_NAMES):
        chosen = labels == label
        images[chosen] = _photos(name, int(chosen.sum()), rng)
    return images, labels


def _photos(name: str, count: int, rng: np.random.Generator) -> np.ndarray:
    def each(low: float, high: float, *shape: int) -> np.ndarray:
        """Random numbers for each photo."""
        return rng.uniform(low, high, (count, *(shape or (1, 1)))).astype(np.float32)

    rows, columns = np.mgrid[:SIDE, :SIDE].astype(np.float32) - (SIDE - 1) / 2
    radius, tilt = each(5.5, 9), each(-0.4, 0.4)
    across, down = (columns - each(-5, 5)) / radius, (rows - each(-5, 5)) / radius
    x, y = across * np.cos(tilt) + down * np.sin(tilt), down * np.cos(tilt) - across * np.sin(tilt)

    photos = each(0.2, 0.8, 1, 1, 3) + each(-0.02, 0.02, 1, 1, 3) * rows[..., None]
    for _ in range(2):  # walls and poles behind the sign
        wall = _box(columns - each(-12, 12), rows - each(-12, 12), each(1, 5), each(3, 12))
        photos = _painted(photos, wall, each(0.1, 0.9, 1, 1, 3))
    for depth, colour in _layers(name, x, y):
        photos = _painted(photos, depth * radius, colour)
    branch = _box(columns - each(-12, 12) - each(-1, 1) * rows, rows, each(0.4, 1.2), SIDE)
    photos = _painted(photos, branch, each(0.1, 0.5, 1, 1, 3))  # in front of it
    photos *= each(0.45, 1, 1, 1, 1) * each(0.85, 1.1, 1, 1, 3)  # the light, and its tint
    photos += 0.05 * rng.standard_normal(photos.shape, np.float32)
    return (photos.clip(0, 1) * 255).round().astype(np.uint8)


def _painted(photos: np.ndarray, depth: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Paint a shape whose depth is in pixels, with a soft edge one pixel wide."""
    return photos + (depth + 0.5).clip(0, 1)[..., None] * (colour - photos)


def _layers(name: str, x: np.ndarray, y: np.ndarray) -> Layers:
    disc = 1 - np.hypot(x, y)
    if name == "no entry":
        return [(disc, _RED), (_box(x, y, 0.7, 0.17), _WHITE)]
    if name in ("give way", "danger"):
        triangle = _triangle(x, y if name == "danger" else -y, 0.62)
        mark = [(_box(x, y + 0.05, 0.08, 0.28), _BLACK)] if name == "danger" else []
        return [(triangle, _RED), (triangle - 0.2, _WHITE), *mark]
    x, y = {"turn left": (y, x), "turn right": (y, -x), "straight on": (x, y)}[name]
    arrow = np.maximum(_triangle(x, y + 0.25, 0.3), _box(x, y - 0.3, 0.15, 0.45))
    return [(disc, _BLUE), (arrow, _WHITE)]


def _box(
    x: np.ndarray, y: np.ndarray, half_width: float | np.ndarray, half_height: float | np.ndarray
) -> np.ndarray:
    return np.minimum(half_width - abs(x), half_height - abs(y))


def _triangle(x: np.ndarray, y: np.ndarray, inradius: float) -> np.ndarray:
    """Equal sides, and a corner at the top."""
    return inradius - np.maximum(y, 0.866 * abs(x) - 0.5 * y)
