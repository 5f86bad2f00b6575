"""For one element of one op's output: the elements that it came from, and the sum written out."""

# ruff: noqa: RUF001, RUF002 (real signs for times and minus)

from __future__ import annotations

import math
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mslab._base.translation import tr, tr_later
from mslab.debug.stepper.recording import Event, RecordedTensor
from mslab.dispatch import Op
from mslab.ops.math import einstein
from mslab.ops.nn import kernel_ops
from mslab.ops.nn.linear import embedding_op

_MOST_TERMS = 5000  # that `Working.full` spells out
_SHORT_TERMS = 6

ELEMENTWISE = ("elementwise", "activation")  # each element comes from the same one of each input
_TYPESET = {" ** 2": "²", "**": "^", "*": "×", "-": "−"}
_PRODUCTS = {  # by which of the two matrices are transposed
    (False, False): tr_later(
        "row {i} of {first} times column {j} of {second}, pair by pair, added up"
    ),
    (False, True): tr_later("row {i} of {first} times row {j} of {second}, pair by pair, added up"),
    (True, False): tr_later(
        "column {i} of {first} times column {j} of {second}, pair by pair, added up"
    ),
    (True, True): tr_later(
        "column {i} of {first} times row {j} of {second}, pair by pair, added up"
    ),
}
STATES = (tr_later("hidden state"), tr_later("cell state"))
# One step of each recurrent layer. Wx and Uh are weighted sums of the input and the hidden state.
_STEPS = {
    "tanh": [(STATES[0], "h", "tanh(Wx + Uh)")],
    "relu": [(STATES[0], "h", "max(Wx + Uh, 0)")],
    "gru": [
        (tr_later("reset gate"), "r", "sigmoid(Wx + Uh)"),
        (tr_later("update gate"), "z", "sigmoid(Wx + Uh)"),
        (tr_later("candidate"), "n", "tanh(Wx + r × (Uh))"),
        (STATES[0], "h", "(1 − z) × n + z × h_old"),
    ],
    "lstm": [
        (tr_later("input gate"), "i", "sigmoid(Wx + Uh)"),
        (tr_later("forget gate"), "f", "sigmoid(Wx + Uh)"),
        (tr_later("cell gate"), "g", "tanh(Wx + Uh)"),
        (tr_later("output gate"), "o", "sigmoid(Wx + Uh)"),
        (STATES[1], "c", "f × c_old + i × g"),
        (STATES[0], "h", "o × tanh(c)"),
    ],
}
GATES = {kind: [x[0] for x in lines if x[0] not in STATES] for kind, lines in _STEPS.items()}
_PARTS = {line[0] for lines in _STEPS.values() for line in lines}
_PARTS |= {tr_later("total"), tr_later("mean"), tr_later("variance")}


class Working(NamedTuple):
    """One line of arithmetic: `text` equals `result`. Only `full` has all of a long sum."""

    name: str
    words: str
    text: str
    full: str
    result: float

    @property
    def title(self) -> str:
        """The name in the user's language, unless it is an op's."""
        return tr(self.name) if self.name in _PARTS else self.name


@dataclass
class Derivation:
    """`operands` pairs each input with the flat indices that count. `windows` are for drawing."""

    lines: list[Working]
    operands: list[tuple[RecordedTensor, np.ndarray]]
    windows: list[dict[str, Any]] = field(default_factory=list)
    factors: list[np.ndarray] = field(default_factory=list)


class Element:
    """One element of an op's first output, with what it takes to write numbers down."""

    def __init__(self, op: Event, index: tuple[int, ...], digits: int) -> None:
        self.op, self.index, self.digits, self.settings = op, index, digits, op.settings
        self.record: Any = op.op
        self.arrays: list[Any] = [
            x.array if isinstance(x, RecordedTensor) else x for x in op.inputs
        ]
        self.result = op.outputs[0].array[index]  # type: ignore[index]

    def number(self, value: Any) -> str:
        text = f"{float(value) + 0:.{self.digits}g}"
        return f"(−{text[1:]})" if text[0] == "-" else text

    def formula(self, **numbers: str) -> str:
        """The op's formula, with these numbers in the place of their names."""
        text = re.sub(r" \*\* 2\b|\*\*?|-", lambda sign: _TYPESET[sign[0]], self.record.formula)
        return _filled(text, numbers)

    def line(
        self, words: str, text: str | list[str], name: str = "", result: Any = None
    ) -> Working:
        short, full = (text, text) if isinstance(text, str) else text
        result = float(self.result if result is None else result)
        return Working(name or self.op.name, words, _tidy(short), _tidy(full), result)

    def terms(
        self, pattern: str, *columns: Any, around: str = "{}", joint: str = " + "
    ) -> list[str]:
        """`pattern` filled from the columns, again and again: cut short, and in full."""
        columns = tuple(np.ravel(column) for column in columns)
        count = len(columns[0])
        # Where a sum of products is cut short, terms of zero would tell nothing.
        telling = np.argsort(columns[0] == 0, kind="stable") if len(columns) > 1 else None

        def written(limit: int) -> str:
            chosen = slice(limit) if telling is None or limit >= count else np.sort(telling[:limit])
            rows = zip(*(column[chosen] for column in columns), strict=True)
            terms = [pattern.format(*map(self.number, row)) for row in rows]
            more = [tr("{count:,} more terms", count=count - limit)] * (count > limit)
            return around.format(joint.join(terms + more) or "0")

        return [written(count if count < 10 else _SHORT_TERMS), written(_MOST_TERMS)]

    def take(
        self, position: int, *index: Any
    ) -> tuple[np.ndarray, tuple[RecordedTensor, np.ndarray]]:
        """Elements of an input: their numbers, and their note for `Derivation.operands`."""
        value, index = self.op.inputs[position], tuple(np.broadcast_arrays(*index))
        flat = np.ravel_multi_index(index, value.shape) if index else 0
        return self.arrays[position][index], (value, np.ravel(flat))


def _tidy(text: str) -> str:
    """`f((−1))` needs only one pair of brackets."""
    return re.sub(
        r"(?<=[a-z]\()\((−[\w.+-]+)\)(?=[,)])|(?<=, )\((−[\w.+-]+)\)(?=[,)])", r"\1\2", text
    )


def _elementwise(at: Element) -> Derivation:
    numbers, operands = [], []
    for position, given in enumerate(at.op.inputs):
        if isinstance(given, RecordedTensor):
            own = at.index[len(at.index) - len(given.shape) :]
            given, operand = at.take(position, *np.minimum(own, np.subtract(given.shape, 1)))
            operands.append(operand)
        numbers.append(at.number(given))
    settings = {k: at.number(v) for k, v in at.settings.items() if isinstance(v, int | float)}
    given = dict(zip("abc" if len(numbers) > 1 else "x", numbers, strict=False)) | settings
    return Derivation([at.line(at.formula(), at.formula(**given))], operands)


def contraction(op: Event) -> tuple[Sequence[str], str] | None:
    """A product as `einsum` would write it: the letters of each input, and of the result."""
    if op.op is einstein._einsum:
        return op.settings["terms"], op.settings["result"]
    if op.op is None or op.op.kind != "product":
        return None
    ranks = [len(each.shape) - 2 for each in op.tensors]
    batch = string.ascii_uppercase[: max(ranks)]
    flips = (-1 if op.settings.get(f"transpose_{which}") else 1 for which in "ab")
    matrices = (letters[::flip] for letters, flip in zip(("ik", "kj"), flips, strict=True))
    terms = [batch[len(batch) - rank :] + x for rank, x in zip(ranks, matrices, strict=True)]
    return terms, batch + "ij"


def _product(at: Element) -> Derivation:
    terms, result = contraction(at.op) or ((), "")
    sizes = dict(sorted(zip("".join(terms), [n for x in at.arrays for n in x.shape], strict=True)))
    inner = [letter for letter in sizes if letter not in result]
    places: dict[str, Any] = dict(zip(result, at.index, strict=True))
    places |= zip(inner, np.indices([sizes[letter] for letter in inner]), strict=True)
    taken = [
        at.take(i, *(np.minimum(places[x], n - 1) for x, n in zip(term, array.shape, strict=True)))
        for i, (term, array) in enumerate(zip(terms, at.arrays, strict=True))
    ]
    factors = [np.ravel(each) for each in np.broadcast_arrays(*(numbers for numbers, _ in taken))]
    words = tr("the products over the letters that the result lacks, added up")
    if at.record.kind == "product":
        names = (
            (tr("the input"), tr("the weight"))
            if at.op.inputs[1].name
            else (tr("the first"), tr("the second"))
        )
        flips = terms[0][-1] != "k", terms[1][-1] == "k"
        words = tr(
            _PRODUCTS[flips], i=at.index[-2], first=names[0], j=at.index[-1], second=names[1]
        )
    line = at.line(words, at.terms(" × ".join(["{}"] * len(terms)), *factors))
    return Derivation([line], [operand for _, operand in taken], factors=factors)


def _embedding(at: Element) -> Derivation:
    *place, column = at.index
    row, ids = at.take(1, *place)
    words = tr(
        "the id {row} picks row {row} of the table, and this is its column {column}",
        row=row,
        column=column,
    )
    return Derivation(
        [at.line(words, f"table[{row}, {column}]")], [ids, at.take(0, row, column)[1]]
    )


def _recurrent(at: Element) -> Derivation:
    """One unit at one step: each gate, and then the states. The earlier state is taken as given."""
    (part, after, sample, unit), reverse = at.index, at.settings["reverse"]
    step, before = (after, after + 1) if reverse else (after - 1, after - 1)
    states, gates = (np.asarray(each.array) for each in at.op.outputs)
    if not 0 <= step < len(gates):
        return Derivation([], [at.take(2, part, sample, unit)[1]])
    old, new, size = states[:, before, sample], states[:, after, sample, unit], states.shape[3]
    if not at.arrays[1][step, sample]:
        words = tr("the sequence has ended, so the state stays as it is")
        return Derivation([at.line(words, at.number(at.result), STATES[part])], [])
    x, given = at.take(0, step, sample, np.arange(at.arrays[0].shape[2]))
    rows, operands = np.arange(unit, len(at.arrays[3]), size), [given]
    sums: list[list[list[str]]] = []  # for each gate: Wx and Uh, each as one number and in full
    for row in rows:
        sums.append([])
        for vector, weight, bias in ((x, 3, 5), (old[0], 4, 6)):
            w, first = at.take(weight, row, np.arange(len(vector)))
            b, second = at.take(bias, row)
            _, full = at.terms("{} × {}", vector, w, around=f"{{}} + {at.number(b)}")
            sums[-1].append([at.number(vector @ w + b), full])
            operands += [first, second]
    opened = gates[step, sample, unit::size]
    steps = _STEPS[at.settings["kind"]]
    numbers = {letter: value for (_, letter, _), value in zip(steps, opened, strict=False)}
    numbers |= {"h_old": old[0, unit], "c_old": old[-1, unit], "c": new[-1], "h": new[0]}
    written = {name: at.number(value) for name, value in numbers.items()}
    lines = []
    for gate, (name, letter, formula) in enumerate(steps):
        pairs = zip(*sums[gate], strict=True) if gate < len(sums) else [("", "")] * 2
        texts = [_filled(formula, written | {"Wx": a, "Uh": b}) for a, b in pairs]
        lines.append(at.line(f"{letter} = {formula}", texts, name, numbers[letter]))
    return Derivation(lines[:-1] if part else lines, operands)


def _filled(formula: str, numbers: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: numbers.get(word[0], word[0]), formula)


def _bias_add(at: Element) -> Derivation:
    (x, first), (bias, second) = at.take(0, *at.index), at.take(1, at.index[1])
    text = f"{at.number(x)} + {at.number(bias)}"
    return Derivation([at.line(tr("plus bias[{index}]", index=at.index[1]), text)], [first, second])


def _under_window(at: Element, channels: np.ndarray, transposed: bool = False) -> tuple[Any, Any]:
    """What the window covers as (channel, row, column), masked where it hangs over the edge."""
    window, places, inside = at.settings["window"], [], []
    for axis in (0, 1):
        taps = np.arange(window.kernel[axis]) * window.dilation[axis] - window.padding[2 * axis]
        position, step = at.index[2 + axis], window.stride[axis]
        place, rest = (
            np.divmod(position - taps, step) if transposed else (position * step + taps, 0)
        )
        places.append(place)
        inside.append((rest == 0) & (place >= 0) & (place < at.arrays[0].shape[2 + axis]))
    grid = np.broadcast_arrays(*np.ix_(channels, *places))
    real = np.broadcast_to(np.outer(*inside), grid[0].shape)
    patch = np.ma.masked_array(np.zeros(real.shape), ~real)
    patch[real], operand = at.take(0, at.index[0], *(each[real] for each in grid))
    return patch, operand


def _convolution(at: Element) -> Derivation:
    shape, out, transposed = at.arrays[1].shape, at.index[1], at.record is not kernel_ops.conv2d
    filters = shape[0] // at.settings["groups"]  # in each group
    taps = np.arange(shape[2]), np.arange(shape[3])
    if transposed:
        group, own = divmod(out, shape[1])
        channels = group * filters + np.arange(filters)
        rows, *rest = np.ix_(channels, *taps)
        weights, second = at.take(1, rows, own, *rest)
    else:
        channels = out // filters * shape[1] + np.arange(shape[1])
        weights, second = at.take(1, out, *np.ix_(np.arange(shape[1]), *taps))
    patch, first = _under_window(at, channels, transposed)
    x = patch.filled(0)
    windows = [
        {
            "channel": int(channel),
            "input": part,
            "weight": w,
            "sum": float((part.filled(0) * w).sum()),
        }
        for channel, part, w in zip(channels, patch, weights, strict=True)
    ]
    words = tr(
        "each input under the window times its weight in filter {filter}, added up", filter=out
    )
    return Derivation([at.line(words, at.terms("{} × {}", x, weights))], [first, second], windows)


def _pooling(at: Element) -> Derivation:
    patch, operand = _under_window(at, np.array(at.index[1:2]))
    if at.record is kernel_ops.max_pool:
        text = at.terms("{}", patch.compressed(), around="max({})", joint=", ")
        line = at.line(tr("the largest number under the window"), text)
    else:
        count = 1 / at.settings["scale"]
        text = at.terms("{}", patch.compressed(), around=f"({{}}) / {count:.12g}")
        words = tr("the sum under the window") if count == 1 else tr("the mean under the window")
        line = at.line(words, text)
    return Derivation([line], [operand], [{"channel": at.index[1], "input": patch[0]}])


def _along(at: Element, axes: Sequence[int], index: Sequence[int]) -> tuple[Any, Any]:
    """The first input at `index`, but all along `axes`."""
    ranges = [
        range(n) if axis in axes else [index[axis]] for axis, n in enumerate(at.arrays[0].shape)
    ]
    return at.take(0, *np.ix_(*ranges))


def _reduction(at: Element) -> Derivation:
    rank, axes = at.arrays[0].ndim, at.settings["axis"]
    axes = range(rank) if axes is None else [int(axis) % rank for axis in np.ravel(axes)]
    kept = iter(at.index)
    index = (
        at.index if len(at.index) == rank else [0 if a in axes else next(kept) for a in range(rank)]
    )
    x, operand = _along(at, axes, index)
    how = at.record.formula
    around = {"sum": "{}", "mean": f"({{}}) / {x.size}"}.get(how)
    text = at.terms("{}", x, around=around or f"{how}({{}})", joint=" + " if around else ", ")
    words = {
        "sum": tr_later("the sum of {count:,} numbers"),
        "mean": tr_later("the mean of {count:,} numbers"),
        "max": tr_later("the largest of {count:,} numbers"),
        "min": tr_later("the smallest of {count:,} numbers"),
    }.get(how, tr_later("the {result} of {count:,} numbers"))
    return Derivation([at.line(tr(words, count=x.size, result=how), text)], [operand])


def _softmax(at: Element) -> Derivation:
    """Also its logarithm, and the cross-entropy, which is minus that at the label."""
    index, operands = at.index, []
    if len(at.arrays) > 1:
        label, operand = at.take(1, *at.index)
        index, operands = (*at.index, int(label)), [operand]
    x, operand = _along(at, [at.settings.get("axis", 1)], index)
    own, top = at.number(at.arrays[0][index]), float(x.max())
    shift = top if 30 < abs(top) < math.inf else 0  # the result is the same, and exp stays in range
    power = f"exp({{}} − {at.number(shift)})" if shift else "exp({})"
    with np.errstate(all="ignore"):
        total = np.exp(x.astype(np.float64) - shift).sum()
    share = f"{power.format(own)} / {at.number(total)}"
    words = {
        "share": tr("this score's share of the total"),
        "log(share)": tr("the logarithm of this score's share"),
        "-log(share)": tr("−log of the share of the label, {label}", label=index[-1]),
    }.get(at.record.formula, at.formula())
    text = at.formula(share=share)
    first = at.line(tr("exp of every score, added up"), at.terms(power, x), "total", total)
    return Derivation([first, at.line(words, text)], [operand, *operands])


def _statistics(at: Element, axes: Sequence[int], over: str) -> tuple[list, list, Any]:
    """The lines for the first input's mean and variance along `axes`, the two, and the operand."""
    x, operand = _along(at, axes, at.index)
    mean, variance, each = x.mean(dtype=np.float64), x.var(dtype=np.float64), f"({{}}) / {x.size}"
    squares = at.terms(f"({{}} − {at.number(mean)})²", x, around=each)
    first = at.line(over, at.terms("{}", x, around=each), "mean", mean)
    return (
        [first, at.line(over, squares, "variance", variance)],
        [mean, variance],
        operand,
    )


def _normalization(at: Element) -> Derivation:
    if len(at.arrays) > 1:
        return _batch_norm(at)
    lines, both, operand = _statistics(at, at.settings["axis"], tr("of the numbers in this group"))
    template, numbers = "({} − {}) / sqrt({} + {})", [at.arrays[0][at.index], *both]
    text = template.format(*map(at.number, [*numbers, at.settings["eps"]]))
    words = template.format("x", "mean", "variance", "eps")
    return Derivation([*lines, at.line(words, text)], [operand])


def _batch_norm(at: Element) -> Derivation:
    channel, lines = at.index[1], list[Any]()
    taken = [at.take(0, *at.index), *(at.take(i, channel) for i in range(1, len(at.arrays)))]
    numbers, operands = [number for number, _ in taken], [operand for _, operand in taken]
    if at.record is kernel_ops.batch_norm:
        axes = [axis for axis in range(len(at.index)) if axis != 1]
        over = tr("of channel {channel}, over the whole batch", channel=channel)
        lines, both, operands[0] = _statistics(at, axes, over)
        numbers = [*numbers, *map(np.asarray, both)]
    template = "({0} − {3}) / sqrt({4} + {5}) × {1} + {2}"
    moving = "" if lines else "moving_"
    words = template.format("x", "gamma", "beta", f"{moving}mean", f"{moving}variance", "eps")
    text = template.format(*map(at.number, [*numbers, at.settings["eps"]]))
    return Derivation([*lines, at.line(words, text, "BatchNorm")], operands)


def _weighed(at: Element) -> Derivation:
    every = np.indices(at.arrays[0].shape) if at.settings.get("add_up") else at.index
    (losses, first), (shares, second) = at.take(0, *every), at.take(1, *every)
    text = at.terms("{} × {}", np.where(shares == 0, 0, losses), shares)
    return Derivation([at.line(tr("each sample's loss times its share"), text)], [first, second])


_BY_OP = {einstein._einsum: _product, embedding_op: _embedding}
_BY_KIND = {
    "product": _product, "convolution": _convolution, "pooling": _pooling, "bias": _bias_add,
    "normalization": _normalization, "weighting": _weighed, "recurrent": _recurrent,
}  # fmt: skip
_BY_FORMULA = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    "reduction": _reduction,
    "softmax": _softmax,
}


def derivation_for(op: Op) -> Callable[[Element], Derivation] | None:
    """How to write out an element of this op's output, if that is known."""
    known = _BY_OP.get(op) or _BY_KIND.get(op.kind)
    return known or (_BY_FORMULA.get(op.kind) if op.formula else None)
