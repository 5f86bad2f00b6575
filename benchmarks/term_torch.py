"""The words of `term.py`, in PyTorch."""

import torch
from torch import nn

Layer, FORWARD, Chain, Dense = nn.Module, "forward", nn.Sequential, nn.Linear
cat, stack, layer_norm = torch.cat, torch.stack, nn.LayerNorm
mode = "eager"


def __getattr__(name):
    return getattr(nn, name)


def tensor(array):
    x = torch.from_numpy(array)
    if x.ndim == 4 and mode != "eager":
        return x.contiguous(memory_format=torch.channels_last)
    return x.long() if x.dtype == torch.int32 else x


def conv(inputs, outputs, size, stride, groups=1):
    return nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False)


def conv1d(inputs, outputs, size):
    return nn.Conv1d(inputs, outputs, size, padding="same")


def deconv(inputs, outputs):
    return nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)


def max_pool(size, stride):
    return nn.MaxPool2d(size, stride, size // 2)


def trainer(net, is_regression):
    net = net if mode == "eager" else net.to(memory_format=torch.channels_last)
    loss = nn.MSELoss() if is_regression else nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(net.parameters(), 0.001, fused=True)
    forward = (torch.compile if mode == "compiled" else lambda f: f)(lambda x, y: loss(net(x), y))

    def update(x, y):
        optimizer.zero_grad()
        value = forward(x, y)
        value.backward()
        optimizer.step()
        return value.item()

    return update


def predictor(net):
    net.eval()
    return torch.no_grad()(lambda x, _: net(x)[0, 0].item())
