"""The words of `term.py`, in MindSpore's API."""

import mindspore as ms
from mindspore import nn, ops

Layer, FORWARD, Chain, Hardswish = nn.Cell, "construct", nn.SequentialCell, nn.HSwish
tensor, Parameter, cat, stack = ms.Tensor, ms.Parameter, ops.cat, ops.stack
mode = "graph"


def __getattr__(name):
    return getattr(nn, name)


def conv(inputs, outputs, size, stride, groups=1):
    return nn.Conv2d(inputs, outputs, size, stride, "pad", (size - 1) // 2, group=groups)


def conv1d(inputs, outputs, size):
    return nn.Conv1d(inputs, outputs, size, has_bias=True)


def deconv(inputs, outputs):
    return nn.Conv2dTranspose(inputs, outputs, 4, 2, "pad", 1)


def max_pool(size, stride):
    return nn.MaxPool2d(size, stride, "pad", size // 2)


def layer_norm(width):
    return nn.LayerNorm([width])


def trainer(net, is_regression):
    loss = nn.MSELoss() if is_regression else nn.CrossEntropyLoss()
    optimizer = nn.Adam(net.set_train().trainable_params(), 0.001)
    with_gradients = ms.value_and_grad(lambda x, y: loss(net(x), y), None, optimizer.parameters)

    def update(x, y):
        value, gradients = with_gradients(x, y)
        optimizer(gradients)
        return value

    update = ms.jit(update) if mode == "graph" else update
    return lambda x, y: update(x, y).item()


def predictor(net):
    predict = ms.jit(net) if mode == "graph" else net
    return lambda x, _: predict(x)[0, 0].item()
