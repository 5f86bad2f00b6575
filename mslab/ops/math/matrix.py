"""Products of vectors and matrices, and other linear algebra."""

import functools
import math
from typing import Any, NoReturn

import numpy as np

from mslab._base.facts import wrong_type
from mslab.dispatch import Op
from mslab.kernels.matrix import batch_matmul
from mslab.ops import expect
from mslab.ops.arguments import as_axes, as_axis, as_tensor
from mslab.ops.define import method, primitive
from mslab.ops.math.comparison import where
from mslab.ops.nn import kernel_ops
from mslab.ops.precision import will_match
from mslab.tensor import Tensor

_batch_matmul: Op = Op(
    "BatchMatMul",
    batch_matmul,
    lambda g, out, a, b: _batch_matmul(g, b.mT),
    lambda g, out, a, b: _batch_matmul(a.mT, g),
    kind="product",
    doc="Each output is one row times one column, added up.",
)
_inverse = Op("MatrixInverse", np.linalg.inv, lambda g, out, x: -(out.mT @ g @ out.mT))
_determinant = Op(
    "MatrixDeterminant",
    np.linalg.det,
    lambda g, out, x: (g * out)[..., None, None] * _inverse(x).mT,
)


def _check_dtypes(who: str, a: Any, b: Any) -> None:
    if as_tensor(a, who)._data.dtype != as_tensor(b, who)._data.dtype and not will_match(a, b):
        raise wrong_type(
            f"{who} needs two tensors of one dtype, but got {a.dtype} and {b.dtype}. "
            "Convert one of them, for example with x.astype(mindspore.float32).",
            a.dtype,
            b.dtype,
        )


def _mismatch(a: tuple[int, ...], b: tuple[int, ...]) -> str:
    return (
        f"The shapes {a} and {b} cannot be multiplied: "
        "the first needs as many columns as the second has rows."
    )


@method("matmul", "__matmul__")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product `input @ other`. Vectors and batches of matrices work as in NumPy.

    `output[i, j] = sum(input[i, :] * other[:, j])`, so (n, k) and (k, m) give (n, m).

    >>> print(ops.matmul(Tensor([[1.0, 2.0]]), Tensor([[1.0, 0.0, 3.0], [0.0, 1.0, 4.0]])))
    [[ 1.  2. 11.]]
    """
    _check_dtypes("matmul", input, other)
    a, b = input.shape, other.shape
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise RuntimeError(_mismatch(a, b))
    if len(b) == 1:
        return matmul(input, other.reshape(b[0], 1)).reshape(a[:-1])
    if len(a) == 1:
        return matmul(input.reshape(1, a[0]), other).reshape((*b[:-2], b[-1]))
    if len(b) > 2 or input._data.dtype.kind != "f":
        return _batch_matmul(input, other)
    if len(a) > 2:  # one tall matrix is quicker than a batch of small ones
        return matmul(input.reshape(math.prod(a[:-1]), a[-1]), other).reshape(*a[:-1], b[1])
    return kernel_ops.matmul(input, other, transpose_a=False, transpose_b=False)


def _matmul_2d(
    a: Tensor, b: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """The product of two matrices, either of which may first be transposed."""
    _check_dtypes("MatMul", a, b)
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"MatMul is for matrices, but got {a.shape} and {b.shape}. Use matmul.")
    left, right = a.shape[:: -1 if transpose_a else 1], b.shape[:: -1 if transpose_b else 1]
    if left[1] != right[0]:
        raise ValueError(_mismatch(left, right))
    if a._data.dtype.kind != "f":
        return _batch_matmul(a.T if transpose_a else a, b.T if transpose_b else b)
    return kernel_ops.matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


def _matmul_batches(
    a: Tensor, b: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """The products of two batches of matrices, either of which may first be transposed."""
    _check_dtypes("BatchMatMul", a, b)
    if a.ndim < 2 or b.ndim < 2:
        raise ValueError(f"BatchMatMul is for batches of matrices: got {a.shape} and {b.shape}.")
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(_mismatch(a.shape, b.shape))
    return matmul(a, b)


@method()
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return _matmul_2d(input, mat2)


@method()
def bmm(input_x: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices."""
    return _matmul_batches(input_x, mat2)


@method()
def mv(mat: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    if (as_tensor(mat, "mv").ndim, as_tensor(vec, "mv").ndim) != (2, 1):
        raise ValueError(f"mv takes a matrix and a vector, but got {mat.shape} and {vec.shape}.")
    return _matmul_2d(mat, vec.expand_dims(1)).squeeze(1)


@method()
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`."""
    return beta * input + alpha * matmul(mat1, mat2)


@method()
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`addmm` for each matrix of a batch."""
    return addmm(input, batch1, batch2, beta=beta, alpha=alpha)


def batch_dot(x1: Tensor, x2: Tensor, axes: Any = None) -> Tensor:
    """`tensor_dot` for each sample of two batches, over one axis of each."""
    default = (x1.ndim - 1, max(x2.ndim - 2, 1))
    left, right = default if axes is None else np.broadcast_to(axes, 2).tolist()
    a, b = x1.moveaxis(left, -1), x2.moveaxis(right, 1)
    product = bmm(a.reshape(len(a), -1, a.shape[-1]), b.reshape(*b.shape[:2], -1))
    return product.reshape(len(a), *(a.shape[1:-1] + b.shape[2:] or (1,)))


def tensor_dot(x1: Tensor, x2: Tensor, axes: Any) -> Tensor:
    """Multiply and sum over pairs of axes: two lists of them, or the last n with the first n."""
    _check_dtypes("tensor_dot", x1, x2)
    pair = (list(range(-axes, 0)), list(range(axes))) if isinstance(axes, int) else axes
    left, right = (
        [as_axis(axis, x.ndim) for axis in np.ravel(listed)]
        for x, listed in zip((x1, x2), pair, strict=True)
    )
    shared = [x1.shape[axis] for axis in left]
    if shared != [x2.shape[axis] for axis in right]:
        raise ValueError(f"Axes {left} of {x1.shape} do not match axes {right} of {x2.shape}.")
    a = x1.permute([axis for axis in range(x1.ndim) if axis not in left] + left)
    b = x2.permute(right + [axis for axis in range(x2.ndim) if axis not in right])
    rows, columns, inner = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(shared)
    product = a.reshape(math.prod(rows), inner) @ b.reshape(inner, math.prod(columns))
    return product.reshape(rows + columns)


@method()
def dot(input: Tensor, other: Tensor) -> Tensor:
    """Multiply and sum over the last axis of `input` and the last but one of `other`."""
    if as_tensor(input, "dot").ndim < 2 or as_tensor(other, "dot").ndim < 2:
        raise ValueError(
            f"dot needs two axes or more, but got {input.shape} and {other.shape}. "
            "For vectors, use matmul."
        )
    return tensor_dot(input, other, (-1, -2))


@method()
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Multiply and sum over the last axis of each."""
    return tensor_dot(input, other, (-1, -1)) if input.ndim and other.ndim else input * other


@method("outer", "ger")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of all products of an element of `input` with one of `vec2`."""
    if (input.ndim, vec2.ndim) != (1, 1):
        raise ValueError(f"outer takes two vectors, but got {input.shape} and {vec2.shape}.")
    return input.expand_dims(1) * vec2


@method()
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`: by default the first axis of size 3."""
    if 3 not in input.shape or (dim is not None and input.shape[dim] != 3):
        raise ValueError(f"cross needs an axis of size 3, but the shape is {input.shape}.")
    dim = input.shape.index(3) if dim is None else dim
    return input.roll(-1, dim) * other.roll(1, dim) - input.roll(1, dim) * other.roll(-1, dim)


@method()
def inverse(input: Tensor) -> Tensor:
    """The inverse of a square matrix, or of each in a batch."""
    return _inverse(input)


@method()
def matrix_power(input: Tensor, n: int) -> Tensor:
    """A square matrix multiplied by itself `n` times."""
    if n == 0:
        return Tensor(np.eye(input.shape[-1]), input.dtype).broadcast_to(input.shape)
    return functools.reduce(matmul, [input if n > 0 else inverse(input)] * abs(n))


@method()
def det(input: Tensor) -> Tensor:
    """The determinant of a square matrix, or of each in a batch."""
    return _determinant(input)


def _no_gradient(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("mslab has no gradient of svd. Wrap its input in stop_gradient.")


def _svd_factors(x: np.ndarray, *, full: bool) -> tuple[np.ndarray, ...]:
    u, s, vh = np.linalg.svd(x, full)
    return s, u, vh.swapaxes(-1, -2)


_svd = Op("Svd", _svd_factors, _no_gradient)


@method()
def svd(input: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """The singular values `s`, or with `compute_uv` (s, u, v), where `u * s @ v.T` is `input`."""
    parts = _svd(expect.floats("svd", input), full=full_matrices)
    return parts if compute_uv else parts[0]


@primitive
def Svd(input: Tensor, *, full_matrices: bool = False, compute_uv: bool = True) -> tuple:
    """(s, u, v) as from `svd`. They are all there, whatever `compute_uv` says."""
    return svd(input, full_matrices)


def _below(who: str, x: Tensor, diagonal: int) -> Tensor:
    if as_tensor(x, who).ndim < 2:
        raise ValueError(f"Only a matrix has a triangle, but the shape is {x.shape}.")
    return Tensor(np.tri(x.shape[-2], x.shape[-1], diagonal, bool))


@method()
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle: zeros above the given diagonal."""
    return where(_below("tril", input, diagonal), input, False)


@method()
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle: zeros below the given diagonal."""
    return where(_below("triu", input, diagonal - 1), False, input)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of two axes, as the last axis of the result."""
    x = input.moveaxis(as_axes((dim1, dim2), input.ndim), (-2, -1))
    return x[(..., *np.nonzero(np.eye(x.shape[-2], x.shape[-1], offset)))]


@method()
def diag(input: Tensor) -> Tensor:
    """A matrix with the vector `input` on its diagonal. In general, the shape is doubled."""
    on_diagonal = Tensor(np.eye(input.size, dtype=bool))
    return where(on_diagonal, input.flatten(), False).reshape(input.shape * 2)


@method()
def trace(
    input: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None
) -> Tensor:
    """The sum of a matrix's diagonal."""
    return diagonal(input, offset, axis1, axis2).sum(-1, dtype or input.dtype)


ger, matrix_determinant = outer, det
method("diagonal")(lambda x, offset=0, axis1=0, axis2=1: diagonal(x, offset, axis1, axis2))

MatMul = primitive(_matmul_2d, "MatMul")
BatchMatMul = primitive(_matmul_batches, "BatchMatMul")
MatrixInverse = primitive(
    lambda x, *, adjoint=False: inverse(x.mT if adjoint else x), "MatrixInverse"
)
Tril = primitive(tril, "Tril", diagonal=0)
Triu = primitive(triu, "Triu", diagonal=0)
Diag = primitive(diag, "Diag")
Trace = primitive(trace, "Trace")
