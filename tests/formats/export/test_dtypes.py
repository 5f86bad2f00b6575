"""Whatever is exported runs on onnxruntime, which has each operator for only some dtypes."""

import numpy as np
import pytest

import mslab as ms
from formats.export.conftest import run_onnx
from formats.export.networks import arrays
from mslab import ops
from mslab.formats.exporting import to_onnx, tracing

UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log neg reciprocal relu
    round sigmoid sign sin sinh sqrt tan tanh isnan logical_not softmax log_softmax gelu silu
    leaky_relu relu6 hardswish hardsigmoid"""
BINARY = """add sub mul div pow fmod remainder floor_div maximum minimum equal less less_equal
    greater greater_equal logical_and logical_or"""
REDUCING = "sum mean prod amax amin argmax argmin cumsum"
CASES = {
    **{name: lambda x, y, name=name: getattr(ops, name)(x) for name in UNARY.split()},
    **{name: getattr(ops, name) for name in BINARY.split()},
    **{name: lambda x, y, name=name: getattr(x, name)(-1) for name in REDUCING.split()},
    "where": lambda x, y: ops.where(x > y, x, y),
    "sort": lambda x, y: ops.sort(x, descending=True),
    "pad": lambda x, y: ops.pad(x, (1, 0), value=1),
    "moving": lambda x, y: ops.concat([x, y]).swapaxes(0, 3)[1:].broadcast_to((2, 2, 3, 2, 2)),
    "gather": lambda x, y: ops.gather_elements(x[..., [2, 0]], 3, (y[..., :2] > 1).int()),
    "matmul": lambda x, y: x[0, 0] @ y[0, 0].T,
    "batched": lambda x, y: x @ y.mT,
    "dense": lambda x, y: ops.relu(ops.dense(x[0, 0], y[0, 0], y[0, 0, :, 0])),
    "conv": lambda x, y: ops.conv2d(x, y, y[0, 0, 0, :1]),
    "transposed": lambda x, y: ops.Conv2DTranspose(1, (2, 3))(x, y, (1, 1, 3, 5)),
    "pooling": lambda x, y: (ops.max_pool2d(x, 2, 1), ops.avg_pool2d(x, 2)),
    "batch_norm": lambda x, y: ops.batch_norm(x, *y[0, 0, :, :2].reshape(4, 1)),
    "layer_norm": lambda x, y: ops.LayerNorm(3, 3)(x, y[0, 0, 0], y[0, 0, 1])[0],
    "bias": lambda x, y: ops.bias_add(x, y[0, 0, 0, :1]),
    "scaled product": lambda x, y: (x @ y.mT) * 2,
    "real_div": lambda x, y: ops.RealDiv()(x, y),
}
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


def inputs(dtype):
    x, y = np.array([[[[[-7.5, 0.5, 3], [1, -0.25, 7]]]], [[[[2, 1, 3], [3, 2, 1]]]]])
    return [ms.Tensor((abs(a) if "u" in dtype else a).astype(dtype)) for a in (x, y)]


def accepted(dtype):
    """The cases that mslab itself computes for this dtype."""
    for name, function in CASES.items():
        try:
            function(*inputs(dtype))
        except (TypeError, RuntimeError, ValueError):
            continue
        yield name, function


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_each_op_runs_and_agrees(dtype, tmp_path):
    cases, examples = dict(accepted(dtype)), inputs(dtype)
    if dtype == "uint64":
        for name in ("amax", "amin", "argmax", "mean", "sort"):
            del cases[name]
    assert len(cases) > 20

    def everything(x, y):
        return [function(x, y) for function in cases.values()]

    ms.export(everything, *examples, file_name=str(tmp_path / "net"), file_format="ONNX")
    got = iter(run_onnx(str(tmp_path / "net.onnx"), *examples))
    tolerance = 5e-3 if dtype == "float16" else 1e-5
    for name, function in cases.items():
        for ours in arrays(function(*examples)):
            np.testing.assert_allclose(
                next(got), ours, tolerance, tolerance, err_msg=name, strict=True
            )


def test_the_cases_use_every_rule():
    graph, _ = tracing.trace(lambda *xs: [f(*xs) for f in CASES.values()], inputs("float32"), set())
    assert to_onnx._RULES.keys() - {node.op.name for node in graph.nodes} == {"Embedding"}


def test_a_loss_of_precision_is_said_and_a_wrong_order_refused(tmp_path, capsys):
    how = {"file_name": str(tmp_path / "net"), "file_format": "ONNX"}
    ms.export(ops.erf, inputs("float64")[0], **how)
    assert "Erf in float32" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="ReduceMax on uint64"):
        ms.export(ops.amax, inputs("uint64")[0], **how)
