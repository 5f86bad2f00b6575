"""A graph as SVG, with what to say about each box. The page and the saved notebook share it."""

import math
import unicodedata
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

from mslab._base.translation import tr, tr_later
from mslab.debug.runs.graph import INPUT, OUTPUT, Graph, GraphOp
from mslab_widgets.drawing import Markup, tag
from mslab_widgets.insight.boxes import Box, gather, opening
from mslab_widgets.insight.layout import BOX_HEIGHT, Item, Link, lay_out

MOST_BOXES = 1500
_ARROW = 6


def graph_view(graph: Graph, wish: dict[str, Any]) -> dict[str, Any]:
    """`wish` may have the keys of the `open` cells, a text to `find` and its `nth` match to show,
    and `training` for the backward pass and the optimizer too."""
    ops = graph.ops if wish.get("training") else graph.forward()
    if not ops:
        return {"empty": tr("This graph has no ops.")}
    root = gather(graph.name, ops)
    cells = {box.key: box for box in root.walk() if box.children and box.key}
    asked = wish.get("open")
    opened = opening(root) if asked is None else {k for k in cells if asked == "all" or k in asked}
    words = str(wish.get("find", "")).strip().casefold()
    found = [box for box in root.walk() if words and box.key and _matches(box, words)]
    nth = int(wish.get("nth") or 0) % (len(found) or 1)
    if found and wish.get("nth") is not None:
        opened |= {key for key, cell in cells.items() if found[nth] in list(cell.walk())[1:]}
    shown = list(root.visible(opened))
    if len(shown) > MOST_BOXES:
        raise ValueError(
            f"That would be {len(shown):,} boxes, and at most {MOST_BOXES:,} can be drawn. "
            "Open fewer cells, or gather the network's ops into cells."
        )
    painter = _Painter(ops, set(found))
    frame = lay_out(root, opened, painter.measure)
    size = {"width": math.ceil(frame.left + frame.right), "height": math.ceil(frame.height)}
    return size | {
        "svg": tag("g", *painter.inside(frame), transform=f"translate({frame.left:.1f})"),
        "open": sorted(opened),
        "about": {box.key: painter.about(box) for box in (root, *shown)},
        "outline": painter.outline([box for box in shown if box.key not in opened]),
        "find": wish.get("find", ""),
        "matches": len(found),
        "nth": nth,
        "match": found[nth].key if found else None,
        "has_training": any(op.training for op in graph.ops),
    }


def _matches(box: Box, words: str) -> bool:
    """A cell is found by its name, class or path, but what it holds is not found with it."""
    names = [box.name, box.kind, "" if box.children else box.ops[0].op]
    by_path = bool(box.name) and f".{box.path}".casefold().endswith(f".{words}")
    return by_path or any(words in name.casefold() for name in names)


def _kind(box: Box) -> str:
    """An op's or a class's name is code, but these few are words."""
    words = tr_later("input"), tr_later("output"), tr_later("backward pass")
    return tr(box.kind) if box.kind in words else box.kind


def _cut(text: str, most: int = 26) -> str:
    text = "".join(each if each.isprintable() else " " for each in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _width(text: str, letter: float = 7.2) -> float:
    return letter * sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _shapes(op: GraphOp) -> str:
    return ", ".join(str(shape) for shape in op.shapes)


class _Painter:
    def __init__(self, ops: list[GraphOp], found: set[Box]) -> None:
        self.ops, self.found = {op.name: op for op in ops}, found
        self.users: dict[str, list[str]] = {op.name: [] for op in ops}
        for op in ops:
            for name in op.inputs:
                self.users[name].append(op.name)

    def results(self, box: Box) -> list[GraphOp]:
        own = {op.name for op in box.ops}
        return [op for op in box.ops if not own.issuperset(self.users[op.name] or [""])]

    def shape(self, box: Box) -> str:
        used = [op for op in self.results(box) if self.users[op.name]]
        return str(used[0].shapes[0]) if len(used) == 1 and used[0].shapes else ""

    def words(self, box: Box) -> tuple[str, str]:
        """A box's name and, paler, its kind. A number is no name to put first."""
        if not box.name or box.kind == INPUT:
            return _cut(box.name or _kind(box)), ""
        return _cut(box.name), _cut(_kind(box), 32)

    def outline(self, boxes: list[Box]) -> list[list[str]]:
        """The table that stands for the picture where there is only text."""
        place = {name: number for number, name in enumerate(self.ops)}
        boxes = sorted(boxes, key=lambda box: place[box.ops[-1].name])
        return [[box.path or box.name, _kind(box), self.shape(box)] for box in boxes]

    def measure(self, box: Box, is_open: bool) -> tuple[float, float]:
        text = _width("  ".join(self.words(box)).strip())
        if is_open:
            return text + 34, 0
        half = max(text + 44, 170) / 2 if box.name and box.kind != INPUT else max(text + 40, 84) / 2
        return half, max(half, _width(self.shape(box), 6) + 10)

    def inside(self, frame: Item) -> list[Markup]:
        return [*map(self._arrow, frame.links), *map(self._item, frame.items)]

    def _arrow(self, link: Link) -> Markup:
        *points, (x, y) = link.points
        head = bool(link.end.box and not link.end.items)
        path = "M{:.1f},{:.1f}".format(*points[0])
        for (ax, ay), (bx, by) in pairwise([*points, (x, y - _ARROW * head)]):
            middle = (ay + by) / 2
            bend = f"C{ax:.1f},{middle:.1f} {bx:.1f},{middle:.1f} {bx:.1f},{by:.1f}"
            path += f"V{by:.1f}" if abs(ax - bx) < 0.05 else bend
        corners = f"{x:.1f},{y:.1f} {x - 3.5:.1f},{y - 7:.1f} {x + 3.5:.1f},{y - 7:.1f}"
        parts = [tag("path", d=path), tag("polygon", points=corners) if head else ""]
        return tag("g", *parts, class_="mslab-edge", data_from=link.source.key)

    def _item(self, item: Item) -> Markup:
        box = item.box
        assert box is not None
        name, kind = self.words(box)
        label = (tag("tspan", name), tag("tspan", kind, dx=7, class_="mslab-kind"))
        hit = box in self.found or (not item.items and not self.found.isdisjoint(box.walk()))
        size: dict[str, Any]
        own: dict[str, Any] = {
            "data_key": box.key,
            "tabindex": 0,
            "role": "button",
            "aria_label": f"{name} {kind}".strip(),
            "aria_expanded": str(bool(item.items)).lower() if box.children else None,
        }
        if item.items:
            size = {"x": -item.left, "width": item.left + item.right, "height": item.height}
            parts = [tag("rect", rx=8, **size), _sign(13 - item.left, 13, "−")]  # noqa: RUF001
            parts.append(tag("text", *label, x=25 - item.left, y=17))
            look, more = "mslab-open", self.inside(item)
        else:
            is_cell = bool(box.name or box.children) and box.kind != INPUT
            size = {"x": -item.left, "width": 2 * item.left, "height": BOX_HEIGHT}
            parts = [tag("rect", rx=5 if is_cell else 13, **size)]
            parts += [_sign(13 - item.left, 13, "+")] * bool(box.children)
            parts.append(tag("text", *label, y=17, text_anchor="middle"))
            learns = any(op.parameters for op in box.ops) and not box.ops[0].training
            ends = box.kind in (INPUT, OUTPUT)
            look = "mslab-end" if ends else "mslab-learns" if learns else "mslab-plain"
            below = BOX_HEIGHT + 14
            more = [tag("text", self.shape(box), x=7, y=below, class_="mslab-graph-shape")]
        node = tag("g", *parts, class_=f"mslab-box {look}" + " mslab-found" * hit, **own)
        return tag("g", node, *more, transform=f"translate({item.x:.1f} {item.y:.1f})")

    def about(self, box: Box) -> dict[str, Any]:
        """A title, and headings with their lines."""
        own = {op.name for op in box.ops}
        sources = dict.fromkeys(name for op in box.ops for name in op.inputs if name not in own)
        parameters = {name: shape for op in box.ops for name, shape in op.parameters.items()}
        count = sum(math.prod(shape) for shape in parameters.values())
        kinds = list(dict.fromkeys(op.op for op in box.ops if op.op not in (INPUT, OUTPUT)))
        takes, gives = [self.ops[name] for name in sources], self.results(box)
        if not box.key:
            takes = [op for op in box.ops if op.op == INPUT]
            gives = [self.ops[name] for op in gives if op.op == OUTPUT for name in op.inputs]
        main = max(box.ops, key=lambda op: len(op.settings))
        is_layer = all(child.path == box.path for child in box.children) and box.key
        places = dict.fromkeys(op.source for op in box.ops if op.source and box.key)
        sections = {
            tr("Ops") if len(kinds) > 1 else tr("Op"): [", ".join(kinds)] * bool(kinds),
            tr("Takes"): [f"{_shapes(op)} {op.dtype}" for op in takes if op.shapes],
            tr("Gives"): [f"{_shapes(op)} {op.dtype}" for op in gives if op.shapes],
            tr("Source"): [_source(*place) for place in places],
            tr("Parameters: {count:,} numbers", count=count): [
                f"{k} {v}" for k, v in parameters.items()
            ],
            tr("Constants"): [each for op in box.ops for each in op.constants if not box.children],
            tr("Settings"): [f"{k} = {v}" for k, v in main.settings.items() if is_layer],
        }
        return {
            "title": box.path if box.name and box.kind != INPUT else box.name or _kind(box),
            "kind": _kind(box) if box.name else tr("in {path}", path=box.path) * bool(box.path),
            "sections": [[title, _few(lines)] for title, lines in sections.items() if lines],
        }


def _source(file: str, number: int, text: str) -> str:
    in_notebook = "ipykernel" in file or "ipython-input" in file  # a name that its author never saw
    where = tr("a notebook cell") if in_notebook else PureWindowsPath(file).name
    return (tr("{file}, line {line}", file=where, line=number) + f"\n{text}").strip()


def _few(lines: list[str], most: int = 12) -> list[str]:
    rest = lines[most - 1 :]
    return lines if len(rest) < 2 else [*lines[: most - 1], tr("and {count} more", count=len(rest))]


def _sign(x: float, y: float, sign: str) -> Markup:
    strokes = f"M{x - 4:.1f},{y}h8" + f"M{x:.1f},{y - 4}v8" * (sign == "+")
    return tag("g", tag("circle", cx=x, cy=y, r=10), tag("path", d=strokes), class_="mslab-toggle")
