"""Long sums keep their digits in every layout, and float16 overflows only if the result does."""

import math

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops
from mslab import numpy as mnp
from mslab.kernels import channels, convolution

MANY = {np.float32: 200_000, np.float16: 5000}  # added one by one, these are off by 0.1% and 50%
TOLERANCE = {np.float32: 1e-5, np.float16: 4e-3}


def zeros(x):
    return Tensor(np.zeros(len(x), np.int32))


def gradient(function, x, shape):
    """By a parameter of ones, with `x` as the gradient that arrives."""
    return ms.vjp(function, ops.ones(shape, x.dtype))[1](x)[0]


def by_weights(layer, x):
    layer.to_float(x.dtype)
    return ms.grad(lambda x: layer(x).sum(), None, layer.trainable_params())(x)


def alternating(x):
    return x * Tensor(np.resize([[1], [-1]], (len(x), 1)), x.dtype)


# Each takes n rows of 0.1, and comes to 0.1 again.
TENTHS = {
    "sum": lambda x, n: x.sum(0) / n,
    "sum of a transpose": lambda x, n: x.T.sum(1) / n,
    "sum of a slice": lambda x, n: x.reshape(-1, 10, 2)[:, ::2].sum((0, 1)) / (n // 2),
    "sum of a broadcast": lambda x, n: x[0].broadcast_to((n, 2)).sum(0) / n,
    "mean": lambda x, n: x.mean(0),
    "mean of all": lambda x, n: x.mean(),
    "nanmean": lambda x, n: ops.nanmean(x, 0),
    "average": lambda x, n: mnp.average(x, 0, x),
    "std": lambda x, n: alternating(x).std(0),
    "norm": lambda x, n: ops.norm(x, dim=0) / math.sqrt(n),
    "cumsum": lambda x, n: x.cumsum(0)[-1] / n,
    "einsum": lambda x, n: ops.einsum("ij->j", x) / n,
    "matmul": lambda x, n: x.T.tile((4, 1)) @ ops.ones((n, 8), x.dtype) / n,
    "logsumexp": lambda x, n: (
        ops.logsumexp(ops.concat((x[:1] * 0, x[1:].log())), 0).exp() / (n + 9)
    ),
    "softmax": lambda x, n: 1 / ops.softmax(ops.concat((x[:1] * 0, x[1:].log())), 0)[0] / (n + 9),
    "L2Normalize": lambda x, n: ops.L2Normalize(0)(x)[0] * (math.sqrt(n) / 10),
    "segment sum": lambda x, n: ops.unsorted_segment_sum(x, zeros(x), 1) / n,
    "scatter_nd": lambda x, n: ops.scatter_nd(zeros(x)[:, None], x, (1, 2)) / n,
    "global pooling": lambda x, n: ops.adaptive_avg_pool1d(x.T[None], 1),
    "global AvgPool": lambda x, n: ops.AvgPool((50, n // 50))(x.reshape(1, 2, 50, -1)),
    "L1Loss": lambda x, n: nn.L1Loss()(x, x * 0),
    "gradient of a broadcast": lambda x, n: gradient(lambda b: x + b, x, (2,)) / n,
    "gradient of a bias": lambda x, n: gradient(lambda b: ops.bias_add(x, b), x, (2,)) / n,
    "gradient of tile": lambda x, n: gradient(lambda b: b.tile((n, 1)), x, (1, 2)) / n,
    "gradient of gather": lambda x, n: gradient(lambda w: w[zeros(x)], x, (1, 2)) / n,
    "gradient of embedding": lambda x, n: (
        gradient(lambda w: ops.embedding(zeros(x), w), x, (1, 2)) / n
    ),
    "gradient of Dense": lambda x, n: by_weights(nn.Dense(2, 4), x)[0] / n,
    "gradient of Conv2d": lambda x, n: by_weights(nn.Conv2d(2, 1, 1), x[..., None, None])[0] / n,
    "gradient of LayerNorm": lambda x, n: by_weights(nn.LayerNorm((2,)), x)[1] / n / 10,
}


@pytest.mark.parametrize("as_graph", [False, True])
@pytest.mark.parametrize("dtype", MANY)
@pytest.mark.parametrize("name", TENTHS)
def test_many_tenths(name, dtype, as_graph):
    x = Tensor(np.full((MANY[dtype], 2), 0.1, dtype))
    function = ms.jit(TENTHS[name]) if as_graph else TENTHS[name]
    for _ in range(1 + as_graph):  # the first call only traces
        np.testing.assert_allclose(function(x, len(x)).asnumpy(), 0.1, TOLERANCE[dtype])


def test_the_twins_of_native_kernels_keep_their_digits_too():
    x, ones = np.full((200_000, 2), 0.1, np.float32), np.ones(2, np.float32)
    np.testing.assert_allclose(channels.channel_sum.twin(x), 20_000, 1e-6)
    for batch_norm in (channels.batch_norm, channels.batch_norm.twin):
        _, mean, variance = batch_norm(x, ones, ones, eps=1e-5)
        np.testing.assert_allclose([mean, variance], [[0.1] * 2, [0] * 2], 1e-5, 1e-10)
    images, window = x[..., None, None], convolution.Window((1, 1))
    slope = convolution.conv2d_weight_grad.twin(images, images, window=window, groups=1)
    np.testing.assert_allclose(slope, 2000, 1e-6)


def test_many_unlikely_classes_count_beside_a_likely_one():
    logits = np.full((2, 150_000), -17, np.float32)
    logits[:, 0] = 0
    loss = ops.cross_entropy(Tensor(logits), Tensor([0, 0], ms.int32))
    assert loss.item() == pytest.approx(math.log1p(149_999 * math.exp(-17)), 1e-3)


# In each, a square or a sum is beyond 65504 on the way.
HALVES = {
    "std": lambda x: x.std(),
    "var of one outlier": lambda x: ops.pad(x[0, :1], (0, 99)).var(),
    "norm": lambda x: ops.norm(x, dim=1),
    "nn.Norm": lambda x: nn.Norm(1)(x),
    "LpNorm": lambda x: ops.LpNorm(1, 3)(x),
    "cdist": lambda x: ops.cdist(x, -x),
    "cosine_similarity": lambda x: ops.cosine_similarity(x, x + 100),
    "L2Normalize": lambda x: ops.L2Normalize(1)(x),
    "nanmean": lambda x: ops.nanmean(x * 50),
    "prod": lambda x: ops.concat((x[1], 1 / x[1, :2])).prod(),
    "clip_by_norm": lambda x: ops.clip_by_norm(x, 1.0),
    "clip_by_global_norm": lambda x: ops.clip_by_global_norm(x),
    "RMSELoss": lambda x: nn.RMSELoss()(x, x * 0),
    "MSELoss": lambda x: nn.MSELoss()(ops.pad(x, (0, 97)), ops.zeros((2, 100), x.dtype)),
    "DiceLoss": lambda x: nn.DiceLoss()(x, x + 500),
    "CosineEmbeddingLoss": lambda x: nn.CosineEmbeddingLoss()(x, x + 500, Tensor([1, -1])),
    "BatchNorm": lambda x: nn.BatchNorm1d(3, dtype=x.dtype).set_train()(x),
    "avg_pool2d": lambda x: ops.avg_pool2d(x[None, None] * 50, 2, 1, 1, count_include_pad=False),
    "a small factor": lambda x: x * 1e-8 * 1e3,
}


@pytest.mark.parametrize("name", HALVES)
def test_float16_agrees_with_float32_where_the_result_fits(name):
    x = Tensor([[300.0, -300, 200], [1000, 1000, 900]])
    result = HALVES[name](x.half())
    np.testing.assert_allclose(result.asnumpy(), HALVES[name](x).asnumpy(), 2e-2, 1e-4)
    assert result.dtype is ms.float16 or name == "clip_by_norm"


def test_each_of_very_many_float16_samples_keeps_its_share_of_a_mean():
    logits, labels = ops.zeros((300_000, 2), ms.float16), ops.zeros(300_000, ms.int32)
    assert ops.cross_entropy(logits, labels).item() == pytest.approx(math.log(2), 1e-3)
    slope = ms.grad(lambda x: x.mean() * 6000)(logits)
    np.testing.assert_allclose(slope.asnumpy(), 0.01, 1e-3)
