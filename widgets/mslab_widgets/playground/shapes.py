"""Two playgrounds about shapes: broadcasting, and slicing."""

import ast
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from mslab import Tensor, ops
from mslab._base.translation import tr
from mslab_widgets.drawing import Markup, row, say, table, tag, tint, titled
from mslab_widgets.playground.controls import Text
from mslab_widgets.playground.show import play

Shape = tuple[int, ...]
_MOST_AXES, _MOST_ELEMENTS, _MOST_DRAWN = 6, 20_000_000, 100


def play_broadcasting() -> None:
    """Type two shapes, and see how they are stretched to fit each other, or why they cannot be."""
    pairs = {
        tr("a column and a row"): ("(3, 1)", "(4,)"),
        tr("a bias for each column"): ("(3, 4)", "(4,)"),
        tr("one number for each row?"): ("(3, 4)", "(3,)"),
        tr("three axes"): ("(2, 3, 4)", "(3, 1)"),
        tr("a batch of images"): ("(32, 3, 28, 28)", "(3, 1, 1)"),
    }
    examples = {name: {"a": a, "b": b} for name, (a, b) in pairs.items()}
    a, b = Text(tr("shape of a"), "(3, 1)", 16), Text(tr("shape of b"), "(4,)", 16)
    play(draw_broadcasting, examples, a=a, b=b)


def play_slicing() -> None:
    """Type an index, and see which elements of a (2, 3, 4) tensor it picks."""
    indices = ["0", "1, 2, 3", ":, 1", ":, 1:2", "..., -1", ":, :, ::2", "0, :, ::-1"]
    examples = {f"x[{index}]": {"index": f"x[{index}]"} for index in indices}
    play(draw_slicing, examples, index=Text(tr("slice"), "x[0, 1:, :2]", 26))


def draw_broadcasting(a: str, b: str) -> list[Markup]:
    first, second = _read_shape(a), _read_shape(b)
    axes = max(len(first), len(second))
    padded = [(1,) * (axes - len(shape)) + shape for shape in (first, second)]
    if math.prod(map(max, *padded)) > _MOST_ELEMENTS:
        raise ValueError(f"Try smaller shapes: up to {_MOST_ELEMENTS:,} elements in all.")
    clashes = [n for n, sizes in enumerate(zip(*padded, strict=True)) if len({1, *sizes}) > 2]
    x, y = _counting(first, 10), _counting(second, 1)
    try:
        total = x + y
    except ValueError:
        m, n = (shape[clashes[-1]] for shape in padded)
        why = tr(
            "`a + b` fails: {m} meets {n}. Two sizes fit only if they are equal, or one is 1.",
            m=m,
            n=n,
        )
        parts = [_lined_up({"a": first, "b": second}, clashes), say(why, warning=True)]
        if max(x.size, y.size) <= _MOST_DRAWN:
            parts.append(row(_stretched("a", x, first), "+", _stretched("b", y, second)))
        return parts
    shape = total.shape
    parts = [_lined_up({"a": first, "b": second, "a + b": shape}, [])]
    if total.size > _MOST_DRAWN:
        return [
            *parts,
            say(tr("`a + b` has shape `{shape}`. That is too many numbers to draw.", shape=shape)),
        ]
    copies = tr(" The pale numbers are copies, made by stretching.") * (padded[0] != padded[1])
    sums = titled(f"a + b {shape}", *_matrices(total.asnumpy()))
    picture = row(_stretched("a", x, shape), "+", _stretched("b", y, shape), "=", sums)
    return [
        *parts,
        say(tr("`a + b` has shape `{shape}`.{copies}", shape=shape, copies=copies)),
        picture,
    ]


def _read_shape(text: str) -> Shape:
    text = unicodedata.normalize("NFKC", text).lower()
    sizes = tuple(map(int, re.findall(r"\d+", text)))
    if re.search(r"[^\d\s,;x*()\[\]\u00d7\u3001]", text) or 0 in sizes or len(sizes) > _MOST_AXES:
        raise ValueError(f"A shape is up to {_MOST_AXES} whole numbers from 1, such as `(3, 4)`.")
    return sizes


def _counting(shape: Shape, step: int) -> Tensor:
    return Tensor(np.arange(1, math.prod(shape) + 1, dtype=np.int32).reshape(shape) * step)


def _lined_up(shapes: dict[str, Shape], clashes: list[int]) -> Markup:
    """The shapes one under the other, with their last axes in line."""
    axes = max(map(len, shapes.values()))
    lines = []
    for name, shape in shapes.items():
        cells = [tag("td", 1, class_="mslab-ghost")] * (axes - len(shape))
        for axis, size in enumerate(shape, len(cells)):
            class_, style = ("mslab-marked", tint(-1, 1)) if axis in clashes else (None, None)
            cells.append(tag("td", size, class_=class_, style=style))
        lines.append(tag("tr", tag("th", name), *cells))
    return titled(tr("Sizes, lined up from the right"), tag("table", *lines, class_="mslab-matrix"))


def _stretched(name: str, x: Tensor, shape: Shape) -> Markup:
    values = (x + ops.zeros(shape, x.dtype)).asnumpy()
    originals = set(np.unique(values, return_index=True)[1].tolist())

    def look(place: int) -> dict[str, Any]:
        return {"style": tint(1, 1, 35)} if place in originals else {"class_": "mslab-ghost"}

    return titled(f"{name} {x.shape}", *_matrices(values, look))


def _matrices(values: np.ndarray, look: Callable[[int], dict] = lambda _: {}) -> list[Markup]:
    """An array as a pile of tables. `look` gets an element's place in the flattened array."""
    height, width = np.atleast_2d(values).shape[-2:]

    def matrix(n: int, numbers: np.ndarray) -> Markup:
        return table(numbers, lambda r, c: look((n * height + r) * width + c))

    return [matrix(n, numbers) for n, numbers in enumerate(values.reshape(-1, height, width))]


def draw_slicing(index: str) -> list[Markup]:
    x = ops.arange(24).reshape(2, 3, 4)
    picked = x[_read_index(index)].asnumpy()

    def look(place: int) -> dict[str, Any]:  # each element's value is its place
        chosen = {"class_": "mslab-marked", "style": tint(1, 1, 35)}
        return chosen if place in picked else {}

    pages = [titled(f"x[{n}]", page) for n, page in enumerate(_matrices(x.asnumpy(), look))]
    drawn = _matrices(picked) if 0 < picked.size <= _MOST_DRAWN else []
    nothing = tr(" It holds no elements.") * (picked.size == 0)
    return [
        row(*pages, "→", titled(tr("result"), *drawn)),
        say(
            tr(
                "`x` has shape `{shape}`, and the result has shape `{shape2}`.{nothing}",
                shape=x.shape,
                shape2=picked.shape,
                nothing=nothing,
            )
        ),
    ]


def _read_index(text: str) -> Any:
    """What stands between the brackets. It is parsed, and never run."""

    def read(node: ast.expr | None) -> Any:
        match node:
            case ast.Tuple(parts):
                return tuple(map(read, parts))
            case ast.Slice(start, stop, step):
                return slice(read(start), read(stop), read(step))
        return node and ast.literal_eval(node)

    text = unicodedata.normalize("NFKC", text).strip()
    inside = re.fullmatch(r"[xX]\s*\[(.*)\]", text)
    try:
        match ast.parse(f"x[{inside[1] if inside else text}]", mode="eval").body:
            case ast.Subscript(ast.Name(), index):
                return read(index)
    except (SyntaxError, ValueError):
        pass
    raise ValueError("Type one pair of brackets with numbers and colons, such as `x[0, 1:, :2]`.")
