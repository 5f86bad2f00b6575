"""Where boxes and arrows go. Data flows downwards, and the longest path is a straight line.

Each open cell is laid out by itself, and is then one large box to the cell around it. Its boxes get
a row each, and are strung into chains. A chain keeps to one vertical lane; the heaviest takes the
middle, and the others, skips among them, go beside it with the shortest innermost.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from mslab_widgets.insight.boxes import Box

BOX_HEIGHT, TITLE_HEIGHT = 26, 22
_GAP, _SIDE_GAP, _PADDING, _LANE = 24, 10, 12, 3

Flow = tuple[Box, Box]  # from one closed box to another
Point = tuple[float, float]


@dataclass(eq=False)
class Item:
    """A box, or without one a port in a frame. It reaches `left` and `right` of its lane, `x`."""

    box: Box | None
    left: float = _LANE
    right: float = _LANE
    height: float = 0
    x: float = 0
    y: float = 0
    row: int = 0
    # Of an open cell: what it holds, and where the data of each source crosses its frame.
    items: list[Item] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    inlets: dict[Box, float] = field(default_factory=dict)
    outlets: dict[Box, float] = field(default_factory=dict)


@dataclass(eq=False)
class Link:
    """The data of `source` on its way between two items. Between `points` it runs downwards."""

    start: Item
    end: Item
    source: Box
    lane: float | None = None
    points: list[Point] = field(default_factory=list)

    @property
    def rows(self) -> range:
        return range(self.start.row + 1, self.end.row)


# How far a closed box, with the shape below it, reaches to each side; or an open one's title.
Measure = Callable[[Box, bool], tuple[float, float]]


def lay_out(root: Box, opened: set[int], measure: Measure) -> Item:
    closed = [box for box in root.visible(opened) if box.key not in opened]
    box_of = {op.name: box for box in closed for op in box.ops}
    pairs = ((box_of[name], box_of[op.name]) for op in root.ops for name in op.inputs)
    return _cell(root, [(a, b) for a, b in dict.fromkeys(pairs) if a is not b], opened, measure)


def _cell(box: Box, flows: list[Flow], opened: set[int], measure: Measure) -> Item:
    child_of = {inner: child for child in box.children for inner in child.walk()}
    passing = defaultdict(list)
    for flow in flows:
        for child in {child_of.get(end) for end in flow}:
            passing[child].append(flow)
    items = {
        child: _cell(child, passing[child], opened, measure)
        if child.key in opened
        else Item(child, *measure(child, False), BOX_HEIGHT)
        for child in box.children
    }
    inlets = {a: Item(None) for a, _ in flows if a not in child_of}
    outlets = {a: Item(None) for a, b in flows if b not in child_of}
    starts = {a: inlets.get(a) or items[child_of[a]] for a, _ in flows}
    ends = ((starts[a], items[child_of[b]] if b in child_of else outlets[a], a) for a, b in flows)
    links = [Link(*each) for each in dict.fromkeys(ends) if each[0] is not each[1]]
    order = _give_rows([*inlets.values(), *items.values(), *outlets.values()], links)
    _give_lanes(order, links)
    frame = Item(box, items=list(items.values()), links=links)
    frame.height = _route(order, links, TITLE_HEIGHT if box.key else 0)
    lanes = [link.lane for link in links if link.lane is not None]
    frame.left = max([each.left - each.x for each in order] + [-x for x in lanes]) + _PADDING
    frame.right = max([each.right + each.x for each in order] + lanes) + _PADDING
    frame.inlets = {source: port.x for source, port in inlets.items()}
    frame.outlets = {source: port.x for source, port in outlets.items()}
    if box.key:  # the title stands left of all that comes in
        frame.left = max(frame.left, measure(box, True)[0] - min([0, *frame.inlets.values()]))
    return frame


def _neighbours(links: list[Link]) -> tuple[dict[Item, list[Link]], dict[Item, list[Link]]]:
    into, out_of = defaultdict(list), defaultdict(list)
    for link in links:
        into[link.end].append(link)
        out_of[link.start].append(link)
    return into, out_of


def _give_rows(items: list[Item], links: list[Link]) -> list[Item]:
    """Row 0 is the frame's top and the last row its bottom. Returns the items, sources first."""
    into, out_of = _neighbours(links)
    needs = {item: [link.start for link in into[item]] for item in items}
    order = list(TopologicalSorter(needs).static_order())
    for item in order:
        item.row = max((each.row + 1 for each in needs[item]), default=int(item.box is not None))
    bottom = max(item.row for item in order if item.box) + 1
    for item in reversed(order):
        if item.box is None:
            item.row = bottom if into[item] else 0
        elif out_of[item] and len(out_of[item]) >= len(into[item]):
            item.row = min(link.end.row for link in out_of[item]) - 1  # next to where it is needed
    return order


def _chains(order: list[Item], links: list[Link]) -> list[tuple[list[Item], list[Link]]]:
    """Paths that use each item once, the heaviest first, with the links that run in their lane."""
    into, out_of = _neighbours(links)
    chains, free = [], set(links)
    while order:
        weight: dict[Item, float] = {}
        via: dict[Item, Link] = {}
        for item in order:
            weight[item] = 1 + len(item.box.ops) if item.box else 1
            if ways := [link for link in into[item] if link.start in weight]:
                via[item] = max(ways, key=lambda link: weight[link.start])
                weight[item] += weight[via[item].start]
        path, own = [max(order, key=weight.__getitem__)], []
        while path[-1] in via:
            own.append(via[path[-1]])
            path.append(own[-1].start)
        for ways in (into[path[-1]], out_of[path[0]]):
            own += sorted(filter(free.__contains__, ways), key=lambda link: len(link.rows))[:1]
        free -= set(own)
        chains.append((path, own))
        taken = set(path)
        order = [item for item in order if item not in taken]
    skips = defaultdict(list)
    for link in links:
        if link in free and link.rows:
            skips[link.source].append(link)
    return chains + [([], bundle) for bundle in skips.values()]


def _give_lanes(order: list[Item], links: list[Link]) -> None:
    def outline(chain: tuple[list[Item], list[Link]]) -> dict[int, tuple[float, float]]:
        thin = {row: (_LANE, _LANE) for link in chain[1] for row in link.rows}
        return thin | {item.row: (item.left, item.right) for item in chain[0]}

    main, *others = _chains(order, links)
    taken: dict[int, tuple[float, float]] = {}  # in each row, from where to where
    placed: set[Item] = set()
    for items, own in [main, *sorted(others, key=lambda chain: len(outline(chain)))]:
        needs = outline((items, own))
        near = [end.x for link in own for end in (link.start, link.end) if end in placed]
        wish = sum(near) / (len(near) or 1)
        shared = [row for row in needs if row in taken]
        left = min([wish] + [taken[row][0] - _SIDE_GAP - needs[row][1] for row in shared])
        right = max([wish] + [taken[row][1] + _SIDE_GAP + needs[row][0] for row in shared])
        x = left if wish - left <= right - wish + 30 else right  # shapes are written on the right
        for item in items:
            item.x = x
        for link in own:
            link.lane = x
        placed.update(items)
        for row, (to_left, to_right) in needs.items():
            low, high = taken.get(row, (x, x))
            taken[row] = (min(low, x - to_left), max(high, x + to_right))


def _stations(links: list[Link]) -> dict[Link, list[float]]:
    """The x at which each link starts, runs through the rows between, and arrives."""
    found = {}
    for link in links:
        start = link.start.x + link.start.outlets.get(link.source, 0)
        lane = start if link.lane is None or not link.rows else link.lane
        found[link] = [start, lane, link.end.x + link.end.inlets.get(link.source, 0)]
    for item, arriving in _neighbours(links)[0].items():
        if item.box and not item.items and len(arriving) > 1:  # each gets its own arrowhead
            for side in (-1, 1):
                beside = [link for link in arriving if (found[link][1] - item.x) * side > 1]
                beside.sort(key=lambda link: found[link][1] * side)
                for i, link in enumerate(beside):
                    found[link][2] += side * (item.left - 6) * (i + 1) / (len(beside) + 1)
    return found


def _route(order: list[Item], links: list[Link], title: float) -> float:
    """Give the items their y, and the links their points. Returns the frame's height."""
    last = max(item.row for item in order if item.box) + 1
    heights, travel = [0.0] * (last + 1), [0.0] * (last + 1)
    gaps = [8.0] * last
    for item in order:
        heights[item.row] = max(heights[item.row], item.height)
        if item.box and item.row < last:
            gaps[item.row] = max(gaps[item.row], 10 if item.items else _GAP)
        if item.box and not item.items and item.row > 1:
            gaps[item.row - 1] = max(gaps[item.row - 1], 18)
    stations = _stations(links)
    for link, xs in stations.items():
        for row, (a, b) in zip((link.start.row, link.end.row - 1), pairwise(xs), strict=True):
            travel[row] = max(travel[row], abs(b - a))
    tops = [title]
    for row in range(last):  # a long way sideways needs more height, to stay a gentle curve
        bend = min(travel[row] / 7, 44) + (max(_GAP - 4 - gaps[row], 0) if travel[row] else 0)
        tops.append(tops[row] + heights[row] + gaps[row] + bend)
    for item in order:
        item.y = tops[item.row] if item.row else 0
    for link, (start, lane, end) in stations.items():
        first, final = link.start.row, link.end.row - 1
        points = [(start, link.start.y + link.start.height), (start, tops[first] + heights[first])]
        if link.rows:
            points += [(lane, tops[first + 1]), (lane, tops[final] + heights[final])]
        link.points = [*points, (end, link.end.y)]
    return tops[last]
