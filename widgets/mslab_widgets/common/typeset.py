"""The parts that `drawing` makes, laid out as one SVG without a browser.

It knows what those parts use: paragraphs, figures, rows, tables, images and inline SVG. Any other
element stacks its children.
"""

import base64
import html
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from xml.etree.ElementTree import Element, fromstring, tostring

from PIL import Image

from mslab_widgets.common import raster

WIDTH, _MARGIN, _SIZE, _LINE = 940, 12, 13, 20
_NAMESPACE = ' xmlns="http://www.w3.org/2000/svg"'
_INLINE = {"a", "b", "code", "del", "em", "i", "small", "span", "strong", "sub", "sup"}
_BOLD = {"b", "figcaption", "strong", "th"}
_ROWS = {"mslab-beside": 16, "mslab-rows": 4}  # and the gaps in them
# No line starts with a closing mark, or ends with an opening one.
_WORD = re.compile(r"[“（《]?(?:[!-~]{1,60}|.)[，。、；：！？”）》]{0,3}|\n")  # noqa: RUF001
_STYLE = """
.words { fill: var(--mslab-text); font-size: 13px }
.small, .mslab-ghost, .mslab-sign { fill: var(--mslab-faint) }
.b, .strong, .figcaption, .th, .mslab-marked { font-weight: bold }
.code { font-family: Consolas, Menlo, 'DejaVu Sans Mono' }
.del { text-decoration: line-through }
.mslab-alarm { fill: var(--mslab-orange) }
.mslab-rule { stroke: var(--mslab-line) }
.mslab-series { fill: none; stroke: var(--mslab-blue); stroke-width: 2.2; stroke-linejoin: round }
.mslab-series-1 { stroke: var(--mslab-orange) }
.mslab-series-2 { stroke: var(--mslab-text) }
.mslab-series-3 { stroke: #cc79a7 }
"""


@dataclass
class Box:
    width: float
    height: float
    svg: str = ""

    def at(self, x: float, y: float) -> str:
        return f'<g transform="translate({x:.1f} {y:.1f})">{self.svg}</g>'


def saved_picture(parts: Iterable[str], words: str) -> dict[str, str]:
    """An output that shows `parts` one below the other, or says `words`."""
    return raster.picture(typeset("".join(parts)), words)


def typeset(markup: str) -> str:
    markup = raster.NOT_XML.sub(" ", markup).replace(_NAMESPACE, "")
    box = _box(fromstring(f"<div>{markup}</div>"), WIDTH - 2 * _MARGIN)
    size = f'width="{box.width + 2 * _MARGIN:.0f}" height="{box.height + 2 * _MARGIN:.0f}"'
    content = f"<style>{_STYLE}</style>{box.at(_MARGIN, _MARGIN)}"
    return f"<svg{_NAMESPACE} {size}>{content}</svg>"


def _box(node: Element, room: float) -> Box:
    kind, style = node.get("class", ""), node.get("style", "")
    if node.tag in ("details", "style", "script"):  # what is folded away stays a secret
        return Box(0, 0)
    if node.tag in ("svg", "img"):
        return _image(node)
    if node.tag == "table":
        return _table(node, room)
    if columns := re.search(r"grid-template-columns: ([\d chfr]+)", style):
        return _grid_row(node, columns[1].split(), room)
    if all(each.tag in _INLINE for child in node for each in child.iter()):
        return _paragraph(node, room)
    if "display: flex" in style:  # the last part takes what room is left
        parts = [_box(child, room) for child in node[:-1]]
        return _row([*parts, _box(node[-1], room - sum(each.width for each in parts))], 0, 1e9)
    parts = [_box(child, room) for child in node]
    if kind in _ROWS or node.tag == "span":
        row = _row(parts, _ROWS.get(kind, 2), room)
        return _framed(row, "var(--mslab-faint)", 4) if kind == "mslab-batch" else row
    return _row([_paragraph(_loose(node), room), *parts], 6 * ("flex: 1" not in style), 0)


def _loose(node: Element) -> Element:
    """The words that stand loose among the children of `node`."""
    loose = Element("p")
    loose.text = " ".join(filter(None, [node.text, *(child.tail for child in node)]))
    return loose


def _row(parts: list[Box], gap: float, room: float) -> Box:
    """Side by side, going on below when there is no room left."""
    whole, x, y = Box(0, 0), 0.0, 0.0
    for part in (each for each in parts if each.height):
        if x and x + part.width > room:
            x, y = 0, whole.height + gap
        whole.svg += part.at(x, y)
        whole.width = max(whole.width, x + part.width)
        whole.height = max(whole.height, y + part.height)
        x += part.width + gap + 1e-9
    return whole


def _rect(width: float, height: float, node: Element | None, stroke: str, pen: int = 1) -> str:
    tint = re.search(r"background: ([^;]+)", node.get("style", "")) if node is not None else None
    paint = f'fill="{html.escape(tint[1]) if tint else "none"}" stroke="{stroke}"'
    size = f'x="{pen / 2}" y="{pen / 2}" width="{width - pen + 1}" height="{height - pen + 1}"'
    return f'<rect {size} {paint} stroke-width="{pen}"/>'


def _framed(box: Box, colour: str, padding: float) -> Box:
    width, height = box.width + 2 * padding, box.height + 2 * padding
    return Box(width + 2, height, _rect(width, height, None, colour, 2) + box.at(padding, padding))


def _image(node: Element) -> Box:
    source = node.get("src", "")
    if node.tag == "svg":
        natural = [float(x) for x in node.get("viewBox", "0 0 300 150").split()[2:]]
    elif source.startswith("data:image/png;base64,"):
        natural = [*Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))).size]
    else:
        return Box(0, 0)
    given = {side: float(text) for side, text in node.items() if re.fullmatch(r"[\d.]+", text)}
    width = given.get("width", natural[0])
    height = given.get("height", width * natural[1] / natural[0])
    size = {"width": str(width), "height": str(height)}
    if node.tag == "img":
        drawn = Element("image", size | {"href": source, "image-rendering": "optimizeSpeed"})
    else:
        drawn = Element(
            "svg", {"fill": "var(--mslab-faint)", "font-size": "12"} | node.attrib | size
        )
        drawn.extend(node)
    return Box(width, height, tostring(drawn, "unicode"))


def _table(node: Element, room: float) -> Box:
    """A matrix has ruled cells with their numbers in the middle. Another table is plain."""
    matrix, rows = node.get("class") == "mslab-matrix", [*node.iter("tr")]
    boxes = [[_box(cell, room) for cell in row] for row in rows]
    columns = zip_longest(*boxes, fillvalue=Box(0, 0))
    widths = [max(16, *(box.width for box in each)) + (9 if matrix else 18) for each in columns]
    lefts, whole = [0, *accumulate(widths)], Box(sum(widths), 0)
    for row, line in zip(rows, boxes, strict=True):
        height = max([_LINE, *(box.height for box in line)]) + 2
        for cell, box, left, width in zip(row, line, lefts, widths, strict=False):
            marked = "mslab-marked" in cell.get("class", "")
            rule = "var(--mslab-line)" if matrix and cell.tag == "td" else "none"
            frame = _rect(width, height, cell, "var(--mslab-text)" if marked else rule, 1 + marked)
            content = box.at((width - box.width) / 2 * matrix, (height - box.height) / 2 + 1)
            whole.svg += Box(0, 0, frame + content).at(left, whole.height)
        whole.height += height
    return whole


def _grid_row(node: Element, columns: list[str], room: float) -> Box:
    """One line of a listing, whose columns are so many characters (ch) or shares (fr) wide."""
    sizes = [(int(each[:-2]), each.endswith("fr")) for each in columns]
    left = room - sum(8 * size for size, shared in sizes if not shared)
    shares = sum(size for size, shared in sizes if shared)
    widths = [left * size / shares if shared else 8 * size for size, shared in sizes]
    line = Box(room, _LINE + 2, _rect(room, _LINE + 2, node, "none"))
    for cell, x, width in zip(node, [0, *accumulate(widths)], widths, strict=False):
        line.svg += _paragraph(cell, width, most=1).at(x, 1)
    return line


def _runs(node: Element, kinds: str = "") -> Iterator[tuple[str, str]]:
    """Each word, space or Chinese character, with the tags and classes around it."""
    kinds = f"{kinds} {node.tag} {node.get('class', '')}"
    for text, child in [(node.text, None), *((each.tail, each) for each in node)]:
        if child is not None:
            yield from _runs(child, kinds)
        yield from ((word, kinds) for word in _WORD.findall(text or ""))


def _length(word: str, kinds: str) -> float:
    """An estimate that is ample for the usual fonts, since the font is not known yet."""
    narrow = 0.3 if "code" not in kinds else 0.6
    return (_SIZE + 1.5 * bool(_BOLD & {*kinds.split()})) * sum(
        1 if unicodedata.east_asian_width(c) in "WFA" else narrow if c in " .,:il()" else 0.6
        for c in word
    )


def _paragraph(node: Element, room: float, most: int | None = None) -> Box:
    lines, widths = [""], [0.0]
    for word, kinds in _runs(node):
        length = _length(word, kinds)
        if word == "\n" or (widths[-1] + length > room and word != " " and lines[-1]):
            if len(lines) == most:
                lines[-1] += "…"
                break
            lines, widths = [*lines, ""], [*widths, 0]
        if word != "\n":
            lines[-1] += f'<tspan class="{html.escape(kinds)}">{html.escape(word)}</tspan>'
            widths[-1] += length
    svg = "".join(
        f'<text class="words" y="{_LINE * number + 14}" xml:space="preserve">{line}</text>'
        for number, line in enumerate(lines)
    )
    return Box(max(widths), _LINE * len(lines) if any(lines) else 0, svg)
