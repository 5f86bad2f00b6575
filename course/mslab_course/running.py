"""Running the code of a predict-then-run question."""

import ast
import builtins
import contextlib
import io
from typing import Any

import numpy as np
from IPython import get_ipython

from mslab_course.statements import needed


def takes_names(code: str) -> bool:
    """Whether `code` needs anything from the notebook."""
    return bool(needed(code) - vars(builtins).keys())


def present_names() -> dict[str, Any]:
    """The notebook's names as they are now, and not as they were when a sealed cell ran."""
    return getattr(get_ipython(), "user_ns", {})


def outcome(code: str, names: dict[str, Any]) -> tuple[Any, str]:
    """What `code` gives, as a plain value and as the learner would see it.

    That is the value of its last line, or else what it prints, or the name of its error.
    """
    tree, names, printed, value = ast.parse(code), dict(names), io.StringIO(), None
    last = tree.body[-1]
    try:
        with contextlib.redirect_stdout(printed):
            if isinstance(last, ast.Expr):
                tree.body.pop()
            exec(compile(tree, "<prediction>", "exec"), names)
            if isinstance(last, ast.Expr):
                value = eval(compile(ast.Expression(last.value), "<prediction>", "eval"), names)
    except Exception as error:
        name = next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")
        return name, f"{printed.getvalue()}{name}: {error}"
    if value is None:
        return printed.getvalue().strip(), printed.getvalue().rstrip()
    plain = value.asnumpy() if hasattr(value, "asnumpy") else value
    if isinstance(plain, np.ndarray | np.generic) and plain.ndim == 0:
        plain = plain.item()
    return plain, f"{printed.getvalue()}{value}"
