"""Cells that hold other cells. Those in a plain list or dict would never be trained."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from mslab.nn.cell import Cell


class _Container(Cell):
    def _mslab_prefix(self) -> str:
        """What the names of the parameters held so far have in front of their paths."""
        for path, parameter in self.parameters_and_names():
            if parameter.name.endswith(path):
                return parameter.name.removesuffix(path)
        return ""

    def _mslab_put(self, name: str, cell: Cell, prefix: str) -> None:
        self.insert_child_to_cell(name, self._mslab_checked(cell))
        if self._auto_prefix:
            cell.update_parameters_name(f"{prefix}{name}.")

    def _mslab_checked(self, cell: Any) -> Cell:
        if isinstance(cell, Cell):
            return cell
        who, kind = self.cls_name, getattr(cell, "__name__", "")
        if isinstance(cell, type):
            raise TypeError(f"{who} holds cells, but got the class {kind}. Make one: {kind}().")
        raise TypeError(
            f"{who} holds cells, but got {type(cell).__name__}. Wrap a function or an op in a Cell "
            "of your own."
        )

    def __len__(self) -> int:
        return len(self._cells)

    def __bool__(self) -> bool:
        return bool(self._cells)

    def construct(self, *inputs: Any) -> Any:
        raise NotImplementedError(
            f"A {self.cls_name} only holds cells. Call them one by one, or use a SequentialCell."
        )


class _Sequence(_Container):
    """Cells in order. Those without a name of their own are named by their position."""

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._cells[self._mslab_name_at(index)]
        part = SequentialCell() if isinstance(self, SequentialCell) else CellList()
        part._cells.update(list(self._cells.items())[index])
        return part.add_flags(training=self.training)

    def __setitem__(self, index: int, cell: Cell) -> None:
        self._mslab_put(self._mslab_name_at(index), cell, self._mslab_prefix())

    def __delitem__(self, index: int | slice) -> None:
        gone = (
            list(self._cells)[index] if isinstance(index, slice) else [self._mslab_name_at(index)]
        )
        self._mslab_refill([item for item in self._cells.items() if item[0] not in gone])

    def append(self, cell: Cell) -> None:
        """Add a cell at the end."""
        name = str(len(self))
        if name in self._cells:  # a slice keeps its old positions as names
            self._mslab_refill([*self._cells.items(), (name, self._mslab_checked(cell))])
        else:
            self._mslab_put(name, cell, self._mslab_prefix())

    def _mslab_name_at(self, index: int) -> str:
        if not isinstance(index, int):
            raise TypeError(f"{self.cls_name} is indexed by an int, but got {index!r}.")
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self.cls_name} holds {len(self)} cells, so none is at {index}.")
        return list(self._cells)[index]

    def _mslab_refill(self, items: list[tuple[str, Cell]]) -> None:
        prefix = self._mslab_prefix()
        self._cells.clear()
        for position, (name, cell) in enumerate(items):
            self._mslab_put(str(position) if name.isdigit() else name, cell, prefix)


class SequentialCell(_Sequence):
    """Cells that run one after another. Give them one by one, as a list, or as an OrderedDict.

    `SequentialCell(f, g)(x)` is `g(f(x))`, so each must take the shape that the last one gives.

    >>> net = nn.SequentialCell(nn.Dense(4, 16), nn.ReLU(), nn.Dense(16, 3))
    >>> net(ops.ones((8, 4))).shape
    (8, 3)
    """

    def __init__(self, *args: Any) -> None:
        super().__init__()
        cells = args[0] if len(args) == 1 and isinstance(args[0], list | OrderedDict) else args
        if len(args) == 1 and type(args[0]) is tuple:
            raise TypeError("SequentialCell takes no tuple. Use a list.")
        if len(args) == 1 and type(args[0]) is dict:
            raise TypeError("SequentialCell takes no dict. Use a collections.OrderedDict.")
        for name, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            self._mslab_put(str(name), cell, "")

    @property
    def cell_list(self) -> list[Cell]:
        return list(self)

    def construct(self, input_data: Any) -> Any:
        for cell in self._cells.values():
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    """A list of cells whose parameters count as the network's.

    It cannot be called: your `construct` runs its cells.

    >>> layers = nn.CellList([nn.Dense(4, 4, has_bias=False) for _ in range(2)])
    >>> [p.name for p in layers.trainable_params()]
    ['0.weight', '1.weight']
    """

    def __init__(self, cells: list[Cell] | None = None, *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.extend([] if cells is None else cells)

    def extend(self, cells: list[Cell]) -> Self:
        """Add a list of cells at the end."""
        if not isinstance(cells, list):
            raise TypeError(f"CellList takes a list of cells, but got {type(cells).__name__}.")
        for cell in cells:
            self.append(cell)
        return self

    __iadd__ = extend

    def insert(self, index: int, cell: Cell) -> None:
        """Add a cell before position `index`."""
        if index != len(self):
            self._mslab_name_at(index)
        items = list(self._cells.items())
        items.insert(index, ("0", self._mslab_checked(cell)))
        self._mslab_refill(items)


class CellDict(_Container, MutableMapping[str, Cell]):
    """A dict of cells whose parameters count as the network's."""

    __eq__, __hash__ = Cell.__eq__, Cell.__hash__  # a cell equals only itself, unlike a mapping

    def __init__(self, cells: Mapping | Iterable = (), *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.update(cells)

    def __getitem__(self, key: str) -> Cell:
        return self._cells[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        if isinstance(cell, _Container):
            raise TypeError(f"A CellDict cannot hold a {cell.cls_name}. Wrap it in a Cell.")
        self._mslab_put(key, cell, self._mslab_prefix())

    def __delitem__(self, key: str) -> None:
        del self._cells[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)
