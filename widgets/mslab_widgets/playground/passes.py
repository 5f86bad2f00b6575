"""A playground about Graph mode: what each pass removes from a graph, or joins in it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from mslab._base.translation import sentences, tr, tr_later
from mslab.graph import stages
from mslab.graph.ir import Graph, Node, Value
from mslab.ops.nn import kernel_ops
from mslab_widgets.drawing import Markup, say, tag
from mslab_widgets.playground.controls import Slider
from mslab_widgets.playground.show import play

_ROW, _MARGIN = 22, 70  # pixels: a row's height, and the room for the curves
# What each pass does, and why an op goes in it.
_PASSES = {
    tr_later("traced"): (tr_later("The ops as they ran, before any pass."), ""),
    tr_later("constant folding"): (
        tr_later("What depends on no input or weight is computed now, once."),
        tr_later("constant"),
    ),
    tr_later("common subexpressions"): (
        tr_later("The same op on the same inputs is computed only once."),
        tr_later("a repeat"),
    ),
    tr_later("dead code"): (
        tr_later("An op whose result nobody needs is dropped."),
        tr_later("never needed"),
    ),
    tr_later("fusion"): (
        tr_later("Ops that follow each other are joined, and run as one."),
        tr_later("joined below"),
    ),
    tr_later("layout"): (
        tr_later("Each op gets mslab's machine code if there is some for it, or else NumPy."),
        "",
    ),
    tr_later("buffer reuse"): (
        tr_later("A result that is no longer needed leaves its buffer (its memory) free."),
        "",
    ),
}
_SIGNS = {"kept": "", "removed": "\N{MINUS SIGN}", "changed": "+"}
_TINTS = {"kept": "", "removed": "orange", "changed": "blue"}


@dataclass
class Row:
    node: Node
    fate: str  # "kept", "removed" or "changed"


def play_passes(target: Any) -> None:
    """Move through the passes of the graph that a Cell or a `jit` function ran last."""
    graphs = stages(target)
    play(partial(draw_pass, graphs), stage=Slider(tr("graph pass"), "traced", list(graphs)))


def changes(before: Graph, after: Graph) -> list[Row]:
    """The nodes of both graphs, in order. A pass makes new nodes, but keeps their outputs."""
    old, new = _by_outputs(before), _by_outputs(after)
    rows, waiting = [], list(old)
    for key, node in new.items():
        if key in waiting:
            at = waiting.index(key)
            rows += [Row(old[each], "removed") for each in waiting[:at] if each not in new]
            del waiting[: at + 1]
        rows.append(Row(node, "kept" if key in old and old[key].op is node.op else "changed"))
    return rows + [Row(old[each], "removed") for each in waiting if each not in new]


def _by_outputs(graph: Graph) -> dict[Any, Node]:
    """Nodes without an output, such as Print, are never removed, so their turn identifies them."""
    turns = iter(range(len(graph.nodes)))
    return {node.outputs or next(turns): node for node in graph.nodes}


def draw_pass(graphs: dict[str, Graph], stage: str) -> list[Markup]:
    order, after = list(graphs), graphs[stage]
    before = graphs[order[max(0, order.index(stage) - 1)]]
    made = [v for graph in graphs.values() for node in graph.nodes for v in node.outputs]
    names = {v: f"%{n}" for n, v in enumerate(dict.fromkeys([*after.inputs, *made]))}

    def listed(values: Any) -> str:
        return ", ".join(_name(value, names) for value in values)

    rows = changes(before, after)
    given = ", ".join(
        tr("{names} of shape {shape}", names=names[value], shape=value.shape)
        for value in after.inputs
    )
    lines = [_line("kept", f"input {given}")]
    for row in rows:
        node, source = row.node, row.node.line.text if row.node.line else ""
        call = f"{listed(node.outputs)} = {node.op.name}({listed(node.inputs)})"
        lines.append(_line(row.fate, call.removeprefix(" = "), _note(row, stage, after), source))
    lines.append(_line("kept", f"return {listed(after.outputs)}"))
    listing = tag("div", *lines, style="flex: 1; min-width: 620px")
    box = "display: flex; align-items: flex-start; max-height: 440px; overflow: auto"
    return [
        say(sentences(tr(_PASSES[stage][0]), _summary(stage, before, after))),
        tag("div", _curves(rows, after), listing, style=box, tabindex=0),
    ]


def _name(value: Any, names: dict[Value, str]) -> str:
    if not isinstance(value, Value):
        return repr(value)
    if value.kind == "constant" and value.array is not None:
        return f"{value.array.item():.4g}" if value.array.size == 1 else "constant"
    return names.get(value, value.name)


def _note(row: Row, stage: str, graph: Graph) -> str:
    node = row.node
    if row.fate == "removed":
        idle = node.op.kind == "identity" and stage == "common subexpressions"
        moved = stage == "fusion" and node.op in (kernel_ops.relu_grad, kernel_ops.max_pool_grad)
        return (
            tr("changes nothing") if idle else tr("reordered") if moved else tr(_PASSES[stage][1])
        )
    if row.fate == "changed":
        return tr("joined") if "+" in node.op.name else tr("reordered")
    if stage == "layout":
        return tr("machine code") if node in graph.jobs else "NumPy"
    if stage == "buffer reuse" and node.outputs:
        number = graph.buffers.get(graph.blocks[node.outputs[0]].memory)
        return "" if number is None else tr("in buffer {number}", number=number)
    return ""


def _summary(stage: str, before: Graph, after: Graph) -> str:
    was, count = len(before.nodes), len(after.nodes)
    if stage == "layout":
        return tr("Machine code runs {count} of {total}.", count=len(after.jobs), total=count)
    if stage == "buffer reuse":
        used = Counter(after.buffers.values())
        return tr("Buffers: {total} before, {count} after.", total=used.total(), count=len(used))
    return (
        tr("Ops: {count}.", count=count)
        if stage == "traced"
        else tr("Ops: {was} before, {count} after.", was=was, count=count)
    )


def _line(fate: str, call: str, note: str = "", source: str = "") -> Markup:
    cut = "overflow: hidden; text-overflow: ellipsis; white-space: nowrap"
    style = "display: grid; grid-template-columns: 2ch 5fr 15ch 4fr; gap: 6px"
    style += f"; font: 12.5px / {_ROW}px var(--mslab-code)"
    if tint := _TINTS[fate]:
        style += f"; background: color-mix(in srgb, var(--mslab-{tint}) 18%, transparent)"
    return tag(
        "div",
        tag("b", _SIGNS[fate], style="text-align: right"),
        tag("del" if fate == "removed" else "span", call, style=cut, title=call),
        tag("b", note, style=cut),
        tag("span", source, style=f"{cut}; color: var(--mslab-faint)", title=source),
        style=style,
    )


def _curves(rows: list[Row], graph: Graph) -> Markup:
    """A curve from each result to each op that reads it. Row 0 holds the inputs."""
    alive = [(n, row.node) for n, row in enumerate(rows, 1) if row.fate != "removed"]
    makers = dict.fromkeys(graph.inputs, 0) | {v: n for n, node in alive for v in node.outputs}
    readers = [*((n, node.values) for n, node in alive), (len(rows) + 1, list(graph.outputs))]
    x, shapes = _MARGIN - 5, []
    for n, values in [(0, []), *readers]:
        y = (n + 0.5) * _ROW
        for source in {makers[value] for value in values if value in makers}:
            bend, top = x - min(85, 8 + 7 * (n - source)), (source + 0.5) * _ROW
            curve = f"M{x},{top}C{bend},{top} {bend},{y} {x},{y}"
            shapes.append(tag("path", d=curve, fill="none", stroke="var(--mslab-blue)"))
        shapes.append(tag("circle", cx=x, cy=y, r=3.5, fill="var(--mslab-text)"))
    height = (len(rows) + 2) * _ROW
    return tag("svg", *shapes, width=_MARGIN, height=height, style="flex: none", aria_hidden="true")
