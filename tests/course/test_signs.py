import numpy as np
import pytest

from mslab_datasets import SIGN_NAMES, signs


def test_signs_are_balanced_and_new_unless_seeded():
    photos, labels = signs(60, seed=1)
    assert (photos.shape, photos.dtype, labels.dtype) == ((60, 24, 24, 3), np.uint8, np.int32)
    assert list(np.bincount(labels)) == [10] * len(SIGN_NAMES)
    assert np.array_equal(photos, signs(60, seed=1)[0])
    assert not np.array_equal(signs(1)[0], signs(1)[0])


@pytest.mark.parametrize("count", [0, -1, 2.5, "9", 10**9])
def test_a_count_that_makes_no_sense_is_refused(count):
    with pytest.raises(ValueError, match="whole number from 1"):
        signs(count)
