"""A graph's ops, gathered into the cells that called them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from mslab.debug.runs.graph import INPUT, OUTPUT, GraphOp

ROOM = 48  # boxes in the opening picture
_MOST_KINDS = 3


@dataclass(eq=False)
class Box:
    """One op, or one call of a cell. `kind` is the op or the cell's class."""

    name: str
    kind: str
    ops: list[GraphOp]
    children: list[Box] = field(default_factory=list)
    path: str = ""  # the attributes that lead to it, as in block1.conv
    key: int = 0

    def walk(self) -> Iterator[Box]:
        yield self
        for child in self.children:
            yield from child.walk()

    def visible(self, opened: set[int]) -> Iterator[Box]:
        for child in self.children:
            yield child
            if child.key in opened:
                yield from child.visible(opened)


def gather(name: str, ops: list[GraphOp]) -> Box:
    """The tree of boxes. Wrappers that hold everything, such as WithLossCell, are left out."""
    scopes = [op.scope for op in ops if op.op not in (INPUT, OUTPUT)]
    depth = 0
    while scopes and all(each[depth:] and each[depth] == scopes[0][depth] for each in scopes):
        depth += 1
    root = Box("", name, ops, _children(ops, depth, ""))
    for key, box in enumerate(root.walk()):
        box.key = key
    return root


def _children(ops: list[GraphOp], depth: int, path: str) -> list[Box]:
    boxes = []
    for group in _calls(ops, depth):
        first = group[0]
        if len(first.scope) <= depth:
            boxes.append(Box(first.name if first.op == INPUT else "", first.op, group, path=path))
            continue
        name, _, kind = first.scope[depth].rpartition("-")
        inner = ".".join(filter(None, (path, name)))
        alone = len(group) == 1 and len(first.scope) == depth + 1
        boxes.append(
            Box(name, kind, group, [] if alone else _children(group, depth + 1, inner), inner)
        )
    return boxes


def _calls(ops: list[GraphOp], depth: int) -> list[list[GraphOp]]:
    """The ops by cell, with a group for each call of it.

    One ReLU often serves a whole network. As one box it would tie the picture into loops, so an op
    joins its cell's group only if data would not have to leave that group and come back.
    """
    groups: list[list[GraphOp]] = []
    group_of: dict[str, int] = {}
    latest: dict[str, int] = {}
    feeds: dict[int, set[int]] = defaultdict(set)
    for op in ops:
        sources = {group_of[name] for name in op.inputs if name in group_of}
        cell = op.scope[depth] if len(op.scope) > depth else None
        chosen = latest.get(cell) if cell else None
        if chosen is None or _reaches(feeds, chosen, sources - {chosen}):
            chosen = len(groups)
            groups.append([])
        if cell:
            latest[cell] = chosen
        groups[chosen].append(op)
        group_of[op.name] = chosen
        for source in sources - {chosen}:
            feeds[source].add(chosen)
    return [call for group in groups for call in _side_by_side(group)]


def _reaches(feeds: dict[int, set[int]], start: int, goals: set[int]) -> bool:
    seen, edge = {start}, {start}
    while edge and goals:
        edge = set().union(*(feeds[each] for each in edge)) - seen
        if edge & goals:
            return True
        seen |= edge
    return False


def _side_by_side(group: list[GraphOp]) -> list[list[GraphOp]]:
    """Unconnected copies of the same ops are calls of one cell on separate branches."""
    if len(group) == 1 or group[0].training:
        return [group]
    part_of: dict[str, list[GraphOp]] = {}
    for op in group:
        joined = {id(part_of[name]): part_of[name] for name in op.inputs if name in part_of}
        part, *others = sorted(joined.values(), key=len, reverse=True) or [[]]
        for each in (op, *(each for other in others for each in other)):
            part.append(each)
            part_of[each.name] = part
    parts = defaultdict(list)
    for op in group:
        parts[id(part_of[op.name])].append(op)
    alike = len({tuple(sorted(op.op for op in part)) for part in parts.values()}) == 1
    return list(parts.values()) if alike else [group]


def opening(root: Box) -> set[int]:
    """The cells to open at first: all that hold other cells.

    If room is short, only the first of each class is opened, which shows what the others are like.
    """
    opened: set[int] = set()
    level, shown = root.children, len(root.children)
    while level := [box for box in level if _holds_cells(box)]:
        if shown + sum(len(box.children) for box in level) > ROOM:
            firsts = {box.kind: box for box in level[::-1] if len(box.children) <= ROOM}
            level = [box for box in level if firsts.get(box.kind) is box][:_MOST_KINDS]
        opened |= {box.key for box in level}
        level = [child for box in level for child in box.children]
        shown += len(level)
    return opened


def _holds_cells(box: Box) -> bool:
    inner = any(child.path != box.path for child in box.children)
    return inner and not box.ops[0].training
