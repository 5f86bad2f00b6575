"""One table of cases that runs on both frameworks.

A case is a function without arguments that uses `ms` and returns tensors, arrays, numbers or
text, nested as it likes. If it raises, the type of the exception is its result.
"""

import importlib
import os
import pkgutil
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ms = importlib.import_module(os.environ.get("ORACLE_FRAMEWORK", "mslab"))

HERE = Path(__file__).parent
FAMILIES = [module.name for module in pkgutil.iter_modules([str(HERE / "cases")])]


@dataclass
class Case:
    function: object
    tolerance: float
    raises: bool


class Table(dict):
    """The cases of one family. Each file in `cases/` has one, named `table`."""

    def add(self, name, function, tolerance=2e-5, raises=False):
        assert name not in self, f"two cases are called {name}"
        self[name] = Case(function, tolerance, raises)

    def case(self, function=None, **options):
        if function is None:
            return lambda function: self.case(function, **options)
        self.add(function.__name__, function, **options)
        return function


def load(family):
    return importlib.import_module(f"oracle.cases.{family}").table


def sample(*shape, low=-2.0, high=2.0, dtype=np.float32, seed=0):
    """Numbers that look random, and are the same under every NumPy."""
    state = np.random.RandomState(zlib.crc32(repr((shape, seed)).encode()))
    return np.asarray(state.uniform(low, high, shape)).astype(dtype)


def with_gradients(function, *arrays, weights=None):
    """The output, and the gradients of an unevenly weighted sum of it by each float input."""
    inputs = [ms.Tensor(array) for array in arrays]
    positions = tuple(i for i, array in enumerate(arrays) if array.dtype.kind == "f")

    def weighted_sum(*inputs):
        output = function(*inputs)
        outputs = output if isinstance(output, tuple | list) else [output]
        floats = [x for x in outputs if "float" in str(x.dtype).lower()]
        terms = [(x * ms.Tensor(sample(*x.shape, seed=99), x.dtype)).sum() for x in floats]
        return sum(terms[1:], terms[0]), output

    (_, output), grads = ms.value_and_grad(weighted_sum, positions or None, weights, True)(*inputs)
    return output, grads


def plain(value):
    """A result as JSON data."""
    if isinstance(value, ms.Tensor):
        kind = str(value.dtype).removeprefix("torch.")
        return {"tensor": kind[0].upper() + kind[1:], **_numbers(value.asnumpy())}
    if isinstance(value, np.ndarray | np.generic):
        return {"array": value.dtype.name, **_numbers(np.asarray(value))}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value if isinstance(value, bool | int | float | str | None) else str(value)


def _numbers(array):
    values = array.ravel()
    if array.dtype.kind == "c":
        values = np.stack([values.real, values.imag], 1).ravel()
    if values.dtype.kind == "f":
        return {"shape": list(array.shape), "values": [float(f"{x:.7g}") for x in values]}
    return {"shape": list(array.shape), "values": values.tolist()}


def result_of(case):
    """Only a case marked `raises` may end in an exception, so a typo cannot pass as agreement."""
    ms.set_seed(1)
    try:
        return plain(case.function())
    except Exception as error:
        if not case.raises:
            raise
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        return {"raises": builtin.__name__}
