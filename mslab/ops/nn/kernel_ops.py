"""The ops behind the common layers: each is a kernel, with its gradient.

They check nothing. The public functions that call them check shapes and dtypes first.
"""

from typing import Any

from mslab.autograd import is_recording
from mslab.dispatch import Op
from mslab.kernels import channels, convolution, elementwise, loss, matrix, pooling, update
from mslab.tensor import Tensor

# A convolution and its two gradients are closed under differentiation.
conv2d: Op = Op(
    "Conv2D",
    convolution.conv2d,
    lambda g, out, x, w, **how: conv2d_input_grad(g, w, size=x.shape[2:], **how),
    lambda g, out, x, w, **how: conv2d_weight_grad(g, x, **how),
    kind="convolution",
    doc="Each filter slides over the input and makes one output channel.",
)
conv2d_input_grad: Op = Op(
    "Conv2DBackpropInput",
    convolution.conv2d_input_grad,
    lambda g, out, dy, w, size, **how: conv2d(g, w, **how),
    lambda g, out, dy, w, size, **how: conv2d_weight_grad(dy, g, **how),
    kind="convolution",
)
conv2d_weight_grad: Op = Op(
    "Conv2DBackpropFilter",
    convolution.conv2d_weight_grad,
    lambda g, out, dy, x, **how: conv2d(x, g, **how),
    lambda g, out, dy, x, **how: conv2d_input_grad(dy, g, size=x.shape[2:], **how),
)

max_pool: Op = Op(
    "MaxPool",
    pooling.max_pool,
    lambda g, out, x, window: max_pool_grad(g[0], out[1], window=window, size=x.shape[2:]),
    kind="pooling",
    doc="Of each window, only the largest number is kept.",
)
max_pool_grad: Op = Op(
    "MaxPoolGrad",
    pooling.max_pool_grad,
    lambda g, out, dy, argmax, window, size: _pool_pick(g, argmax, window=window),
)
_pool_pick: Op = Op(
    "MaxPoolGradGrad",
    pooling.pool_pick,
    lambda g, out, x, argmax, window: max_pool_grad(g, argmax, window=window, size=x.shape[2:]),
)
sum_pool: Op = Op(
    "AvgPool",
    pooling.sum_pool,
    lambda g, out, x, **how: sum_pool_grad(g, size=x.shape[2:], **how),
    kind="pooling",
    doc="Each window is replaced by its mean.",
)
sum_pool_grad: Op = Op(
    "AvgPoolGrad", pooling.sum_pool_grad, lambda g, out, dy, size, **how: sum_pool(g, **how)
)


def _matmul_grad_a(
    g: Tensor, out: Tensor, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> Tensor:
    if transpose_a:
        return matmul(b, g, transpose_a=transpose_b, transpose_b=True)
    return matmul(g, b, transpose_a=False, transpose_b=not transpose_b)


def _matmul_grad_b(
    g: Tensor, out: Tensor, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> Tensor:
    if transpose_b:
        return matmul(g, a, transpose_a=True, transpose_b=transpose_a)
    return matmul(a, g, transpose_a=not transpose_a, transpose_b=False)


matmul: Op = Op(
    "MatMul",
    matrix.matmul,
    _matmul_grad_a,
    _matmul_grad_b,
    kind="product",
    doc="Each output is one row times one column, added up.",
)


def per_channel(values: Any, x: Any) -> Any:
    """One value for each channel, shaped to broadcast against `x`."""
    return values.reshape((-1, *[1] * (x.ndim - 2)))


bias_add: Op = Op(
    "BiasAdd",
    channels.bias_add,
    lambda g, out, x, b: g,
    lambda g, out, x, b: channel_sum(g),
    kind="bias",
    doc="Each channel gets its own number added.",
)
channel_sum: Op = Op("BiasAddGrad", channels.channel_sum, lambda g, out, x: per_channel(g, x))

relu: Op = Op(
    "ReLU",
    elementwise.relu,
    lambda g, out, x: relu_grad(g, out),
    kind="activation",
    doc="Negative numbers become zero.",
)
relu_grad: Op = Op("ReluGrad", elementwise.relu_grad, lambda g, out, dy, y: relu_grad(g, y))
tanh: Op = Op(
    "Tanh",
    elementwise.tanh,
    lambda g, out, x: tanh_grad(g, out),
    kind="activation",
    doc="Every number is squeezed to between \N{MINUS SIGN}1 and 1.",
)
tanh_grad: Op = Op(
    "TanhGrad",
    elementwise.tanh_grad,
    lambda g, out, dy, y: tanh_grad(g, y),
    lambda g, out, dy, y: -2 * g * dy * y,
)
sigmoid: Op = Op(
    "Sigmoid",
    elementwise.sigmoid,
    lambda g, out, x: sigmoid_grad(g, out),
    kind="activation",
    formula="1 / (1 + exp(-x))",
    doc="Every number is squeezed to between 0 and 1.",
)
sigmoid_grad: Op = Op(
    "SigmoidGrad",
    elementwise.sigmoid_grad,
    lambda g, out, dy, y: sigmoid_grad(g, y),
    lambda g, out, dy, y: g * dy * (1 - 2 * y),
)


def softplus_parts(x: Tensor) -> Tensor:
    """log(1 + exp(x)) in ops that cannot overflow."""
    return relu(x) + (-abs(x)).exp().log1p()


def _batch_norm_grads(g: Any, out: Any, x: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Any:
    """Only the normalised output carries a gradient, not the mean and variance beside it."""
    g = g[0]
    if g is None:
        return ()
    if not is_recording():
        return batch_norm_grad(g, x, gamma, out[1], out[2], eps=eps)
    # The same in small ops, for which a second derivative exists.
    count = x.size / x.shape[1]
    centred = x - per_channel(channel_sum(x), x) / count
    scale = (channel_sum(centred * centred) / count + eps) ** -0.5
    normalized = centred * per_channel(scale, x)
    d_gamma, d_beta = channel_sum(g * normalized), channel_sum(g)
    shared = (per_channel(d_beta, x) + normalized * per_channel(d_gamma, x)) / count
    return (g - shared) * per_channel(gamma * scale, x), d_gamma, d_beta


batch_norm = Op(
    "BatchNorm",
    channels.batch_norm,
    joint=_batch_norm_grads,
    kind="normalization",
    doc="Each channel is shifted and scaled.",
)
batch_norm_grad = Op("BatchNormGrad", channels.batch_norm_grad)


def cross_entropy_grad(g: Any, out: Any, logits: Tensor, labels: Tensor) -> Any:
    """The rule of an op that gives each sample's loss, and its gradient `softmax - one_hot`."""
    (g_loss, g_gradient), gradient = g, out[1]
    first = 0 if g_loss is None else g_loss.reshape((-1, 1)) * gradient
    if g_gradient is None:
        return first
    # A second derivative: the gradient changes with the logits as the softmax does.
    softmax = gradient + labels if labels.ndim == 2 else _plus_one_at(gradient, labels)
    weighted = g_gradient * softmax
    return first + weighted - softmax * weighted.sum(1).reshape((-1, 1))


sparse_cross_entropy = Op(
    "SoftmaxCrossEntropy",
    loss.sparse_cross_entropy,
    cross_entropy_grad,
    kind="softmax",
    formula="-log(share)",
    doc="The loss is small when the label's score is well above the others.",
)
_plus_one_at = Op("AddOneHot", loss.plus_one_at, lambda g, out, x, labels: g)

momentum_update = Op("ApplyMomentum", update.momentum_update, writes=(0, 1))
adam_update = Op("Adam", update.adam_update, writes=(0, 1, 2))
