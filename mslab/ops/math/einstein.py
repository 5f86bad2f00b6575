"""Einstein summation: products and sums over axes that are named by letters."""

import math
import string
from typing import Any

import numpy as np

from mslab.dispatch import Op
from mslab.kernels import sums
from mslab.ops.arguments import as_tensor, promote
from mslab.ops.define import primitive
from mslab.ops.math.matrix import diagonal
from mslab.tensor import Tensor


def _contract(*arrays: np.ndarray, terms: tuple[str, ...], result: str) -> np.ndarray:
    large = max(array.size for array in arrays) > 1000  # then planning for BLAS pays off
    sizes = dict(sorted(zip("".join(terms), [n for x in arrays for n in x.shape], strict=True)))
    operands = promote(*arrays)
    dtype = operands[0].dtype
    wide = sums.accumulator(
        dtype, math.prod(n for letter, n in sizes.items() if letter not in result)
    )
    operands = [x.astype(wide, copy=False) for x in operands]
    total = np.einsum(f"{','.join(terms)}->{result}", *operands, optimize=large)
    return total.astype(dtype, copy=False)


def _contract_grads(g: Tensor, out: Tensor, *xs: Tensor, terms: tuple, result: str) -> list[Tensor]:
    """An operand's gradient is the same sum, with that operand and the result exchanged."""
    grads = []
    for i, term in enumerate(terms):
        others = (result, *terms[:i], *terms[i + 1 :])
        shared = "".join(letter for letter in term if letter in "".join(others))
        part = _einsum(g, *xs[:i], *xs[i + 1 :], terms=others, result=shared)
        sizes = dict(zip(shared, part.shape, strict=True))
        grads.append(part.reshape([sizes.get(letter, 1) for letter in term]))
    return grads


_einsum: Op = Op("Einsum", _contract, joint=_contract_grads)


def _spelt_out(equation: str, operands: tuple[Tensor, ...]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with unused letters in place of `...`."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise ValueError(f"{equation!r} names {len(terms)} tensors, but got {len(operands)}.")
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if left.count(letter) == 1))
        result = result.replace(",", "")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    counts = [
        x.ndim - len(t) + 3 if "..." in t else 0 for t, x in zip(terms, operands, strict=True)
    ]
    terms = [t.replace("...", spare[:n][::-1]) for t, n in zip(terms, counts, strict=True)]
    if [len(term) for term in terms] != [x.ndim for x in operands]:
        raise ValueError(f"{equation!r} does not fit the shapes {[x.shape for x in operands]}.")
    return terms, result.replace("...", spare[: max(counts)][::-1])


def _without_repeats(term: str, x: Tensor) -> tuple[str, Tensor]:
    """A letter that occurs twice in one operand stands for a diagonal."""
    for letter in term:
        if term.count(letter) > 1:
            first = term.index(letter)
            second = term.index(letter, first + 1)
            if x.shape[first] != x.shape[second]:
                raise ValueError(f"The axes named {letter!r} differ in size: {x.shape}.")
            rest = term.replace(letter, "", 2) + letter
            return _without_repeats(rest, diagonal(x, 0, first, second))
    return term, x


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply, and sum over the letters that the result lacks: "ij,jk->ik" is `a @ b`."""
    terms, result = _spelt_out(equation, tuple(as_tensor(x, "einsum") for x in operands))
    plain_terms, tensors = zip(*map(_without_repeats, terms, operands), strict=True)
    return _einsum(*tensors, terms=plain_terms, result=result)


Einsum = primitive(lambda operands, *, equation: einsum(equation, *operands), "Einsum")
