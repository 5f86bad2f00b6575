"""Cases written as one expression each, which is also the case's name."""

import importlib

import numpy as np

from oracle.table import ms, sample, with_gradients

# Inputs, by the names that the expressions use. Float ones are differentiated by.
ARRAYS = {
    "x": sample(2, 3),
    "y": sample(2, 3, seed=1),
    "w": sample(3, 5),
    "v": sample(3),
    "u": sample(3, seed=1),
    "s": sample(),
    "col": sample(2, 1),
    "cube": sample(2, 3, 2),
    "sq": sample(3, 3),
    "image": sample(1, 1, 3, 4),
    "rows": sample(2, 2, 5),
    "images": sample(2, 2, 3, 4),
    "volume": sample(1, 2, 2, 3, 2),
    "pair": sample(2),
    "taps": sample(2, 2, 2),
    "filters": sample(2, 2, 2, 2),
    "grid": sample(2, 2, 2, 2, low=-1.6, high=1.6, seed=2),
    "labels": np.int64([2, 0]),
    "pos": sample(2, 3, low=0.2),
    "unit": sample(2, 3, low=0.1, high=0.9),
    "ties": np.float32([[1, 3, 3], [0, 0, -2]]),
    "odd": np.float32([np.nan, np.inf, -np.inf, -1.5, 0, 2.5]),
    "empty": np.zeros((0, 3), np.float32),
    "i": np.int32([[4, -7, 2], [0, 3, 3]]),
    "j": np.int32([2, 0, 2]),
    "k": np.int64([[1, 0, 1], [0, 1, 0]]),
    "points": np.int32([[1, 2], [0, 0]]),
    "mask": np.array([[True, False, True], [False, False, True]]),
}


def changed(x, key, value):
    """A copy of `x` after `x[key] = value`."""
    x = x * 1
    x[key] = value
    return x


NAMES = {
    "ms": ms,
    "np": np,
    "ops": ms.ops,
    "mint": ms.mint,
    "F": ms.mint.nn.functional,
    "mnp": importlib.import_module(f"{ms.__name__}.numpy"),
    "Tensor": ms.Tensor,
    "Parameter": ms.Parameter,
    "changed": changed,
}


def parse(expression):
    """The expression as a function of the inputs that it mentions, and those inputs' arrays."""
    names = [name for name in compile(expression, "case", "eval").co_names if name in ARRAYS]
    function = eval(f"lambda {', '.join(names)}: ({expression})", dict(NAMES))
    return function, [ARRAYS[name] for name in names]


def lines(text):
    """The expressions in a block of text: `;` separates those on one line."""
    return [each.strip() for line in text.splitlines() for each in line.split(";") if each.strip()]


def add(table, text, gradients=False, raises=False):
    def case(expression):
        function, arrays = parse(expression)
        if gradients:
            return with_gradients(function, *arrays)
        return function(*map(ms.Tensor, arrays))

    for expression in lines(text):
        table.add(expression, lambda expression=expression: case(expression), raises=raises)
