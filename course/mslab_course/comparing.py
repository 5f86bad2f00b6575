"""Comparing a learner's result with the right one, and putting the difference into words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mslab._base.translation import tr

_NUMBERS = ("builtins", "fractions", "decimal")  # the modules whose comparisons are trusted


def plain(value: Any) -> Any:
    """The value with NumPy arrays in the place of tensors."""
    if type(value) in (list, tuple):
        return type(value)(plain(each) for each in value)
    return value.asnumpy() if hasattr(value, "asnumpy") and not isinstance(value, type) else value


def same(got: Any, wanted: Any, rtol: float, *, squeezed: bool = False) -> bool:
    """Whether shapes and values agree. With `squeezed`, axes of length 1 do not count."""
    try:
        got, wanted = np.asarray(plain(got)), np.asarray(plain(wanted))
        if squeezed:
            got, wanted = got.squeeze(), wanted.squeeze()
        if got.shape != wanted.shape:
            return False
        if got.dtype.kind == "O" and wanted.dtype.kind != "O":
            got = np.array(got.tolist())
            if not all(type(each).__module__ in _NUMBERS for each in got.ravel().tolist()):
                return False  # an object may claim to equal anything
        if wanted.dtype.kind == "f":
            return np.allclose(got, wanted, rtol=rtol, atol=rtol / 100, equal_nan=True)
        return np.array_equal(got, wanted)
    except (TypeError, ValueError):  # not numbers at all
        return False


def shown(value: Any) -> str:
    value = plain(value)
    text = " ".join((repr(value) if isinstance(value, str) else str(value)).split())
    text = text if len(text) <= 120 else f"{text[:120]}…"
    text = f"`{text.replace('`', '')}`"
    has_axes = isinstance(value, np.ndarray) and value.ndim
    return tr("{value} (shape {shape})", value=text, shape=value.shape) if has_axes else text


def difference(got: Any, wanted: Any, rtol: float) -> str:
    """How two unequal values differ: what can be seen, with no guess at the code behind it."""
    ours, theirs, kind = _numbers(wanted), _numbers(got), type(got).__name__
    if callable(got) and not callable(wanted):
        return tr("That is a function or a layer, not its result. It takes brackets to call it.")
    if ours is None:
        if type(got) is not type(wanted):
            return tr(
                "The result has the type `{kind}`, and should have `{wanted}`.",
                kind=kind,
                wanted=type(wanted).__name__,
            )
        return tr("The type is right, but the content differs.")
    if theirs is None:
        return tr(
            "The result should be numbers of one shape, and this `{kind}` is something else.",
            kind=kind,
        )
    if theirs.shape == ours.shape:
        with np.errstate(all="ignore"):
            return next(_in_value(theirs, ours, rtol))
    if isinstance(got, list | tuple) and len(got) == 1 and theirs.shape[1:] == ours.shape:
        if same(theirs[0], ours, rtol):
            return tr("The numbers are right, but they are wrapped in a `{kind}`.", kind=kind)
        return tr("The numbers are wrapped in a `{kind}`, and they differ too.", kind=kind)
    return _in_shape(theirs, ours, rtol)


def _numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(plain(value))
    except (TypeError, ValueError):
        return None
    return array.astype(float) if array.dtype.kind in "biuf" else None


def _in_shape(got: np.ndarray, wanted: np.ndarray, rtol: float) -> str:
    if same(got, wanted, rtol, squeezed=True):
        if got.ndim > wanted.ndim:
            return tr(
                "The numbers are right, but there is an axis of length 1 too many. "
                "`keep_dims=True` or a slice can leave one behind."
            )
        return tr(
            "The numbers are right, but an axis of length 1 is missing or in the wrong place."
        )
    if same(got.T, wanted, rtol):
        return tr("The numbers are right, but their axes are in reverse order.")
    if same(got.ravel(), wanted.ravel(), rtol):
        return tr("The numbers are right, but their shape is not.")
    if not got.size:
        return tr("The result is empty.")
    if not wanted.ndim:
        return tr("The result should be one number, with no axes.")
    if got.size == 1:
        return tr("The result is one number, where there should be several.")
    if got.size < wanted.size:
        return tr("The shape is wrong: the result holds too few numbers.")
    if got.size > wanted.size:
        return tr("The shape is wrong: the result holds too many numbers.")
    return tr("The result holds as many numbers as it should, but in another shape.")


def _in_value(got: np.ndarray, wanted: np.ndarray, rtol: float) -> Iterator[str]:
    """What is true of two arrays of one shape, the most telling first."""
    if (~np.isfinite(got) & np.isfinite(wanted)).any():
        yield tr("The result holds `nan` or `inf`, as a division by 0 or an overflow gives.")
    if same(-got, wanted, rtol):
        yield tr("The size is right, but the sign is not.")
    if got.size == 1:
        yield tr("The result is too large.") if got > wanted else tr("The result is too small.")
    if not got.any():
        yield tr("All the numbers are 0.")
    if same(got, np.floor(wanted), 0) or same(got, np.trunc(wanted), 0):
        yield tr("The numbers have lost their fractions, as `//` or a type of whole numbers does.")
    if same(np.sort(got, None), np.sort(wanted, None), rtol):
        yield tr("These are the right numbers, but in other places.")
    if np.unique(wanted).size > 2:  # with fewer, a pattern may be chance
        factor, shift = (got * wanted).sum() / (wanted * wanted).sum(), (got - wanted).mean()
        if same(got, factor * wanted, rtol):
            yield tr("Each number is {factor:.4g} times what it should be.", factor=factor)
        if same(got, wanted + shift, rtol):
            yield tr("Each number is off by the same amount, {shift:+.4g}.", shift=shift)
    off = ~np.isclose(got, wanted, rtol=rtol, atol=rtol / 100, equal_nan=True)
    at = np.unravel_index(np.argmax(off if off.any() else got != wanted), got.shape)
    yield tr(
        "The shape is right, but not all the numbers are. At `{place}` there "
        "should be {wanted:.6g}, and there is {got:.6g}.",
        place=[int(n) for n in at],
        wanted=wanted[at],
        got=got[at],
    )
