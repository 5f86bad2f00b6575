"""Small names from the top of MindSpore, most of them hints that only its own compiler needs."""

from typing import Any, TypeVar

from mslab.compat.tables import API_VERSION
from mslab.tensor import Tensor

__all__ = [
    "COMPATIBLE",
    "LAX",
    "STRICT",
    "JitConfig",
    "from_numpy",
    "is_tensor",
    "jit_class",
    "lazy_inline",
    "mutable",
    "no_inline",
    "run_check",
]

T = TypeVar("T")

STRICT, COMPATIBLE, LAX = range(3)  # for `jit_syntax_level`. Graph mode here takes any Python.
from_numpy = Tensor.from_numpy


class JitConfig:
    """Options for MindSpore's compiler, for `Cell.set_jit_config`. None changes a result."""

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
        **kwargs: Any,
    ) -> None:
        levels = {"jit_syntax_level": jit_syntax_level, "debug_level": debug_level}
        self.jit_config_dict = {"jit_level": jit_level, "exc_mode": exc_mode, **levels}
        self.jit_config_dict |= {"infer_boost": infer_boost, **kwargs}


class RowTensor:
    """Model zoos import this for sparse gradients, which never arise here."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise RuntimeError("Sparse tensors are left out of mslab. Use an ordinary Tensor.")


def is_tensor(obj: Any) -> bool:
    """Whether this is a Tensor."""
    return isinstance(obj, Tensor)


def mutable(input_data: T, dynamic_len: bool = False) -> T:
    """The value as it is. MindSpore needs telling which inputs of a graph may change."""
    return input_data


def jit_class(cls: T) -> T:
    """The class as it is. MindSpore needs telling which classes a graph may use."""
    return cls


def lazy_inline(fn: Any = None, attrs: Any = None, policy: Any = None) -> Any:
    """The function as it is. In MindSpore, cells that it makes share their compiled code."""
    return jit_class if fn is None else fn


def no_inline(fn: Any = None) -> Any:
    """The function as it is. MindSpore compiles it once, and not at each place that calls it."""
    return lazy_inline(fn)


def run_check() -> None:
    """Try one small computation, to see whether the installation works."""
    square = (Tensor([2.0, 3.0]) * Tensor([2.0, 3.0])).asnumpy().tolist()
    if square != [4.0, 9.0]:
        raise RuntimeError(f"[2, 3] squared came out as {square}. Install mslab again.")
    print(f"mslab works. It offers the API of MindSpore {API_VERSION}, on the CPU.")
