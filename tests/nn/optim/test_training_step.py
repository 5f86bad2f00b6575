"""Whole steps: one forward pass, observers, interrupts and loss scaling."""

import itertools

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.listeners import Listener, active, listening

X = Tensor(np.arange(8, dtype=np.float32).reshape(4, 2) / 4)
Y = Tensor(np.zeros((4, 1), np.float32))


@pytest.fixture(params=[ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def _both_modes(request):
    ms.set_context(mode=request.param)


class WrittenOut(nn.TrainOneStepCell):
    def construct(self, *inputs):
        loss = self.network(*inputs)
        sens = ops.fill(loss.dtype, loss.shape, self.sens)
        self.optimizer(self.grad_reducer(self.grad(self.network, self.weights)(*inputs, sens)))
        return loss


class OwnSGD(nn.Optimizer):
    def __init__(self, params):
        super().__init__(0.1, params)

    def construct(self, gradients):
        for weight, g in zip(self.parameters, gradients, strict=True):
            ops.assign_sub(weight, self.get_lr() * g)


def step_of(net, *args, kind=nn.TrainOneStepCell, optimizer=nn.SGD, **settings):
    with_loss = nn.WithLossCell(net, nn.MSELoss())
    return kind(with_loss, optimizer(net.trainable_params()), *args, **settings).set_train()


def line():
    return nn.Dense(2, 1, "ones", "zeros")


@pytest.mark.usefixtures("_both_modes")
@pytest.mark.parametrize("kind", [nn.TrainOneStepCell, WrittenOut])
def test_batch_norm_statistics_move_once_a_step(kind):
    norm = nn.BatchNorm1d(2)
    step = step_of(nn.SequentialCell(norm, line()), kind=kind)
    for count in range(1, 5):
        step(X, Y)
        expected = (1 - 0.9**count) * X.asnumpy().mean(0)
        np.testing.assert_allclose(norm.moving_mean.asnumpy(), expected, 1e-5)


class Survivors(nn.Cell):
    """Its loss is a code for the mask that Dropout drew, and its gradient is the same mask."""

    def __init__(self):
        super().__init__()
        self.w, self.dropout = ms.Parameter(ops.ones(16)), nn.Dropout(p=0.5)

    def construct(self, code):
        return (self.dropout(self.w) * code).sum()


@pytest.mark.usefixtures("_both_modes")
@pytest.mark.parametrize("kind", [nn.TrainOneStepCell, WrittenOut])
def test_dropout_draws_once_a_step(kind):
    net, code, sums = Survivors(), Tensor(2.0 ** np.arange(16), ms.float32), []
    optimizer = nn.SGD(net.trainable_params(), 0.0)
    optimizer._mslab_observers = (lambda gradients: sums.append(gradients[0].sum()),)
    step = kind(net, optimizer).set_train()
    losses = [float(step(code)) for _ in range(4)]
    assert losses == sums
    assert len(set(losses)) == 4


@pytest.mark.usefixtures("_both_modes")
@pytest.mark.parametrize("optimizer", [nn.Adam, OwnSGD])
def test_observers_see_each_steps_gradients_for_as_long_as_they_are_set(optimizer):
    step, seen = step_of(line(), optimizer=optimizer, return_grad=True), []
    for _ in range(3):
        step(X, Y)
    step.optimizer._mslab_observers = (
        lambda gradients: seen.append([g.tolist() for g in gradients]),
    )
    returned = [[g.tolist() for g in step(X, Y)[1].values()] for _ in range(3)]
    step.optimizer._mslab_observers = ()
    step(X, Y)
    assert seen == returned


@pytest.mark.usefixtures("_both_modes")
def test_a_layer_can_be_frozen_and_thawed_between_steps():
    net = line()
    step = step_of(net)
    for trainable in (True, True, True, False, False, True):
        net.weight.requires_grad = trainable
        weight, bias = net.weight.tolist(), net.bias.tolist()
        step(X, Y)
        assert (net.weight.tolist() != weight) == trainable
        assert net.bias.tolist() != bias


class Interrupt(Listener):
    def __init__(self, ops_left):
        self.ops_left = ops_left

    def before(self, step):
        self.ops_left -= 1
        if self.ops_left < 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize("kind", [nn.TrainOneStepCell, WrittenOut])
@pytest.mark.parametrize(
    "optimizer", [lambda p: nn.Momentum(p, 0.05, 0.5), lambda p: nn.Adam(p, 0.2, 0.5), nn.Rprop]
)
def test_training_goes_on_after_an_interrupt_at_any_op(kind, optimizer):
    for position in itertools.count():
        step = step_of(line(), kind=kind, optimizer=optimizer)
        try:
            with listening(Interrupt(position)):
                step(X, Y)
            break
        except KeyboardInterrupt:
            assert active.get() == ()
        assert min(float(step(X, Y)) for _ in range(15)) < 0.1
    assert position > 10


@pytest.mark.usefixtures("_both_modes")
def test_loss_scaling_trains_as_without_and_skips_a_step_that_overflows():
    plain, scaled = line(), line()
    reference = step_of(plain, optimizer=nn.Adam)
    update = nn.DynamicLossScaleUpdateCell(8.0, 2, 2)
    step = step_of(scaled, update, kind=nn.TrainOneStepWithLossScaleCell, optimizer=nn.Adam)
    history = []
    for y in (Y, Y, Y, Y + np.inf, Y, Y):
        loss, overflow, scale = step(X, y)
        history.append((bool(overflow), float(scale)))
        if not overflow:
            assert float(loss) == pytest.approx(float(reference(X, y)))
    assert [overflow for overflow, _ in history] == [False, False, False, True, False, False]
    assert [scale for _, scale in history] == [8, 16, 16, 8, 8, 16]
    assert step.optimizer.global_step.item() == 5
    np.testing.assert_allclose(scaled.weight.asnumpy(), plain.weight.asnumpy(), 1e-6)


def test_a_loss_scale_saves_gradients_that_float16_would_lose():
    def change(scale):
        net = nn.Dense(1, 1, "zeros", has_bias=False).to_float(ms.float16)
        loss = nn.WithLossCell(net, lambda out, y: (out.astype(ms.float32) * y).sum())
        step = nn.TrainOneStepWithLossScaleCell(
            loss, nn.SGD(net.trainable_params(), 1), Tensor(1.0)
        )
        step.set_sense_scale(Tensor(scale))
        step(Tensor([[1.0]]), Tensor([[1e-8]]))
        return net.weight.item()

    assert change(1.0) == 0
    assert change(2.0**16) == pytest.approx(-1e-8, 1e-3)


def test_a_loss_that_is_no_tensor_is_refused():
    net = line()
    with_loss = nn.WithLossCell(net, lambda out, y: float((out - y).mean()))
    with pytest.raises(TypeError, match=r"must return the loss as a Tensor.*float"):
        nn.TrainOneStepCell(with_loss, nn.SGD(net.trainable_params()))(X, Y)


@pytest.mark.parametrize(
    ("kind", "args", "optimizer"),
    [
        (nn.TrainOneStepCell, (), lambda p: nn.Momentum(p, [0.1, 0.2, 0.3, 0.4], 0.9, 0.1)),
        (nn.TrainOneStepCell, (8.0,), lambda p: nn.SGD(p, 0.1, 0.9, 0.5, loss_scale=8)),
        (WrittenOut, (), lambda p: nn.Adam([{"params": p, "lr": nn.WarmUpLR(0.1, 3)}])),
        (WrittenOut, (), OwnSGD),
        (nn.TrainOneStepWithLossScaleCell, (Tensor(4.0),), nn.RMSProp),
    ],
)
def test_customised_steps_become_graphs_with_the_same_results(kind, args, optimizer):
    def weights_after_training(mode):
        ms.set_context(mode=mode)
        net = nn.Dense(2, 3, "ones", "zeros")
        loss = nn.WithLossCell(net, nn.CrossEntropyLoss(label_smoothing=0.1))
        step = kind(loss, optimizer(net.trainable_params()), *args)
        for label in (0, 1, -100, 2):
            step(X, Tensor([0, 1, 2, label], ms.int32))
        return step, net.weight.asnumpy()

    _, expected = weights_after_training(ms.PYNATIVE_MODE)
    step, weights = weights_after_training(ms.GRAPH_MODE)
    assert ms.graph.stages(step)
    np.testing.assert_allclose(weights, expected, 1e-5)
