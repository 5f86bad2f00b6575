"""Gestures that made-up people draw in the air, so that there are always new people to test on."""

import numpy as np

GESTURE_NAMES = ("clockwise", "anticlockwise", "triangle", "square", "Z", "S", "eight", "hook")
_LONGEST, _REPEATS, _MOST = 64, 8, 1000

_TURN = np.linspace(0, 2 * np.pi, 13)
# The points that the hand passes, as x + iy: one product then turns and scales a whole gesture.
_POINTS = (
    np.exp(-1j * _TURN),
    np.exp(1j * _TURN),
    1.2 * np.exp(-1j * _TURN[::4]),
    1.2 * np.exp(-1j * _TURN[::3]),
    np.array([-1 + 1j, 1 + 1j, -1 - 1j, 1 - 1j]),
    np.array([1 + 1j, -1 + 1j, -1, 1, 1 - 1j, -1 - 1j]),
    np.sin(2 * _TURN) * 0.7 + 1.2j * np.sin(_TURN),
    np.array([1.5j, -0.5j, -0.3 - 1j, -0.9 - 1j, -1.2 - 0.5j, -1.2]),
)


def gestures(people: int, seed: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`moves`, `labels` and `persons` of 64 recordings by each of so many people.

    `moves` is float32 (recordings, 64, 2): how far the wand went to the right and upwards in each
    step. After a recording's end it is 0. The others are int32. Labels index GESTURE_NAMES.
    Each person has a grip, a size, a pace and a way of drawing each gesture, and keeps to them.
    The same `seed` gives the same people; without one they are new each time.

    >>> import mslab_datasets
    >>> moves, labels, persons = mslab_datasets.gestures(3, seed=0)
    >>> moves.shape, int(persons.max())
    ((192, 64, 2), 2)
    """
    if not isinstance(people, int | np.integer) or not 1 <= people <= _MOST:
        raise ValueError(f"people must be a whole number from 1 to {_MOST:,}, but got {people!r}.")
    rng = np.random.default_rng(seed)
    recordings = [each for _ in range(people) for each in _person(rng)]
    moves = np.zeros((len(recordings), _LONGEST, 2), np.float32)
    for row, steps in zip(moves, recordings, strict=True):
        row[: len(steps)] = np.column_stack([steps.real, steps.imag])
    groups = np.arange(len(recordings), dtype=np.int32) // _REPEATS
    persons, labels = np.divmod(groups, len(GESTURE_NAMES))
    order = rng.permutation(len(recordings))
    return moves[order], labels[order], persons[order]


def _person(rng: np.random.Generator) -> list[np.ndarray]:
    grip = rng.uniform(0.6, 1.6) * np.exp(1j * rng.uniform(-np.pi, np.pi))
    pace, recordings = rng.uniform(24, 42), []
    for points in _POINTS:
        own = points + _tremble(rng, 0.08, len(points))
        wait, duration = rng.uniform(1, 11), pace * rng.uniform(0.9, 1.1)
        for _ in range(_REPEATS):
            drawn = _steps(own, round(duration * rng.uniform(0.95, 1.05)), rng)
            steps = np.pad(drawn, (round(wait + rng.uniform(-1, 1)), int(rng.integers(1, 4))))
            steps = steps + _tremble(rng, 0.04, len(steps))
            recordings.append(4 * grip * np.exp(1j * rng.normal(0, 0.1)) * steps)
    return recordings


def _steps(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The hand misses each point a little, and its speed drifts."""
    points = points + _tremble(rng, 0.04, len(points))
    way = np.append(0, np.abs(np.diff(points)).cumsum())
    speed = np.interp(np.linspace(0, 3, count), range(4), rng.uniform(0.7, 1.3, 4))
    reached = np.append(0, speed.cumsum()) / speed.sum() * way[-1]
    return np.diff(np.interp(reached, way, points))


def _tremble(rng: np.random.Generator, spread: float, count: int) -> np.ndarray:
    return rng.normal(0, spread, count) + 1j * rng.normal(0, spread, count)
