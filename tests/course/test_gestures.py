import numpy as np
import pytest

from mslab_datasets import GESTURE_NAMES, gestures


def test_each_person_makes_each_gesture_and_people_are_new_unless_seeded():
    moves, labels, persons = gestures(5, seed=1)
    assert (moves.shape, moves.dtype, labels.dtype) == ((320, 64, 2), np.float32, np.int32)
    assert list(np.bincount(persons * len(GESTURE_NAMES) + labels)) == [8] * 40
    assert np.array_equal(moves, gestures(5, seed=1)[0])
    assert not np.array_equal(gestures(1)[0], gestures(1)[0])


def test_only_the_padding_is_zero():
    real = gestures(20, seed=2)[0].any(axis=2).astype(int)
    assert real[:, :20].all() and not real[:, -1].any() and (np.diff(real) <= 0).all()


@pytest.mark.parametrize(("name", "sign"), [("clockwise", -1), ("anticlockwise", 1)])
def test_a_circle_goes_round_the_way_that_its_name_says(name, sign):
    moves, labels, _ = gestures(5, seed=3)
    dx, dy = moves[labels == GESTURE_NAMES.index(name)].T
    area = (dx.cumsum(axis=0) * dy - dy.cumsum(axis=0) * dx).sum(axis=0)  # the shoelace formula
    assert (np.sign(area) == sign).all()


@pytest.mark.parametrize("people", [0, 2.5, "9", 10**9])
def test_a_number_of_people_that_makes_no_sense_is_refused(people):
    with pytest.raises(ValueError, match="whole number from 1"):
        gestures(people)
