"""Cell: a piece of a network, with its parameters and its sub-cells."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from mslab import context
from mslab._base.source import learners_calls, learners_line
from mslab.dtype import Type, float16, float32
from mslab.listeners import active
from mslab.nn.calling import call
from mslab.nn.hooks import Hookable
from mslab.nn.state import Stateful, check_member
from mslab.parameter import UNNAMED, Parameter, ParameterTuple, check_names
from mslab.tensor import Tensor

# What someone who comes from PyTorch or Keras tries first.
_PYTORCH_NAMES = {
    "forward": "Call the cell itself, net(x), which runs its construct method.",
    "train": "Use set_train(True) to switch modes, or Model(...).train to train.",
    "eval": "Use set_train(False).",
    "parameters": "Use trainable_params() or get_parameters().",
    "named_parameters": "Use parameters_and_names().",
    "children": "Use cells().",
    "named_children": "Use name_cells().",
    "modules": "Use cells_and_names().",
    "named_modules": "Use cells_and_names().",
    "add_module": "Use insert_child_to_cell(name, cell).",
    "zero_grad": "Gradients are returned by grad and value_and_grad, so none need clearing.",
}


class Cell(Hookable, Stateful):
    """The base of every layer and network.

    Make the layers in `__init__`, after `super().__init__()`, and use them in `construct`.

    Args:
        auto_prefix: name each sub-cell's parameters after its attribute, as in `fc1.weight`.
        flags: attributes to set, as `add_flags` does.

    >>> class Residual(nn.Cell):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.fc = nn.Dense(3, 3)
    ...
    ...     def construct(self, x):
    ...         return x + self.fc(x)
    >>> net = Residual()
    >>> net(ops.ones((8, 3))).shape, [p.name for p in net.trainable_params()]
    ((8, 3), ['fc.weight', 'fc.bias'])
    """

    # A subclass may use any name that MindSpore leaves free, so ours begin with `__` or `_mslab_`.
    # These change no result. As slots they are not among the `vars` that Graph mode watches.
    __slots__ = (
        "_mslab_called", "_mslab_compiled", "_mslab_kept_forward", "_mslab_made_by", "_mslab_worked"
    )  # fmt: skip

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        self._params: dict[str, Any] = OrderedDict()
        self._cells: dict[str, Any] = OrderedDict()
        self._mslab_hooks = []
        self._auto_prefix, self._mslab_float_type, self._mslab_called = auto_prefix, None, False
        self._mslab_made_at, self._mslab_made_by = learners_line(), learners_calls()
        self._mslab_compiled = self._mslab_kept_forward = None
        self._mslab_worked = False  # a call has returned, so an error will not blame its sizes
        self.training, self.requires_grad, self.phase = False, False, "train"
        self.add_flags(**flags or {})

    # Running

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._mslab_called:
            self.check_names_and_refresh_name()
            self._mslab_called = True
        output = call(self, args, kwargs)
        if not self._mslab_worked:
            self._mslab_worked = True
        return output

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output from the inputs. Every cell defines its own."""
        found = [name for name in ("forward", "call") if hasattr(type(self), name)]
        raise AttributeError(
            f"{self.cls_name} has no construct method, which is what calling a cell runs. "
            + (f"Rename {found[0]} to construct." if found else "Add: def construct(self, x).")
        )

    def set_train(self, mode: bool = True) -> Self:
        """Switch this cell and all below it to training, or (False) to evaluation.

        >>> net = nn.SequentialCell(nn.Dropout(p=0.5)).set_train()
        >>> net[0].training
        True
        """
        self.phase = "train" if mode else "predict"
        self.add_flags_recursive(training=mode)
        for listener in active.get():
            listener.switched(self)
        return self

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Keep each forward pass, so that a gradient taken right after need not repeat it."""
        self.requires_grad = requires_grad
        return self

    def to_float(self, dst_type: Type) -> Self:
        """Compute in float16 or float32, here and below. The parameters keep their own dtype."""
        if dst_type not in (float16, float32):
            raise ValueError(f"to_float takes float16 or float32, but got {dst_type}.")
        return self.add_flags_recursive(_mslab_float_type=dst_type)

    def add_flags(self, **flags: Any) -> Self:
        """Set attributes on this cell."""
        vars(self).update(flags)
        return self

    def add_flags_recursive(self, **flags: Any) -> Self:
        """Set attributes on this cell and all below it."""
        for _, cell in self.cells_and_names():
            cell.add_flags(**flags)
        return self

    # Attributes: assigning a cell or a parameter is what makes it part of the network.

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(value, Cell):
            if self._auto_prefix:
                value.update_parameters_name(f"{name}.")
            own.pop(name, None)
            self.insert_child_to_cell(name, value)
        elif isinstance(value, Parameter):
            own.pop(name, None)
            self.insert_param_to_cell(name, value)
        elif isinstance(value, ParameterTuple):
            for each in value:
                if each.name.startswith(UNNAMED):
                    each.name = f"Parameter${1 + sum('$' in key for key in self._params)}"
                self._params[each.name] = each
            own[name] = value
        elif own.get("_params", {}).get(name) is not None and isinstance(value, Tensor):
            self._params[name].set_data(value)
        elif own.get("_params", {}).get(name) is not None and _fills_a_parameter(value):
            self._params[name].fill_(value)
        elif name in own.get("_params", ()):
            self.insert_param_to_cell(name, value)
        elif name in own.get("_cells", ()):
            self.insert_child_to_cell(name, value)
        else:
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        if "_cells" not in own:
            raise AttributeError(
                f"{type(self).__name__} was not set up as a Cell. Make super().__init__() the "
                "first line of its __init__."
            )
        if name in own["_params"]:
            return own["_params"][name]
        if name in own["_cells"]:
            return own["_cells"][name]
        message = f"{type(self).__name__!r} object has no attribute {name!r}"
        raise AttributeError(
            f"{message}. {_PYTORCH_NAMES[name]}" if name in _PYTORCH_NAMES else message
        )

    def __delattr__(self, name: str) -> None:
        for held in (self._params, self._cells):
            if name in held:
                del held[name]
                return
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        held = [*vars(self).get("_params", ()), *vars(self).get("_cells", ())]
        return [*super().__dir__(), *filter(str.isidentifier, held)]

    def __getstate__(self) -> tuple:
        """A copy leaves behind what was only kept for speed."""
        fresh = {"_mslab_called": False, "_mslab_compiled": None, "_mslab_kept_forward": None}
        return dict(vars(self)), fresh | {
            "_mslab_made_by": self._mslab_made_by,
            "_mslab_worked": False,
        }

    def insert_child_to_cell(self, child_name: str, child_cell: Cell | None) -> None:
        """Add or replace a sub-cell, and leave its parameters' names as they are."""
        check_member(self, child_name, child_cell, Cell, self._cells)
        self._cells[child_name] = child_cell

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        """Add or replace a parameter."""
        check_member(self, param_name, param, Parameter, self._params, check_name_contain_dot)
        if param is not None and param.name.startswith(UNNAMED):
            param.name = param_name
        self._params[param_name] = param

    # Sub-cells

    def name_cells(self) -> dict[str, Cell]:
        """The cells directly below this one, by name."""
        first_names = {id(cell): name for name, cell in reversed(self._cells.items())}
        return OrderedDict(
            (name, cell)
            for name, cell in self._cells.items()
            if cell is not None and first_names[id(cell)] == name
        )

    def cells(self) -> Iterable[Cell]:
        """The cells directly below this one."""
        return self.name_cells().values()

    def cells_and_names(
        self, cells: set[Cell] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, Cell]]:
        """This cell and every cell below it, once each, as (path, cell). `cells` are left out."""
        seen = set() if cells is None else cells
        if self not in seen:
            seen.add(self)
            yield name_prefix, self
            for name, cell in self._cells.items():
                if cell is not None:
                    yield from cell.cells_and_names(seen, _path(name_prefix, name))

    def get_sub_cell(self, target: str) -> Cell:
        """The cell at a path such as `features.0`."""
        cell = self
        for name in filter(None, target.split(".")):
            cell = getattr(cell, name)
            if not isinstance(cell, Cell):
                raise AttributeError(f"{name} in {target!r} is not a Cell.")
        return cell

    def apply(self, fn: Callable[[Cell], Any]) -> Self:
        """Call `fn` on every cell below this one, and then on this one."""
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    # Parameters

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, as (path, parameter). `expand=False` leaves out the sub-cells."""
        seen = set()
        cells = self.cells_and_names(None, name_prefix) if expand else [(name_prefix, self)]
        for path, cell in cells:
            for name, parameter in cell._params.items():
                if parameter is not None and id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield _path(path, name), parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        """Every parameter, trainable or not."""
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        """The parameters to hand to an optimizer.

        >>> [(p.name, p.shape) for p in nn.Dense(3, 2).trainable_params()]
        [('weight', (2, 3)), ('bias', (2,))]
        """
        return [each for each in self.get_parameters(recurse) if each.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        """The frozen parameters, and those such as BatchNorm's statistics."""
        return [each for each in self.get_parameters(recurse) if not each.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> dict[str, Parameter]:
        """Every parameter, by its name."""
        return OrderedDict((each.name, each) for each in self.get_parameters(recurse))

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Name each parameter `prefix` plus its path from this cell."""
        for path, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + path

    def check_names(self) -> None:
        """Raise a ValueError if two parameters share a name."""
        check_names(self.get_parameters())

    def check_names_and_refresh_name(self) -> None:
        """If two parameters share a name, name them all by their paths."""
        if len(self.parameters_dict()) < len(list(self.get_parameters())):
            self.update_parameters_name()

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Parameter, Parameter]:
        """Each parameter mapped to itself: here their values exist from the start."""
        return {each: each for each in self.get_parameters()}

    # Printing

    @property
    def cls_name(self) -> str:
        return type(self).__name__

    def extend_repr(self) -> str:
        """Override this to show a cell's settings when it is printed."""
        return ""

    def __repr__(self) -> str:
        lines = self.extend_repr().splitlines()
        if len(lines) <= 1 and not self._cells:
            return f"{self.cls_name}({''.join(lines)})"
        for name, cell in self._cells.items():
            lines += f"({name}): {cell!r}".splitlines()
        return "\n  ".join([f"{self.cls_name}(", *lines]) + "\n)"

    def __bool__(self) -> bool:
        return True


def _path(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def _fills_a_parameter(value: Any) -> bool:
    """MindSpore takes `self.count = 0` for a Parameter only in Graph mode."""
    return isinstance(value, int | float) and context.settings["mode"] == context.GRAPH_MODE
