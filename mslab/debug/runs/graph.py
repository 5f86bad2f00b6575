"""A recorded graph as a list of ops."""

from dataclasses import dataclass, field

INPUT, OUTPUT = "input", "output"
GRADIENTS = "gradients-backward pass"  # the scope of all its ops, as if it were a cell

Shape = tuple[int, ...]


@dataclass
class GraphOp:
    """`scope` names the cells around it, each as attribute-Class. `inputs` name earlier ops."""

    name: str
    op: str
    scope: tuple[str, ...] = ()
    inputs: list[str] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    dtype: str = ""
    parameters: dict[str, Shape] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    source: tuple[str, int, str] | None = None  # file, line and text
    training: bool = False  # of the backward pass or the optimizer


@dataclass
class Graph:
    """The ops in the order in which data flows. The first are `input`s and the last `output`s."""

    name: str
    ops: list[GraphOp]

    def forward(self) -> list[GraphOp]:
        """The ops that need nothing of the backward pass or the optimizer."""
        return [op for op in self.ops if not op.training]
