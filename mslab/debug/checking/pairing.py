"""Which layer and which weight of the reference stand for which of ours."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mslab.debug.stepper.recording import Event, RecordedTensor
from mslab.graph.trial import Undo
from mslab.nn.cell import Cell
from mslab.parameter import Parameter
from mslab.tensor import Tensor

Agree = Callable[[list[RecordedTensor], list[RecordedTensor]], bool]


def paired_calls(ours: Event, theirs: Event, agree: Agree) -> list[tuple[Event, Event]]:
    """Pairs of calls, in the order in which ours returned, so each cell follows its sub-cells."""
    mine, others = _sub_calls(ours), _sub_calls(theirs)
    names = [[_own_name(each) for each in side] for side in (mine, others)]
    if sorted(names[0]) == sorted(names[1]):
        others = others.copy()
        pairs = [(each, _take(others, _own_name(each))) for each in mine]
    elif agree(ours.outputs, theirs.outputs) and len(mine) != len(others):
        pairs = [pair for pair in _by_values(mine, others, agree) if agree(*_outputs(pair))]
    else:
        pairs = list(_by_values(mine, others, agree))
    inner = [each for pair in pairs for each in paired_calls(*pair, agree)]
    # Cells that are built differently may take different ways to the same result.
    if agree(ours.outputs, theirs.outputs) and not _built_alike(ours, theirs, names):
        inner = inner if all(agree(*_outputs(pair)) for pair in inner) else []
    return [*inner, (ours, theirs)]


def _built_alike(ours: Event, theirs: Event, names: list[list[str]]) -> bool:
    return names[0] == names[1] and ours.name == theirs.name != "SequentialCell"


def _outputs(pair: tuple[Event, Event]) -> tuple[list[RecordedTensor], list[RecordedTensor]]:
    return pair[0].outputs, pair[1].outputs


def _sub_calls(event: Event) -> list[Event]:
    return [
        call
        for child in event.children
        for call in ([child] if child.kind == "cell" else _sub_calls(child))
    ]


def _own_name(call: Event) -> str:
    return call.path.rpartition(".")[2]


def _take(calls: list[Event], name: str) -> Event:
    return calls.pop([_own_name(each) for each in calls].index(name))


def _by_values(
    mine: list[Event], others: list[Event], agree: Agree
) -> Iterator[tuple[Event, Event]]:
    """Without common names: the next call with our output, or else with our input or our name."""
    for call in mine:
        given = [each for each in others if agree(call.tensors, each.tensors)]
        named = [each for each in others if _own_name(each) == _own_name(call)]
        same = [each for each in others if agree(call.outputs, each.outputs)]
        if _own_name(call).isdigit():
            named = []
        for match in (same or named or given)[:1]:
            others = others[others.index(match) + 1 :]
            yield call, match


def tensors_of(cell: Any) -> dict[str, Tensor]:
    """A cell's parameters, and the plain tensors among its attributes, by path."""
    if not isinstance(cell, Cell):
        return {}
    plain = {
        f"{path}.{name}".lstrip("."): value
        for path, each in cell.cells_and_names()
        for name, value in vars(each).items()
        if isinstance(value, Tensor) and not name.endswith("_init")
    }
    return dict(cell.parameters_and_names()) | plain


def paired_tensors(cell: Any, reference: Any) -> dict[str, tuple[Tensor, Tensor | None]]:
    """Each of our tensors with the reference's of the same path, or else of the same position."""
    ours, theirs = tensors_of(cell), tensors_of(reference)
    shapes = [[each.shape for each in side.values()] for side in (ours, theirs)]
    if shapes[0] == shapes[1] and ours.keys() != theirs.keys():
        return dict(zip(ours, zip(ours.values(), theirs.values(), strict=True), strict=True))
    same = {path: theirs[path] for path in ours.keys() & theirs.keys()}
    same = {path: each for path, each in same.items() if each.shape == ours[path].shape}
    spare = [each for path, each in theirs.items() if path not in same]
    for path, each in ours.items():
        fits = [other for other in spare if other.shape == each.shape]
        if path not in same and isinstance(each, Parameter) and fits:
            same[path] = fits[0]
            spare = [other for other in spare if other is not fits[0]]
    return {path: (each, same.get(path)) for path, each in ours.items()}


def is_learned(path: str, ours: Tensor, theirs: Tensor) -> bool:
    """Not so a scale that stays all ones in the reference: other values of ours are a finding."""
    moves = any(word in path.rpartition(".")[2] for word in ("mean", "var"))
    trained = isinstance(ours, Parameter) and ours.requires_grad
    return moves or trained or not ours.size or theirs._data.min() != theirs._data.max()


@contextmanager
def lent(pairs: list[tuple[Tensor, Tensor]]) -> Iterator[None]:
    """Give the second of each pair the values of the first, for the length of a block."""
    values = [ours._data.copy() for ours, _ in pairs]  # the two may share a tensor
    with Undo() as undo:
        for (_, theirs), new in zip(pairs, values, strict=True):
            undo.save(theirs._data)
            theirs._data[...] = new
        yield
