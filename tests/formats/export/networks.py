"""Small networks that both mslab and real MindSpore can build, with the same weights and inputs."""

import zlib
from pathlib import Path

import numpy as np

from oracle.table import ms

nn, ops = ms.nn, ms.ops

FILES = Path(__file__).with_name("files")  # written by on_mindspore.py


class Net(nn.Cell):
    """`function(net, *inputs)` as a Cell, with layers as attributes."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def construct(self, *inputs):
        return self.function(self, *inputs)


def side_by_side(*layers):
    return Net(_each_layer, layers=nn.CellList(list(layers)))


def _each_layer(net, x):
    outputs = ()
    for layer in net.layers:
        outputs += (layer(x),)
    return outputs


def lenet():
    return nn.SequentialCell(
        nn.Conv2d(1, 3, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2),
        nn.Conv2d(3, 4, 3, has_bias=True), nn.BatchNorm2d(4), nn.ReLU(), nn.AvgPool2d(2, 2),
        nn.Flatten(), nn.Dropout(p=0.5), nn.Dense(16, 8), nn.BatchNorm1d(8), nn.Tanh(),
        nn.Dense(8, 10), nn.Softmax(),
    )  # fmt: skip


def residual(net, x):
    y = ops.relu(x + net.norm(net.conv(x)))
    return net.head(ops.mean(y, (2, 3)).view(-1, 4))


def arithmetic(net, x, y):
    positive = ops.abs(x) + 1
    return (
        (x + y) * (x - 2) / (3 + y * y) + 2 / positive - (1 - x) + positive**1.5 + y**2,
        ops.maximum(x, y) - ops.minimum(x, 0.5) + ops.square(y) + ops.sign(-x),
        ops.sqrt(positive) + ops.rsqrt(positive) + ops.log(positive) + ops.exp(y),
        ops.sin(x) + ops.cos(y) + ops.erf(x) + ops.reciprocal(positive) + ops.log1p(positive),
        ops.floor(x) + ops.ceil(y) + ops.round(x * 3) + x // 0.75 + x % 0.75,
        ops.clip_by_value(x, -0.5, 0.5) + ops.clamp(y, -1.0, 0.25),
    )


def rarer_functions(net, x):
    small, large = ops.tanh(x) / 2, ops.abs(x) + 2
    return (
        ops.tan(small) + ops.asin(small) + ops.acos(small) + ops.atan(x) + ops.atanh(small),
        ops.sinh(x) + ops.cosh(x) + ops.asinh(x) + ops.acosh(large) + ops.expm1(x),
        ops.log2(large) + ops.log10(large) + ops.erfc(x) + ops.trunc(x * 2),
    )


def saturated(net, x):
    return ops.tanh(x * 4), ops.sigmoid(x * 8), ops.softmax(x * 8), ops.gelu(x * 2, "tanh")


def logic(net, x, y):
    return (
        ops.where(x > y, x, y * 2),
        ops.logical_or(ops.logical_and(x >= 0, y < 0), ops.logical_not(x <= 1)),
        (ops.floor(x) == ops.floor(y)).astype(ms.float32) + (ops.floor(x) != 0).astype(ms.float32),
        x.masked_fill(y > 0, -2.0),
        (x * 4).astype(ms.int32) * 2 + 1,
    )


def reductions(net, x):
    return (
        x.sum(), x.sum(1), x.mean(), ops.mean(x, (0, 2), True), ops.amax(x, 1), ops.amin(x, -1),
        ops.prod(x, 2), ops.argmax(x, 1), ops.argmin(x, 2), x.argmax(), ops.max(x, 1)[0],
        ops.all(x > -1, 1), ops.any(x > 1), ops.cumsum(x, 1), ops.logsumexp(x, 1),
        ops.topk(x, 2)[0], ops.topk(x, 2)[1], ops.sort(x, 1)[0], ops.L2Normalize(1)(x),
    )  # fmt: skip


def shapes(net, x):
    return (
        x.reshape(6, -1), x.transpose(2, 0, 1), x.swapaxes(0, 1), ops.flatten(x),
        x.expand_dims(1).squeeze(1), ops.cat((x, x * 2), 1), ops.stack((x, -x), 2),
        ops.split(x, 2, 2)[1], ops.unstack(x, 1)[2], ops.tile(x, (1, 2, 1)), ops.flip(x, (1,)),
        ops.broadcast_to(x[:, :1], (2, 5, 4)), ops.pad(x, (1, 2), value=1.5), ops.tril(x),
        x + ops.ones_like(x) + ops.zeros((3, 4), ms.float32), ops.stop_gradient(x) * 2,
    )  # fmt: skip


def indexing(net, x, ids):
    return (
        x[0], x[:, -1], x[:, 1:, ::2], x[..., None, 1], x[:, ::-1], x[1, 2, 3],
        ops.gather(x, ids, 1), ops.one_hot(ids, 3), ops.gather_elements(x[0], 0, ids),
    )  # fmt: skip


def products(net, x, y):
    return x @ y, x[0] @ y[0], x @ y[0], ops.bmm(x, y), ops.MatMul(True, True)(x[0], y[0].T[:, :3])


def recurrent(net, x):
    return net.layer(x)[0]


def cells(net, x, h):
    return net.rnn(x, h), net.gru(x, h), net.lstm(x, (h, h))[1]


def losses(net, scores, labels, targets):
    return net.entropy(scores, labels), net.sparse(scores, labels), net.squares(scores, targets)


def ids(*shape):
    return ("ids", *shape)


# For each name: what makes the network, then the shapes of its inputs. Ids run from 0 to 2.
NETWORKS = {
    "lenet": (lenet, (2, 1, 12, 12)),
    "residual": (
        lambda: Net(residual, conv=nn.Conv2d(4, 4, 3), norm=nn.BatchNorm2d(4), head=nn.Dense(4, 2)),
        (2, 4, 5, 5),
    ),
    "dense": (
        lambda: side_by_side(
            nn.Dense(4, 2), nn.Dense(4, 3, has_bias=False), nn.Dense(4, 2, activation="relu"),
            nn.LayerNorm((4,)), nn.Identity(),
        ),
        (2, 3, 4),
    ),
    "convolutions": (
        lambda: side_by_side(
            nn.Conv2d(4, 2, 4, 2), nn.Conv2d(4, 2, (3, 2), (1, 2), "pad", (1, 0, 2, 1)),
            nn.Conv2d(4, 2, 3, dilation=2, has_bias=True), nn.Conv2d(4, 4, 3, group=4),
            nn.Conv2dTranspose(4, 2, 3, 2), nn.Conv2dTranspose(4, 2, 4, 2, "pad", 1, has_bias=True),
            nn.GroupNorm(2, 4),
        ),
        (2, 4, 7, 6),
    ),
    "pooling": (
        lambda: side_by_side(
            nn.MaxPool2d(3, 2, "same"), nn.MaxPool2d((2, 3)), nn.MaxPool2d(3, 2, "pad", 1),
            nn.AvgPool2d(3, 2, "same"), nn.AvgPool2d(2, 1), nn.AdaptiveAvgPool2d(1),
            nn.AdaptiveAvgPool2d((3, 4)), nn.ZeroPad2d((1, 0, 2, 1)), nn.ReflectionPad2d(1),
            nn.Pad(((0, 0), (0, 0), (1, 1), (2, 2))),
        ),
        (2, 2, 7, 6),
    ),
    "resizing": (
        lambda: side_by_side(
            nn.Upsample((6, 8)), nn.Upsample((5, 7), mode="bilinear"), nn.PixelShuffle(2),
            nn.AdaptiveMaxPool2d((2, 3)),
        ),
        (2, 4, 3, 4),
    ),
    "signals": (
        lambda: side_by_side(
            nn.Conv1d(3, 2, 3, has_bias=True), nn.MaxPool1d(2, 2), nn.AvgPool1d(2)
        ),
        (2, 3, 8),
    ),
    "activations": (
        lambda: side_by_side(
            nn.Sigmoid(), nn.LeakyReLU(0.1), nn.PReLU(4), nn.ReLU6(), nn.ELU(), nn.GELU(),
            nn.GELU(False), nn.SiLU(), nn.HSwish(), nn.HSigmoid(), nn.LogSoftmax(), nn.Softmax(1),
            nn.Mish(), nn.SeLU(), nn.CELU(2.0), nn.Softsign(), nn.Hardtanh(), nn.HShrink(),
            nn.SoftShrink(), nn.LogSigmoid(), nn.Threshold(0.5, 2.0), nn.Tanhshrink(), nn.GLU(),
        ),
        (2, 4, 6),
    ),
    "saturated": (lambda: Net(saturated), (8, 16)),
    "embedding": (lambda: nn.SequentialCell(nn.Embedding(3, 4), nn.Dense(4, 2)), ids(2, 5)),
    "lstm": (
        lambda: Net(recurrent, layer=nn.LSTM(3, 2, 2, batch_first=True, bidirectional=True)),
        (2, 3, 3),
    ),
    "gru": (lambda: Net(recurrent, layer=nn.GRU(3, 2)), (3, 2, 3)),
    "rnn": (lambda: Net(recurrent, layer=nn.RNN(3, 2)), (3, 2, 3)),
    "cells": (
        lambda: Net(cells, rnn=nn.RNNCell(3, 2), gru=nn.GRUCell(3, 2), lstm=nn.LSTMCell(3, 2)),
        (4, 3),
        (4, 2),
    ),
    "transformer": (lambda: nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), (2, 3, 4)),
    "arithmetic": (lambda: Net(arithmetic), (3, 4), (4,)),
    "rarer_functions": (lambda: Net(rarer_functions), (3, 4)),
    "logic": (lambda: Net(logic), (3, 4), (3, 4)),
    "reductions": (lambda: Net(reductions), (2, 3, 4)),
    "shapes": (lambda: Net(shapes), (2, 3, 4)),
    "indexing": (lambda: Net(indexing), (2, 3, 4), ids(2, 4)),
    "products": (lambda: Net(products), (2, 3, 4), (2, 4, 5)),
    "losses": (
        lambda: Net(
            losses, entropy=nn.CrossEntropyLoss(), squares=nn.MSELoss(),
            sparse=nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean"),
        ),
        (4, 3),
        ids(4),
        (4, 3),
    ),
}  # fmt: skip

# These are also exported with the batch size left open.
ANY_BATCH = ["lenet", "residual", "dense", "pooling", "signals", "activations", "embedding"]
# `files/` has real MindSpore's own export of these, and its outputs.
RECORDED = [
    "lenet",
    "residual",
    "transformer",
    "convolutions",
    "dense",
    "activations",
    "arithmetic",
    "indexing",
    "shapes",
]


def build(name):
    """The network in evaluation mode, with weights that depend only on their names."""
    net = NETWORKS[name][0]().set_train(False)
    for parameter in net.get_parameters():
        stream = np.random.default_rng(zlib.crc32(parameter.name.encode()))
        low = 0.5 if "variance" in parameter.name else -0.7
        parameter.set_data(ms.Tensor(stream.uniform(low, 0.7, parameter.shape), ms.float32))
    return net


def inputs(name, seed, batch=None):
    stream, made = np.random.default_rng(seed), []
    for shape in NETWORKS[name][1:]:
        are_ids = shape[0] == "ids"
        first, *rest = shape[are_ids:]
        size = (batch or first, *rest)
        values = stream.integers(0, 3, size) if are_ids else stream.normal(size=size)
        made.append(ms.Tensor(values, ms.int32 if are_ids else ms.float32))
    return made


def open_inputs(name):
    return [ms.Tensor(shape=[None, *x.shape[1:]], dtype=x.dtype) for x in inputs(name, 0)]


def arrays(output):
    """The arrays in what a network returned."""
    if isinstance(output, tuple | list):
        return [array for each in output for array in arrays(each)]
    return [output.asnumpy()]


def forms(path):
    """How a MindIR file calls each op: its kind, the kinds of its constants and attributes."""
    from mslab.formats.exporting.wire import mindir

    model = mindir().Model.FromString(path.read_bytes())
    primitives = {f"REF::{each.name}": each for each in model.primitives}
    nodes = model.graph.node
    settings = {n.name: n.attribute[0].type for n in nodes if n.op_type == "Constant"}
    for node in nodes:
        op = primitives.get(node.op_type)
        if op and op.op_type != "MakeTuple":
            inputs = [str(settings.get(name, 19)) for name in node.input]  # 19 is a tensor
            attributes = sorted(f"{each.name}={each.type}" for each in op.attribute)
            yield f"{op.op_type}/{op.prim_type}({', '.join(inputs + attributes)})"
