"""Train one workload with MindSpore's API. The time of a step includes the data pipeline."""

import mindspore as ms
import numpy as np
from mindspore import dataset, nn
from mindspore.dataset import transforms, vision
from workloads import now, read_digits, report, request


class Residual(nn.Cell):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def construct(self, x):
        return x + self.body(x)


def build(layers, width, side):
    plain = {"relu": nn.ReLU, "tanh": nn.Tanh}
    cells = []
    for kind, *sizes in layers:
        if kind == "conv":
            channels, kernel, stride, padding = sizes
            cells.append(nn.Conv2d(width, channels, kernel, stride, "pad", padding))
            width, side = channels, (side + 2 * padding - kernel) // stride + 1
        elif kind in ("max", "average"):
            cells.append((nn.MaxPool2d if kind == "max" else nn.AvgPool2d)(2, 2))
            side //= 2
        elif kind == "flatten":
            cells.append(nn.Flatten())
            width *= side * side
        elif kind == "dense":
            cells.append(nn.Dense(width, sizes[0]))
            width = sizes[0]
        elif kind == "residual":
            cells.append(Residual(build(sizes[0], width, side)))
        else:
            cells.append(nn.BatchNorm2d(width) if kind == "norm" else plain[kind]())
    return nn.SequentialCell(cells)


def pipeline(workload, folder, split, batch, count):
    if workload.colours == 1:
        data = dataset.MnistDataset(f"{folder}/{split}", num_samples=count)
    else:
        images, labels = (each[:count] for each in read_digits(folder, split))
        images = np.repeat(images.transpose(0, 2, 3, 1), workload.colours, axis=3)
        data = dataset.NumpySlicesDataset((images, labels), ["image", "label"])
    steps = [vision.Resize(workload.side)] if workload.side != 28 else []
    steps += [vision.Rescale(1 / 255, 0), vision.Normalize([0.13], [0.31]), vision.HWC2CHW()]
    data = data.map(steps, "image").map(transforms.TypeCast(ms.int32), "label")
    return data.batch(batch, drop_remainder=True)


class Clock(ms.Callback):
    def __init__(self):
        self.ticks = []

    def on_train_step_end(self, run_context):
        run_context.original_args().net_outputs.asnumpy()  # MindSpore may still be computing it
        self.ticks.append(now())


workload, mode, folder = request()
ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
ms.set_seed(1)
net, clock = build(workload.layers, workload.colours, workload.side), Clock()
if workload.optimizer == "adam":
    optimizer = nn.Adam(net.trainable_params(), 0.001)
else:
    optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
model = ms.Model(net, loss, optimizer, metrics={"accuracy"})
count = workload.steps * workload.batch
model.train(1, pipeline(workload, folder, "train", workload.batch, count), callbacks=[clock])
report(clock.ticks, model.eval(pipeline(workload, folder, "test", 100, 2000))["accuracy"])
