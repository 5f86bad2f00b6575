"""The cells that make a training step, up to twenty steps of LeNet."""

import numpy as np

from oracle.table import Table, ms, sample

table = Table()
nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor


def with_fixed_weights(net):
    for number, weight in enumerate(net.trainable_params()):
        limit = (3 / np.prod(weight.shape[1:])) ** 0.5 if weight.ndim > 1 else 0.1
        weight.set_data(Tensor(sample(*weight.shape, low=-limit, high=limit, seed=number)))
    return net


def small(*middle):
    return with_fixed_weights(nn.SequentialCell(nn.Dense(2, 2), *middle, nn.Dense(2, 1)))


def batch(seed=0):
    return Tensor(sample(4, 2, seed=seed)), Tensor(sample(4, 1, seed=seed))


def state(cell):
    return {p.name: Tensor(p.asnumpy()) for p in cell.get_parameters()}


def three_steps(kind, net, *args, reduction="mean", params=None, **settings):
    optimizer = nn.Momentum(params or net.trainable_params(), 0.05, 0.9)
    step = kind(nn.WithLossCell(net, nn.MSELoss(reduction)), optimizer, *args, **settings)
    return [step(*batch(seed)) for seed in range(3)], state(step), net.training


@table.case
def with_loss():
    net = small()
    cell = nn.WithLossCell(net, nn.MSELoss())
    return cell(*batch()), cell.backbone_network is net, list(state(cell))


@table.case
def with_eval():
    return nn.WithEvalCell(small(), nn.MSELoss())(*batch())


@table.case
def with_eval_in_float32():
    x, y = (Tensor(sample(3), ms.float16) for _ in range(2))
    return nn.WithEvalCell(nn.ReLU(), nn.MSELoss(), True)(x, y)


@table.case
def with_grad():
    net = small()
    return (
        nn.WithGradCell(net, nn.MSELoss())(*batch()),
        nn.WithGradCell(net, nn.MSELoss(), Tensor(3.0))(*batch()),
        nn.WithGradCell(net)(batch()[0]),
        net.training,
    )


@table.case
def forward_value_and_grad():
    cell = nn.WithLossCell(small(), nn.MSELoss())
    weights = ms.ParameterTuple(cell.trainable_params())
    return (
        nn.ForwardValueAndGrad(cell)(*batch()),
        nn.ForwardValueAndGrad(cell, weights, True, True)(*batch()),
        nn.ForwardValueAndGrad(cell, weights, False, True, True)(*batch(), Tensor(2.0)),
    )


table.add("train", lambda: three_steps(nn.TrainOneStepCell, small()))
table.add("train with sens", lambda: three_steps(nn.TrainOneStepCell, small(), 0.5))
table.add("train unreduced", lambda: three_steps(nn.TrainOneStepCell, small(), reduction="none"))
table.add("return_grad", lambda: three_steps(nn.TrainOneStepCell, small(), return_grad=True))
table.add("sens of 0", lambda: three_steps(nn.TrainOneStepCell, small(), 0.0), raises=True)


@table.case(raises=True)
def network_and_optimizer_swapped():
    net = small()
    return nn.TrainOneStepCell(nn.SGD(net.trainable_params()), net)


@table.case
def frozen_before():
    net = small()
    net[0].weight.requires_grad = False
    return three_steps(nn.TrainOneStepCell, net)


@table.case
def frozen_after_the_optimizer_got_it():
    net = small()
    params = net.trainable_params()
    net[0].weight.requires_grad = False
    return three_steps(nn.TrainOneStepCell, net, params=params)


class Clipping(nn.TrainOneStepCell):
    def construct(self, *inputs):
        loss = self.network(*inputs)
        sens = ops.fill(loss.dtype, loss.shape, self.sens)
        grads = self.grad(self.network, self.weights)(*inputs, sens)
        grads = self.grad_reducer(tuple(ops.clip_by_value(g, -0.3, 0.3) for g in grads))
        return ops.depend(loss, self.optimizer(grads))


table.add("subclass", lambda: three_steps(Clipping, small(), 2.0))
for kind in (nn.TrainOneStepCell, Clipping):
    table.add(
        f"BatchNorm in {kind.__name__}",
        lambda kind=kind: three_steps(kind, small(nn.BatchNorm1d(2)).set_train()),
        2e-4,
    )


@table.case
def dynamic_loss_scale():
    update, scale = nn.DynamicLossScaleUpdateCell(4.0, 2, 2), ms.Parameter(Tensor(4.0), "scale")
    overflows = [0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 0]
    return [(bool(update(scale, Tensor(bool(x)))), float(scale)) for x in overflows], state(update)


@table.case(tolerance=1e-4)
def lenet_losses_over_20_steps():
    net = nn.SequentialCell(
        *[nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)],
        *[nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()],
        *[nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)],
    )
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.Momentum(with_fixed_weights(net).trainable_params(), 0.01, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer).set_train()
    patterns, losses = sample(10, 1, 32, 32, low=-1, high=1), []
    for seed in range(20):
        labels = sample(32, low=0, high=10, seed=seed, dtype=np.int32)
        images = patterns[labels] + sample(32, 1, 32, 32, low=-0.5, high=0.5, seed=seed)
        losses.append(float(step(Tensor(images), Tensor(labels))))
    return losses
