"""The ops that a loaded MindIR file may use: all that mslab writes, and MindSpore's common ones.

Each takes the node's inputs in order, and its primitive's attributes by keyword. They call only
public ops, which check their arguments: a kernel must never see a file's sizes unchecked.
"""

# mypy meets this table before the ops that it names, since `mslab` imports both.
# mypy: disable-error-code="has-type"

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mslab import ops
from mslab.dtype import as_dtype
from mslab.formats.exporting import wire
from mslab.tensor import Tensor

_DTYPES = {number: as_dtype(dtype) for dtype, number in wire.TYPE_IDS.items()}
_PAD_MODES = {wire.SAME: "same", wire.VALID: "valid"}
_LAYOUTS = {wire.NCHW: "NCHW", 1: "NHWC"}
_MORE_PLAIN_OPS = """Erfc ExpandDims Expm1 FillV2 Flatten FloorDiv FloorMod GatherD GeLU HSigmoid
    HSwish Identity Log1p MaskedFill Mish NotEqual PReLU ReLU6 Reshape Rsqrt SeLU Softplus Softsign
    Square Tile Transpose Trunc"""


def _plain(name: str) -> Callable[..., Any]:
    return lambda *inputs: getattr(ops, name)()(*inputs)


def _reduction(name: str) -> Callable[..., Any]:
    return lambda x, axis, keep_dims: getattr(ops, name)(keep_dims)(x, axis)


def _with_dtype(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def run(x: Tensor, axis: Any, keep_dims: bool, dtype: int | None) -> Tensor:
        return reduce(x if dtype is None else x.astype(_DTYPES[dtype]), axis, keep_dims)

    return run


def _conv2d(
    x: Tensor, w: Tensor, *, out_channel: int, kernel_size: Any, mode: int, pad_mode: str,
    pad: Any, stride: Any, dilation: Any, group: int, format: str,
) -> Tensor:  # fmt: skip
    pad = pad if pad_mode.lower() == "pad" else 0
    how = mode, pad_mode.lower(), pad, stride, dilation, group, format
    return ops.Conv2D(out_channel, kernel_size, *how)(x, w)


def _conv2d_transpose(
    x: Tensor, w: Tensor, shape: Any, *, out_channel: int, kernel_size: Any, mode: int,
    pad_list: Any, stride: Any, dilation: Any, group: int, format: str,
) -> Tensor:  # fmt: skip
    how = "pad", 0, pad_list, mode, stride, dilation, group, format
    return ops.Conv2DTranspose(out_channel, kernel_size, *how)(x, w, shape)


def _max_pool(x: Tensor, *, kernel_size: Any, strides: Any, pad_mode: str, format: str) -> Tensor:
    return ops.MaxPool(kernel_size[2:], strides[2:], pad_mode, format)(x)


def _batch_norm(
    x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor,
    training: bool, eps: float, momentum: float, layout: int,
) -> Any:  # fmt: skip
    if training:
        raise ValueError("It was exported in training mode. Export it after set_train(False).")
    return ops.BatchNorm(False, eps, momentum, _LAYOUTS[layout])(x, gamma, beta, mean, variance)


def _pad(x: Tensor, widths: Any, value: Any, *, mode: str, paddings_contiguous: bool) -> Tensor:
    if not paddings_contiguous:
        raise ValueError("Its widths are not in pairs.")
    return ops.pad(x, widths, mode, value)


def _strided_slice(
    x: Tensor, starts: Any, stops: Any, steps: Any,
    begin: int, end: int, ellipsis: int, new_axis: int, shrink: int,
) -> Tensor:  # fmt: skip
    return ops.StridedSlice(begin, end, ellipsis, new_axis, shrink)(x, starts, stops, steps)


OPS: dict[str, Callable[..., Any]] = {
    **{name: _plain(name) for name in f"{wire.PLAIN_OPS} {_MORE_PLAIN_OPS}".split()},
    # Tuples, and the ops with which MindSpore keeps reading and writing in order
    **dict.fromkeys(["MakeTuple", "make_list"], lambda *items: items),
    "TupleGetItem": lambda items, place: items[place],
    **dict.fromkeys(["Load", "Depend"], lambda value, after: value),
    "UpdateState": lambda *earlier: None,
    # Arithmetic
    "Muls": lambda x, number: x * number,
    "Divs": lambda x, number: x / number,
    "LessScalar": lambda x, number: x < number,
    "RemainderTensorScalar": lambda x, number: x % number,
    "ClampScalar": lambda x, low, high: ops.clamp(x, low, high),
    "MaskedFillScalar": lambda x, mask, number: x.masked_fill(mask, number),
    "Round": lambda x, decimals: ops.round(x, decimals=decimals),
    "Cast": lambda x, dtype: ops.cast(x, _DTYPES[dtype]),
    "MatMul": lambda a, b, ta, tb: ops.MatMul(ta, tb)(a, b),
    "BatchMatMul": lambda a, b, ta, tb: ops.BatchMatMul(ta, tb)(a, b),
    "MatMulExt": lambda a, b: ops.matmul(a, b),
    # Reductions
    **{
        f"Reduce{n}": _reduction(f"Reduce{n}") for n in ["Mean", "Prod", "Max", "Min", "All", "Any"]
    },
    "ReduceSum": lambda x, axis, keep_dims, skip: ops.ReduceSum(keep_dims, skip)(x, axis),
    "SumExt": _with_dtype(ops.sum),
    "ProdExt": _with_dtype(ops.prod),
    "Argmax": lambda x, axis, dtype: ops.Argmax(axis, _DTYPES[dtype])(x),
    "Argmin": lambda x, axis, dtype: ops.Argmin(axis, _DTYPES[dtype])(x),
    "ArgMaxWithValue": lambda x, axis, keep_dims: ops.ArgMaxWithValue(axis, keep_dims)(x),
    "CumSum": lambda x, axis, exclusive, reverse: ops.CumSum(exclusive, reverse)(x, axis),
    "Sort": lambda x, *, axis, descending: ops.Sort(axis, descending)(x),
    "TopK": lambda x, k, *, sorted: ops.TopK(sorted)(x, k),
    "L2Normalize": lambda x, *, axis, epsilon: ops.L2Normalize(axis[0], epsilon)(x),
    # Shapes and indexing
    "BroadcastTo": lambda x, shape: ops.broadcast_to(x, shape),
    "Squeeze": lambda x, axis: ops.Squeeze(axis)(x),
    "Concat": lambda parts, axis: ops.cat(parts, axis),
    "Stack": lambda parts, *, axis: ops.stack(parts, axis),
    "Split": lambda x, axis, count: ops.Split(axis, count)(x),
    "Unstack": lambda x, *, axis: ops.unstack(x, axis),
    "ReverseV2": lambda x, axis: ops.flip(x, axis),
    "Tril": lambda x, *, diagonal: ops.tril(x, diagonal),
    "StridedSlice": _strided_slice,
    "Gather": lambda x, index, axis, batch_dims: ops.gather(x, index, axis, batch_dims),
    "OneHot": lambda x, depth, on, off, axis: ops.OneHot(axis)(x, depth, on, off),
    "Pad": lambda x, *, paddings: ops.Pad(paddings)(x),
    "PadV3": _pad,
    # Layers
    "BiasAdd": lambda x, bias, layout: ops.BiasAdd(_LAYOUTS[layout])(x, bias),
    "Conv2D": _conv2d,
    "Conv2DTranspose": _conv2d_transpose,
    "MaxPool": _max_pool,
    "AvgPool": lambda x, size, stride, mode, layout: ops.AvgPool(
        size, stride, _PAD_MODES[mode], _LAYOUTS[layout]
    )(x),
    "AdaptiveAvgPool2D": lambda x, *, output_size: ops.adaptive_avg_pool2d(x, output_size),
    "BatchNorm": _batch_norm,
    "LayerNorm": lambda x, gamma, beta, norm_axis, axis, eps: ops.LayerNorm(norm_axis, axis, eps)(
        x, gamma, beta
    ),
    "GroupNorm": lambda x, groups, gamma, beta, eps: (ops.group_norm(x, groups, gamma, beta, eps),),
    "Softmax": lambda x, axis: ops.Softmax(axis)(x),
    "LogSoftmax": lambda x, axis: ops.log_softmax(x, axis),
    "Elu": lambda x, alpha: ops.elu(x, alpha),
    "CeLU": lambda x, alpha: ops.celu(x, alpha),
    "SiLU": lambda x: ops.silu(x),
    "HShrink": lambda x, gap: ops.hardshrink(x, gap),
    "SoftShrink": lambda x, gap: ops.softshrink(x, gap),
}
