import numpy as np
import pytest

from mslab_widgets.playground import ring


@pytest.mark.parametrize("ranks", range(2, 7))
def test_every_rank_has_the_sums_after_the_last_round_and_not_before(ranks):
    held, last = np.random.default_rng(ranks).random((ranks, ranks)), 2 * ranks - 2
    assert np.allclose(ring.after(held, last), held.sum(0))
    assert not np.allclose(ring.after(held, last - 1), held.sum(0))
    ticks = [ring.draw(ranks, rounds)[0].count("✓") for rounds in (0, ranks - 1, last)]
    assert ticks == [0, ranks, ranks**2]
