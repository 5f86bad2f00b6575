"""Cell: a piece of a network, with its parameters and its sub-cells."""

from typing import Any

from mslab.nn.calling import call


class Cell:
    def __init__(self) -> None:
        self.training = False
        self.requires_grad = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return call(self, args, kwargs)

    def _forward(self, *args: Any, **kwargs: Any) -> Any:
        """`construct`, between the forward hooks."""
        return self.construct(*args, **kwargs)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError
