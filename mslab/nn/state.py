"""A cell's state as a dict: its parameters, and its buffers, which nothing trains."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from mslab.tensor import Tensor


class Stateful:
    """The part of Cell that hands its state out and takes it back."""

    cells_and_names: Callable[..., Iterator[tuple[str, Any]]]
    parameters_and_names: Callable[..., Iterator[tuple[str, Any]]]
    _mslab_buffers: Mapping[str, bool] = MappingProxyType({})  # whether `state_dict` has each

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor as an attribute that, if `persistent`, is part of `state_dict()`."""
        check_member(self, name, tensor, Tensor, self._mslab_buffers)
        vars(self).update(
            {name: tensor, "_mslab_buffers": {**self._mslab_buffers, name: persistent}}
        )

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer, as (path, tensor)."""
        seen = set()
        for path, buffer, _ in self.__all_buffers(prefix, recurse):
            if not (remove_duplicate and id(buffer) in seen):
                seen.add(id(buffer))
                yield path, buffer

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Every buffer."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def __all_buffers(self, prefix: str, recurse: bool) -> Iterator[tuple[str, Tensor, bool]]:
        for path, cell in self.cells_and_names(None, prefix) if recurse else [(prefix, self)]:
            for name, persistent in cell._mslab_buffers.items():
                if vars(cell).get(name) is not None:
                    yield f"{path}.{name}".lstrip("."), vars(cell)[name], persistent

    def state_dict(self, *, prefix: str = "") -> dict[str, Tensor]:
        """Every parameter and persistent buffer, by its path."""
        buffers = [(path, each) for path, each, kept in self.__all_buffers("", True) if kept]
        return OrderedDict(
            (prefix + path, each) for path, each in [*self.parameters_and_names(), *buffers]
        )

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True
    ) -> tuple[list[str], list[str]]:
        """Take the values of a `state_dict()`. Gives the missing and the unexpected paths."""
        own = self.state_dict()
        missing = [path for path in own if path not in state_dict]
        unexpected = [path for path in state_dict if path not in own]
        shared = [path for path in own if path in state_dict]
        faults = [
            f"{path} is {own[path].shape} here but {state_dict[path].shape} there."
            for path in shared
            if own[path].shape != state_dict[path].shape
        ]
        if strict:
            faults += [f"{path} is missing." for path in missing]
            faults += [f"{path} is not in the network." for path in unexpected]
        if faults:
            raise RuntimeError(f"Nothing was loaded into {type(self).__name__}. {' '.join(faults)}")
        for path in shared:
            own[path].assign_value(Tensor(state_dict[path], own[path].dtype))
        return missing, unexpected


def check_member(
    cell: Any, name: str, value: Any, kind: type, held: Mapping, no_dots: bool = True
) -> None:
    """Refuse a sub-cell, parameter or buffer whose name or type does not fit."""
    if not isinstance(name, str):
        raise TypeError(f"The name of a {kind.__name__} must be a str, but got {name!r}.")
    if not name or (no_dots and "." in name):
        raise KeyError(f"A {kind.__name__} needs a name without dots, but got {name!r}.")
    if name not in held and hasattr(cell, name):
        raise KeyError(f"{cell.cls_name} already uses the name {name!r}. Choose another.")
    if value is not None and not isinstance(value, kind):
        raise TypeError(
            f"{cell.cls_name}.{name} must be a {kind.__name__}, but got {type(value).__name__}."
        )
