"""Arithmetic, comparisons, reductions, statistics and products."""

import numpy as np

from oracle.expressions import ARRAYS, NAMES, add
from oracle.table import Table, ms, sample

table = Table()

# These are checked against finite differences too.
SMOOTH = """
x + v; col - v; x * col; x / pos; pos ** x; x ** 2; x ** 3; 2 ** x; 1 - x; 2 / pos; -x; abs(x)
x * s; x * i; x + mask; x % pos; ops.fmod(x, pos); ops.add(x, y); x.add(y, alpha=2); ops.sub(x, v)
ops.mul(x, 2); ops.div(x, pos); ops.pow(pos, 0.5); ops.maximum(x, v); ops.minimum(x, 0.5)
ops.atan2(x, y); ops.logaddexp(x, y); ops.hypot(x, y); ops.addn([x, y, x]); ops.lerp(x, y, 0.3)
ops.addcmul(x, y, pos, s); ops.addcdiv(x, y, pos, s); ops.xlogy(x, pos)
ops.Add()(x, v); ops.Sub()(x, 1); ops.Mul()(x, y); ops.RealDiv()(x, pos); ops.Div()(x, pos)
ops.Pow()(pos, 2.0); ops.Maximum()(x, y); ops.Minimum()(x, y); ops.AddN()((x, y))
ops.SquaredDifference()(x, v); ops.FloorMod()(x, pos); ops.DivNoNan()(x, pos)
ops.neg(x); ops.Abs()(x); ops.Square()(x); ops.reciprocal(pos); pos.sqrt(); ops.rsqrt(pos)
ops.Exp()(x); ops.exp2(x); ops.expm1(x); ops.log(pos); ops.log1p(pos); ops.log2(pos); ops.log10(pos)
ops.Sin()(x); ops.Cos()(x); ops.tan(unit); ops.sinh(x); ops.cosh(x); ops.asin(unit); ops.acos(unit)
ops.atan(x); ops.asinh(x); ops.acosh(pos + 1); ops.atanh(unit); ops.erf(x); ops.erfc(x)
ops.deg2rad(x); ops.rad2deg(x); ops.logit(unit); ops.frac(x); ops.sign(x) * x; ops.floor(x) + x
ops.where(mask, x, v); ops.where(x > 0, x, 0); ops.Select()(mask, x, y); x.masked_fill(mask, -9.0)
x.where(mask, y); x.select(mask, y); ops.clamp(x, -1, 1); x.clip(min=0); ops.clip(x, max=0.5)
ops.clip_by_value(x, -0.5, 0.5); ops.clip_by_global_norm((x, v), 1.0)
ops.clip_by_global_norm((x, v), 100.0)
x.sum(); x.sum(1); x.sum(axis=-1, keepdims=True); cube.sum((0, 2)); x.sum(dim=0, keepdim=True)
s.sum(); ops.sum(x, 0); ops.ReduceSum(True)(x, 1); ops.ReduceSum()(x); ops.reduce_sum(x, 0)
x.mean(); x.mean(0); x.mean(axis=1, keep_dims=True); ops.mean(cube, (1, -1))
ops.ReduceMean()(x, -1); x.prod(); ops.prod(x, 1); ops.ReduceProd(keep_dims=True)(x, 0)
ops.logsumexp(x, 1); x.max(); x.max(axis=1); x.max(1); x.max(dim=0, keepdim=True); x.min()
x.min(axis=0, keepdims=True); x.min(-1); ops.max(x); ops.max(x, 1); ops.min(x, 0, True)
ops.amax(cube, (0, 1)); ops.amin(x, 1); ops.ReduceMax()(x, 1); ops.ReduceMin()(x)
ops.ArgMaxWithValue(1)(x); ops.ArgMinWithValue()(x); x.std(); x.std(1); x.var(axis=0, ddof=1)
ops.std(x, 1, 1, True); ops.var(x); ops.var_mean(x, 1); ops.std_mean(x, 0); x.cumsum(1)
x.cumsum(axis=0); ops.cumsum(cube, -2); ops.cumprod(w, 1)
ops.CumSum(exclusive=True, reverse=True)(x, 1); ops.CumProd(True)(x, 1); ops.diff(w); ops.norm(v)
ops.norm(x); ops.norm(v, 1); ops.norm(x, dim=1); x.norm(2, 0, True); ops.norm(x, 'fro')
ops.norm(v, np.inf); ops.norm(v, 3); ops.norm(x, 1); ops.norm(x, np.inf); ops.dist(x, y)
ops.cdist(x, sq); ops.cosine_similarity(x, y); x @ w; v @ w; x @ v; v @ u; cube @ x; x @ cube
cube @ cube.swapaxes(1, 2); ops.matmul(v, cube); ops.MatMul(transpose_a=True)(x, y)
ops.MatMul(False, True)(x, y); ops.mm(x, w); ops.bmm(cube, cube.swapaxes(1, 2))
ops.BatchMatMul(transpose_b=True)(cube, cube); ops.dot(x, cube); ops.inner(v, u); ops.inner(x, sq)
ops.outer(v, u); ops.tensor_dot(x, w, 1); ops.addmm(x, y, sq)
ops.tensor_dot(cube, x, ((0, 1), (0, 1))); ops.inverse(sq); ops.det(sq); ops.cross(x, y)
ops.batch_dot(cube, cube, 1); ops.batch_dot(x, y); ops.batch_dot(x, cube)
ops.vector_norm(cube, 3, (0, 2)); ops.tril(w); ops.triu(w, 1); sq.tril(-1); ops.trace(sq)
ops.diagonal(w, 1); ops.diag(v)
"""
add(table, SMOOTH, gradients=True)

# Gradients at ties, kinks and zeros.
add(
    table,
    """
    ties.max(); ties.max(axis=1); ties.max(1); ops.amin(ties, 1); ops.ReduceMax()(ties, 1)
    abs(ties); ops.maximum(ties, ties * 0); ops.minimum(ties, 0); ops.clamp(ties, 0, 3)
    ties.prod(1); ties ** 2; ops.clip_by_value(ties, 0, 3); ops.max(ties); empty * v; empty.sum(0)
    """,
    gradients=True,
)

add(
    table,
    """
    x // pos; i // 2; i % 3; i / 2; i * 0.5; i + k; i ** 2; (j + 1) ** -1; i - 1; 7 // (j + 1)
    mask + 1; x + [1, 2, 3]; ops.add(1, 2); ops.RealDiv()(i, j + 2)
    ops.div(i, 2, rounding_mode='trunc'); ops.div(x, pos, rounding_mode='floor'); ops.fmod(i, 3)
    x / 0; ops.DivNoNan()(x, ties); ops.ceil(x); ops.round(ties / 2); ops.trunc(x); ops.sign(i)
    ops.sqrt(j); ops.abs(i); ops.square(i); ops.log(odd); ops.sqrt(odd)
    ops.nan_to_num(odd, 0.0, 9.0, -9.0); odd + odd; ops.isnan(odd); ops.isinf(odd)
    ops.isfinite(odd); odd == odd; odd > 0; x > y; x >= v; x < 0; i <= 2.5; i == j; i != 3; 0 < x
    x == None; x != None; ops.equal(i, 3); ops.Greater()(x, y); ops.Less()(x, 0); ops.Equal()(i, j)
    ops.NotEqual()(i, j); ops.ge(i, j); ops.LogicalNot()(mask); ops.LogicalAnd()(mask, x > 0)
    ops.logical_or(mask, x > 0); ~mask; ops.logical_xor(mask, x > 0); mask & (x > 0); mask | (x > 0)
    i & j; i ^ j; ops.invert(i); ops.isclose(x, x + 1e-7); ops.where(mask, 1, 0)
    ops.where(mask, 1.0, 0); ops.where(mask, x, i); i.clamp(0, 3)
    ops.clip_by_value([x, v], 0.0, 1.0); ops.clip_by_norm([x, v], 1.0)
    ops.clip_by_global_norm([x, v], 0.5); ops.clip_by_norm(pos, 1.0, 1.0); i.sum(); mask.sum()
    i.sum(dtype=ms.float32); ops.ReduceSum()(i); i.mean(); i.mean(1); i.prod(0); mask.all()
    mask.any(1); ops.all(mask, 0, True); ops.any(x > 0); ops.ReduceAll()(mask, 1); ties.argmax()
    ties.argmax(1); ties.argmax(axis=0); ties.argmin(dim=1); ops.argmax(x, 1, True)
    ops.argmin(x, -1); ops.Argmax()(ties); ops.Argmin(0)(x); ops.count_nonzero(i); i.max(); i.min(1)
    x.max(axis=1, return_indices=True); ops.aminmax(x); x.ptp(); ops.nansum(odd[::3])
    ops.nanmean(odd[::3]); empty.mean(1); empty @ w; empty.T @ empty; i.cumsum(1); mask.cumsum(0)
    x.cumsum(); ops.norm(x, 2); ops.norm(x, 'nuc'); ops.norm(i); ops.cummax(ties, 1)
    ops.cummin(i, 0); ops.heaviside(ties, x); ops.isposinf(odd); ops.isneginf(odd)
    ops.matrix_power(sq[None], -2); (j * 3).std(); x.std(dim=1, correction=1)
    x.argmax_with_value(1); i @ i.T; ops.tril(mask); x.sum(1, True); x.mean(dim=1, keepdim=True)
    x.std(dim=1)
    """,
)


def _each_of(module, names, *arrays):
    def case():
        found = [getattr(module, name) for name in names.split()]
        functions = [each() if isinstance(each, type) else each for each in found]
        return {
            n: f(*map(ms.Tensor, arrays)) for n, f in zip(names.split(), functions, strict=True)
        }

    table.add(f"{'ops' if module is ms.ops else 'numpy'}: {names}", case)


# The other spellings of the same ops.
for _module, _names, _inputs in [
    (ms.ops, "ACos Asin Asinh Atan Atanh Ceil Cosh Erf Erfc Expm1 Floor Inv Log Log1p", "unit"),
    (ms.ops, "Neg Reciprocal Rint Round Rsqrt Sign Sinh Sqrt Tan Trunc IsNan IsInf", "unit"),
    (ms.ops, "absolute arccos arcsin arcsinh arctan arctanh cos inv negative tensor_exp", "unit"),
    (ms.ops, "IsFinite ReduceMax reduce_max reduce_mean reduce_min Rank Tril Triu Trace", "sq"),
    (ms.ops, "MatrixInverse matrix_determinant real imag StopGradient", "sq"),
    (ms.ops, "Atan2 FloorDiv Mod TruncateDiv TruncateMod Xlogy floor_divide remainder", "x pos"),
    (
        ms.ops,
        "subtract true_divide tensor_add tensor_sub tensor_mul tensor_div tensor_mod",
        "x pos",
    ),
    (
        ms.ops,
        "GreaterEqual LessEqual eq ne gt lt le tensor_ge tensor_gt tensor_le tensor_lt",
        "i j",
    ),
    (ms.ops, "BitwiseAnd BitwiseOr BitwiseXor", "i j"),
    (NAMES["mnp"], "arccos arcsin arcsinh arctan arctanh ceil cos cosh deg2rad exp2 expm1", "unit"),
    (
        NAMES["mnp"],
        "fix log1p log2 log10 negative rad2deg reciprocal sinh square tan trunc",
        "unit",
    ),
    (NAMES["mnp"], "floor_divide fmod remainder greater hypot logaddexp minimum subtract", "x pos"),
]:
    _each_of(_module, _names, *[ARRAYS[name] for name in _inputs.split()])

add(table, "ms.vjp(ops.mul, x, v)[1](y); ms.vjp(ops.sin, x)[0]; ms.jvp(ops.mul, (x, v), (y, u))")

add(
    table,
    """
    x + w; x + np.ones(3); x + 'a'; ops.exp(1.0); ops.exp(j); x @ x; ops.MatMul()(x, x)
    ops.MatMul()(x, v); ops.mm(x, x); ops.dot(v, u); x.sum(2); x.sum(keep_dims=True)
    x.mean(keepdims=True); mask.mean(); ops.sum(x, axis=0); ops.addn([x, v]); ops.clamp(x)
    ops.clip_by_global_norm((x,), -1.0); ops.where(x, x, y); ops.std(i); ops.bmm(cube, cube)
    x.argmax(2); x.sum((0, 0)); x @ j
    """,
    raises=True,
)


@table.case
def promotion():
    kinds = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
    tensors = [ms.Tensor(np.ones(2, kind)) for kind in kinds]
    others = [*tensors, True, 2, 2.5]
    return [" ".join(f"{(a * b).dtype}/{(a / b).dtype}" for b in others) for a in tensors]


def _product(a, b):
    return a * b


def _product_and_total(a, b):
    return a * b, a.sum()


@table.case
def jacobians():
    a, b = ms.Tensor(sample(2)), ms.Tensor(sample(2, seed=1))
    return (
        ms.jacrev(_product)(a, b),
        ms.jacfwd(_product, (0, 1))(a, b),
        ms.jacrev(_product_and_total, has_aux=True)(a, b),
        ms.jvp(_product_and_total, (a, b), (b, a), True),
    )


@table.case
def vmap():
    mapped = ms.vmap(_product_and_total, (0, None), (1, 0))
    return mapped(ms.Tensor(sample(2, 3)), ms.Tensor(sample(3)))
