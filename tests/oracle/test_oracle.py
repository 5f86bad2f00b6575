"""mslab gives what real MindSpore gave for every case in the table."""

import functools
import json

import numpy as np
import pytest

from oracle import table

CASES = [(family, name) for family in table.FAMILIES for name in table.load(family)]


@functools.cache
def recorded(family):
    """MindSpore's results and, where it has no CPU kernel, PyTorch's."""
    texts = [p.read_text(encoding="utf-8") for p in table.HERE.glob(f"recorded/{family}.*json")]
    return {name: result for text in texts for name, result in json.loads(text).items()}


def assert_agree(ours, theirs, tolerance, where):
    if isinstance(theirs, dict):
        assert isinstance(ours, dict), f"{where}: {ours} is not {theirs}"
        assert list(ours) == list(theirs), f"{where}: {ours} is not {theirs}"
        for key in theirs:
            assert_agree(ours[key], theirs[key], tolerance, f"{where}.{key}")
    elif isinstance(theirs, float) or (where.endswith(".values") and _has_floats(theirs)):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=where)
    elif isinstance(theirs, list):
        assert isinstance(ours, list), f"{where}: {ours} is not {theirs}"
        assert len(ours) == len(theirs), f"{where}: {ours} is not {theirs}"
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_agree(*pair, tolerance, f"{where}[{index}]")
    else:
        assert ours == theirs, where


def _has_floats(values):
    return isinstance(values, list) and any(isinstance(value, float) for value in values)


@pytest.mark.parametrize(("family", "name"), CASES, ids=[f"{f}/{n}" for f, n in CASES])
def test_same_result_as_mindspore(family, name):
    case, expected = table.load(family)[name], recorded(family)[name]
    assert case.raises == (isinstance(expected, dict) and "raises" in expected)
    assert_agree(table.result_of(case), expected, case.tolerance, "result")
