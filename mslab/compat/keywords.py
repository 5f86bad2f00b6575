"""MindSpore often has one function under several names, each with its own words for the inputs.

mslab defines it once. This table gives each name its own keywords.
"""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

# For each owner: how the first parameters are called there, and the functions that call them so.
# The words of mslab's own definition, which are often those of MindSpore 1.x, still work.
KEYWORDS = {
    "ops": {
        "x": "arcsin deg2rad gather_d identity inv invert rad2deg sqrt",
        "x y": "floor_div floor_mod tensor_div tensor_mod truncate_div",
        "input": "numel ravel tensor_slice",
        "input dims": "transpose",
        "input dim0 dim1": "swapdims",
        "dividend divisor": "true_divide",
        "tensors": "row_stack",
    },
    "numpy": {
        "a": "diagonal diff logical_not moveaxis negative squeeze take trace",
        "a b": "inner isclose",
        "x": "array_split std var",
        "x axis1 axis2": "swapaxes",
        "m": "fliplr flipud",
        "tup": "column_stack dstack hstack vstack",
        "array": "broadcast_to",
        "input": "arccos",
        "prototype": "empty_like",
    },
    "Tensor": {"self value": "assign_value multiply", "self dim0 dim1": "swapdims"},
}


def install() -> None:
    for path, rows in KEYWORDS.items():
        owner = pkgutil.resolve_name(f"mslab:{path}")
        for words, names in rows.items():
            for name in names.split():
                setattr(owner, name, _reworded(getattr(owner, name), words.split()))


def _reworded(function: Callable[..., Any], words: list[str]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    own_word = dict(zip(words, signature.parameters, strict=False))
    parameters[: len(words)] = [p.replace(name=w) for w, p in zip(words, parameters, strict=False)]

    @functools.wraps(function)
    def reworded(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            kwargs = {own_word.get(word, word): value for word, value in kwargs.items()}
        return function(*args, **kwargs)

    vars(reworded)["__signature__"] = signature.replace(parameters=parameters)
    return reworded
