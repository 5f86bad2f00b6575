"""From a table of adapters to a module's functions."""

from collections.abc import Callable
from typing import Any

from mslab import ops
from mslab.ops.define import description
from mslab.tensor import Tensor


def publish(module: dict[str, Any], adapters: dict[str, Any], borrowed: str = "") -> None:
    """Give a module each adapter under its key, and the `borrowed` functions of `ops` unchanged."""
    for name, adapter in adapters.items():
        if adapter.__name__ in ("<lambda>", "adapter"):
            adapter.__name__ = adapter.__qualname__ = name
            adapter.__module__ = module["__name__"]
            original = vars(ops).get(name)
            about = f" That of `ops` says:\n\n{description(original)}" if original else ""
            adapter.__doc__ = f"`{name}`, with PyTorch's arguments.{about}"
    module.update({name: getattr(ops, name) for name in borrowed.split()} | adapters)
    module["__all__"] = sorted([*adapters, *borrowed.split()])


def each(names: str, adapt: Callable[[Any], Any]) -> dict[str, Any]:
    """Rows for functions of `ops` that all need the same change."""
    return {name: adapt(getattr(ops, name)) for name in names.split()}


def cast(x: Tensor, dtype: Any) -> Tensor:
    return x if dtype is None else x.astype(dtype, copy=False)


def floats(x: Any) -> Any:
    """Where `ops` refuses ints, `mint` takes them for float32."""
    return x.float() if isinstance(x, Tensor) and x._data.dtype.kind in "biu" else x
