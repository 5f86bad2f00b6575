"""Programs that were written for the NumPy 1.26 that MindSpore comes with."""

import math
import os

import numpy as np
import pytest

from mslab import Tensor
from mslab.compat import alias


@pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) >= "2.4.0" and "CI" not in os.environ,
    reason="needs a NumPy below 2.4, as pyproject.toml asks for up to Python 3.14",
)
@pytest.mark.filterwarnings("ignore:Conversion of an array")  # as NumPy 1.26 warns too
def test_an_array_of_one_element_serves_as_a_number():
    array, losses = Tensor([4]).asnumpy(), np.zeros(2)
    losses[1] = array
    assert (int(array), float(array), math.sqrt(array), losses[1]) == (4, 4.0, 2.0, 4.0)
    assert "%d, %.1f" % (array, array) == "4, 4.0"  # noqa: UP031


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_dropped_names_are_back_only_under_the_alias(mindspore):
    assert (np.Inf, np.product([2, 3]), np.float_) == (math.inf, 6, np.float64)
    assert np.asfarray([1], int).dtype == np.float64
    assert (np.mat([[1, 2]]) * np.mat([[3], [4]])).item() == 11
    alias.uninstall()
    assert not hasattr(np, "Inf")
