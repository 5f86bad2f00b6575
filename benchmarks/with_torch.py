"""Train one workload with PyTorch, on data that was prepared beforehand."""

import torch
from torch import nn
from workloads import now, read_digits, report, request


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def layer(kind, *sizes):
    """The lazy layers learn their input's width at the first call, and become ordinary ones."""
    makers = {
        "conv": lambda: nn.LazyConv2d(*sizes, bias=False),
        "dense": lambda: nn.LazyLinear(*sizes),
        "residual": lambda: Residual(*[layer(*each) for each in sizes[0]]),
        "max": lambda: nn.MaxPool2d(2),
        "average": lambda: nn.AvgPool2d(2),
        "norm": nn.LazyBatchNorm2d,
        "relu": nn.ReLU,
        "tanh": nn.Tanh,
        "flatten": nn.Flatten,
    }
    return makers[kind]()


def prepared(split, count):
    images, labels = (torch.from_numpy(each[:count]) for each in read_digits(folder, split))
    images = nn.functional.interpolate(images.float(), workload.side, mode="bilinear")
    images = images.div_(255).sub_(0.13).div_(0.31).expand(-1, workload.colours, -1, -1)
    return images.contiguous(memory_format=layout), labels.long()


workload, mode, folder = request()
layout = torch.channels_last if mode == "channels_last" else torch.contiguous_format
torch.manual_seed(1)
images, labels = prepared("train", workload.steps * workload.batch)
net = nn.Sequential(*[layer(*each) for each in workload.layers])
net(images[:2].contiguous())
net.to(memory_format=layout)
if workload.optimizer == "adam":
    optimizer = torch.optim.Adam(net.parameters(), 0.001, fused=True)
else:
    optimizer = torch.optim.SGD(net.parameters(), 0.01, 0.9, fused=True)


def loss(x, y):
    return nn.functional.cross_entropy(net(x), y)


loss, ticks = torch.compile(loss) if mode == "compiled" else loss, []
for rows in torch.randperm(len(labels)).view(workload.steps, workload.batch):
    optimizer.zero_grad()
    loss(images[rows], labels[rows]).backward()
    optimizer.step()
    ticks.append(now())
with torch.no_grad():
    images, labels = prepared("test", 2000)
    report(ticks, (net.eval()(images).argmax(1) == labels).float().mean().item())
