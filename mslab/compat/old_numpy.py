"""MindSpore 2.10 comes with NumPy 1.26, so its programs may use names that NumPy 2 dropped.

They are put back for as long as `mindspore` means mslab. The other habit of such programs,
`int(array)` for an array with one element, is why `pyproject.toml` stays below NumPy 2.4.
"""

from typing import Any

import numpy as np


def _asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


NAMES = {
    **dict.fromkeys(["Inf", "Infinity", "infty", "PINF"], np.inf),
    **dict.fromkeys(["NaN", "NAN"], np.nan),
    **dict.fromkeys(["complex_", "cfloat"], np.complex128),
    "NINF": -np.inf,
    "PZERO": 0.0,
    "NZERO": -0.0,
    "float_": np.float64,
    "longfloat": np.longdouble,
    "singlecomplex": np.complex64,
    "string_": np.bytes_,
    "unicode_": np.str_,
    "alltrue": np.all,
    "sometrue": np.any,
    "product": np.prod,
    "cumproduct": np.cumprod,
    "round_": np.round,
    "mat": np.asmatrix,
    "asfarray": _asfarray,
    "msort": lambda a: np.sort(a, axis=0),
    "RankWarning": np.exceptions.RankWarning,
    "AxisError": np.exceptions.AxisError,
    "ComplexWarning": np.exceptions.ComplexWarning,
    "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
}


def install() -> None:
    vars(np).update(NAMES)


def uninstall() -> None:
    for name in NAMES:
        vars(np).pop(name, None)
