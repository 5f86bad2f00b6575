"""Graph mode gives what PyNative mode gives, whatever the program does between and inside calls."""

import copy
import random
import sys
import threading
import time
from collections import OrderedDict, UserDict
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mslab as ms
from mslab import Parameter, Tensor, nn, ops
from mslab._base import notices
from mslab.dataset import NumpySlicesDataset
from mslab.graph.plan import Plan
from mslab.graph.watch import Watch


@pytest.fixture(autouse=True)
def _nothing_said_yet(monkeypatch):
    monkeypatch.setattr(notices, "_said", set())


def in_both_modes(program, tolerance=1e-5, as_a_graph=True):
    """`program` yields tensors. They are compared only at the end, so none may change later."""
    results = []
    for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE):
        ms.set_context(mode=mode)
        ms.set_seed(3)
        random.seed(3)
        with mock.patch.object(Plan, "run", autospec=True, side_effect=Plan.run) as run:
            results.append([x.asnumpy() for x in list(program())])
    assert results[0] and run.called == as_a_graph
    for plain, graph in zip(*results, strict=True):
        np.testing.assert_allclose(graph, plain, tolerance, tolerance, strict=True)


def numbers(*shape):
    return Tensor(np.random.randn(*shape), ms.float32)


def labels(count):
    return Tensor(np.random.randint(3, size=count), ms.int32)


class Lambda(nn.Cell):
    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)

    def construct(self, *inputs):
        return self.function(self, *inputs)


LAYERS = {
    "conv": lambda: nn.Conv2d(4, 4, 3, has_bias=True),
    "strided": lambda: nn.Conv2d(4, 4, 2, stride=2, group=2),
    "relu": nn.ReLU,
    "relu and pool": lambda: nn.SequentialCell(nn.ReLU(), nn.MaxPool2d(2, 2, "same")),
    "block": lambda: nn.SequentialCell(nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2, "same")),
    "overlapping pool": lambda: nn.MaxPool2d(3, 1, "same"),
    "average": lambda: nn.AvgPool2d(2, 1, "same"),
    "tanh": nn.Tanh,
    "gelu": nn.GELU,
    "norm": lambda: nn.BatchNorm2d(4),
    "groups": lambda: nn.GroupNorm(2, 4),
    "dropout": lambda: nn.Dropout(p=0.3),
    "residual": lambda: Lambda(lambda c, x: x + ops.relu(c.conv(x)), conv=nn.Conv2d(4, 4, 1)),
    "twice": lambda: Lambda(
        lambda c, x: c.conv(x) * 0.5 - c.conv(x) * ops.sigmoid(x), conv=nn.Conv2d(4, 4, 1)
    ),
    "turned": lambda: Lambda(lambda c, x: ops.cat([x[:, 2:], x[:, :2]], 1).transpose(0, 1, 3, 2)),
}
OPTIMIZERS = [
    lambda weights: nn.Momentum(weights, [0.05, 0.02, 0.01, 0.03], 0.9, weight_decay=0.1),
    lambda weights: nn.Adam(weights, 0.01, eps=1e-2),
    lambda weights: nn.SGD(weights, 0.05, 0.5),
    lambda weights: nn.RMSProp(weights, 0.01),
]


@given(
    st.lists(st.sampled_from(list(LAYERS)), max_size=6),
    st.sampled_from(OPTIMIZERS),
    st.sampled_from([1, 3, 16, 20]),
)
def test_random_networks_agree_in_values_gradients_and_training(names, optimizer, batch):
    def program():
        body = nn.SequentialCell(
            [nn.Conv2d(2, 4, 3), *(LAYERS[name]() for name in names), nn.Flatten()]
        )
        width = body(numbers(1, 2, 9, 8)).shape[1]
        net = nn.SequentialCell(body, nn.Dense(width, 7, activation="relu"), nn.Dense(7, 3))
        with_loss = nn.WithLossCell(net, nn.CrossEntropyLoss()).set_train()
        both = ms.value_and_grad(with_loss, 0, net.trainable_params())
        step = nn.TrainOneStepCell(with_loss, optimizer(net.trainable_params()))
        for _ in range(3):
            x, y = numbers(batch, 2, 9, 8), labels(batch)
            loss, (by_input, by_weights) = both(x, y)
            yield from (net(x), loss, by_input, *by_weights, step(x, y))
        yield from net.get_parameters()
        if ms.get_context("mode") == ms.GRAPH_MODE:
            assert all(ms.graph.stages(each) for each in (net, both, step))  # none fell back

    in_both_modes(program, 1e-4)


def small_step():
    net = nn.SequentialCell(nn.Dense(5, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.5), nn.Dense(8, 3))
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    return net, nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer
    ).set_train()


def load_other_weights(net, step):
    ms.load_param_into_net(
        net, {p.name: Parameter(p * 0.5, p.name) for p in net.trainable_params()}
    )


CHANGES = {
    "set_train": lambda net, step: net.set_train(False),
    "set_train of one layer": lambda net, step: net[2].set_train(False),
    "assigned rate": lambda net, step: ops.assign(step.optimizer.learning_rate, 0.7),
    "rate's set_data": lambda net, step: step.optimizer.learning_rate.set_data(Tensor(0.0)),
    "loaded weights": load_other_weights,
    "written through NumPy": lambda net, step: net[0].weight.asnumpy().fill(0.1),
    "a new parameter": lambda net, step: setattr(net[3], "bias", Parameter(numbers(3))),
    "a replaced layer": lambda net, step: net.__setitem__(2, nn.Tanh()),
    "an added layer": lambda net, step: net.append(nn.Tanh()),
    "an added hook": lambda net, step: net[0].register_forward_hook(lambda c, i, out: out * out),
    "a frozen layer": lambda net, step: setattr(net[0].weight, "requires_grad", False),
    "a new seed": lambda net, step: ms.set_seed(9),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_steps_takes_effect(change):
    def program():
        net, step = small_step()
        for index, batch in enumerate([8, 8, 8, 8, 8, 3, 8, 3]):
            if index == 3:
                CHANGES[change](net, step)
            yield step(numbers(batch, 5), labels(batch))
        yield from net.get_parameters()

    in_both_modes(program)


def test_freezing_is_seen_by_a_function_that_asks_for_the_trainable_parameters():
    def program():
        net = nn.Dense(3, 2)
        count = Lambda(lambda c, x: x * len(c.net.trainable_params()), net=net)
        for index in range(5):
            net.bias.requires_grad = index < 3
            yield count(numbers(2))

    in_both_modes(program)


SCALE = 1.0
SETTINGS = SimpleNamespace(shift=0.0)


def test_globals_closures_objects_arrays_and_classes_are_watched(monkeypatch):
    def program():
        factor, table, array, tensor = 1.0, {"k": [1.0]}, np.ones(2, np.float32), numbers(2)

        class Net(nn.Cell):
            power = 1

            def construct(self, x):
                y = x**self.power * SCALE * factor * table["k"][0]
                return y + Tensor(array) + tensor + SETTINGS.shift

        def calls():
            return [net(numbers(2)) for _ in range(3)]

        net = Net()
        yield from calls()
        for change in [
            lambda: monkeypatch.setattr(sys.modules[__name__], "SCALE", 2.0),
            lambda: monkeypatch.setattr(SETTINGS, "shift", 3.0),
            lambda: table["k"].__setitem__(0, -1.0),
            lambda: array.fill(7),
            lambda: tensor.__setitem__(0, 5),
            lambda: setattr(Net, "power", 2),
            lambda: setattr(net, "power", 3),
        ]:
            change()
            yield from calls()
        factor = 4.0
        yield from calls()
        tensor = numbers(2)
        yield from calls()
        Net.construct = lambda self, x: -x
        yield from calls()
        monkeypatch.undo()

    in_both_modes(program)


def branch(cell, x):
    if x.sum() > 0:
        return x * 2
    return -x


def loop(cell, x):
    while x.abs().max() < 9:
        x = x * 2
    return x


def count_calls(cell, x):
    cell.calls += 1
    return x * cell.calls


def remember(cell, x):
    cell.kept.append(x)
    return cell.kept[len(cell.kept) // 2]


def view_after_change(cell, x):
    row = cell.weight[0]
    ops.assign(cell.weight, cell.weight + x)
    return row * 1


def careful(cell, x):
    try:
        return x[(x[0] > 0).astype(ms.int32) * 9]
    except RuntimeError:
        return x.sum()


OBSTACLES = [
    (careful, "except RuntimeError:"),
    (lambda c, x: ops.threshold(x, 5.0, x.sum()), "ops.threshold"),
    (lambda c, x: x * globals()["SCALE"], "globals()"),
    (branch, "if x.sum() > 0:"),
    (loop, "while x.abs().max() < 9:"),
    (count_calls, "cell.calls += 1"),
    (remember, "cell.kept.append(x)"),
    (view_after_change, "return row * 1"),
    (lambda c, x: Tensor(x.asnumpy() * 2), "x.asnumpy()"),
    (lambda c, x: x * float(x[0]), "float(x[0])"),
    (lambda c, x: x[x > 0].sum(), "x[x > 0]"),
    (lambda c, x: x + Tensor(np.random.rand(4), ms.float32), "np.random.rand"),
    (lambda c, x: x * random.random(), "random.random()"),
    (lambda c, x: x * (time.time() > 0), "time.time()"),
    (lambda c, x: x * next(c.counter), "next(c.counter)"),
    (lambda c, x: x * c.generator.random(), "c.generator"),
    (lambda c, x: nn.Dense(4, 2)(x), "nn.Dense(4, 2)"),
]


@pytest.mark.parametrize(("function", "line"), OBSTACLES, ids=[line for _, line in OBSTACLES])
def test_what_a_graph_cannot_do_runs_op_by_op_and_names_its_line_once(function, line, capsys):
    def program():
        state = {
            "calls": 0,
            "kept": [],
            "counter": iter(range(99)),
            "weight": Parameter(numbers(2, 4)),
        }
        net = Lambda(function, generator=np.random.default_rng(0), **state)
        for _ in range(6):
            yield net(numbers(4))

    in_both_modes(program, as_a_graph=False)
    said = capsys.readouterr().err
    assert said.count("op by op") == 1
    assert line in said and "test_same_results.py:" in said


@pytest.mark.parametrize("show", [print, ops.Print()], ids=["print", "ops.Print"])
def test_printing_happens_at_each_step_and_in_order(show, capsys):
    def chatty(cell, x):
        show("before", cell.count + 0)
        ops.assign_add(cell.count, 1)
        show("after", cell.count + 0, x)
        return x

    texts = []
    for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE):
        ms.set_context(mode=mode)
        net = Lambda(chatty, count=Parameter(Tensor(0)))
        for index in range(4):
            net(Tensor([index]))
        texts.append(capsys.readouterr())
    assert texts[0].out == texts[1].out and texts[0].out.count("after") == 4
    assert ("op by op" in texts[1].err) == (show is print)


def test_a_custom_bprop_and_a_second_derivative():
    class Steep(nn.Cell):
        def construct(self, x):
            return x * x * x

        def bprop(self, x, out, dout):
            return (dout * x * 100,)

    def program():
        first, second = ms.grad(Steep()), ms.grad(ms.grad(lambda x: ops.tanh(x) * x))
        for _ in range(3):
            yield from (first(numbers(3)), second(numbers(3)))

    in_both_modes(program)


def test_arguments_of_every_kind():
    def mix(cell, a, b, weight, scale, more):
        ops.assign_add(weight, a)
        return {"sum": a - 2 * b * scale + more[0], "rest": [weight, a, None, scale]}

    def program():
        net, weight, x = Lambda(mix), Parameter(numbers(2)), numbers(2)
        for b, scale in [(x, 1), (numbers(2), 1), (x, 1), (x, 2.5), (numbers(1), 2.5), (x, 2.5)]:
            result = net(x, b, weight, scale, (numbers(2),))
            assert result["rest"][0] is weight and result["rest"][2:] == [None, scale]
            yield from (result["sum"], result["rest"][1], weight + 0)

    in_both_modes(program)


def test_an_argument_that_is_changed_in_place_changes_for_the_caller():
    def clear(cell, x, log):
        x[0] = 0
        log.append(x * 2)
        return x

    def program():
        net = Lambda(clear)
        for _ in range(4):
            x, log = numbers(3), []
            yield from (net(x, log), x, *log)

    in_both_modes(program, as_a_graph=False)


@pytest.mark.parametrize("wrap", [lambda step: step, ms.jit], ids=["plain", "jit"])
def test_a_hand_written_step_does_not_enter_construct_again(wrap):
    def program():
        net, entered = nn.Dense(5, 3), []
        optimizer, loss = nn.Adam(net.trainable_params()), nn.CrossEntropyLoss()
        both = ms.value_and_grad(lambda x, y: loss(net(x), y), None, optimizer.parameters)

        @wrap
        def step(x, y):
            value, grads = both(x, y)
            optimizer(grads)
            return value

        yield step(numbers(8, 5), labels(8))
        sys.setprofile(lambda frame, *_: entered.append(frame.f_code.co_name))
        losses = [step(numbers(8, 5), labels(8)) for _ in range(3)]
        sys.setprofile(None)
        compiled = wrap is ms.jit or ms.get_context("mode") == ms.GRAPH_MODE
        assert ("construct" in entered) != compiled
        yield from (*losses, net.weight)

    in_both_modes(program)


class WrittenOut(nn.TrainOneStepCell):
    def construct(self, *inputs):
        loss = self.network(*inputs)
        grads = self.grad(self.network, self.weights)(*inputs, ops.ones_like(loss))
        self.optimizer(ops.clip_by_global_norm(grads, 0.5))
        return loss


def test_a_train_step_subclass_is_one_graph_with_one_forward_pass():
    def program():
        net, step = small_step()
        step = WrittenOut(step.network, step.optimizer)
        for _ in range(3):
            yield step(numbers(8, 5), labels(8))
        yield from net.get_parameters()
        if ms.get_context("mode") == ms.GRAPH_MODE:
            assert str(ms.graph.stages(step)["traced"]).count("UpdateRunningStats") == 1

    in_both_modes(program)


def test_a_kept_forward_pass_is_dropped_when_the_weights_change():
    def program():
        net, x = (
            Lambda(lambda c, x: (c.w * x).exp(), w=Parameter(numbers(2))).set_grad(),
            numbers(2),
        )
        net(x)
        ops.assign(net.w, 0)
        gradient = ms.grad(net, None, net.w)(x)
        np.testing.assert_allclose(gradient.asnumpy(), x.asnumpy())
        yield gradient

    in_both_modes(program, as_a_graph=False)


def test_a_bad_label_raises_inside_a_graph_too_and_the_graph_survives():
    ms.set_context(mode=ms.GRAPH_MODE)
    _, step = small_step()
    for _ in range(2):
        step(numbers(2, 5), labels(2))
    with pytest.raises(RuntimeError, match="A label is 1000000"):
        step(numbers(2, 5), Tensor([0, 10**6], ms.int32))
    assert np.isfinite(float(step(numbers(2, 5), labels(2))))


def test_a_number_that_changes_at_every_call_stops_the_tracing(capsys):
    scaled = ms.jit(lambda x, factor: x * factor)
    assert [int(scaled(Tensor(2), n)) for n in range(40)] == list(range(0, 80, 2))
    assert capsys.readouterr().err.count("new shapes or numbers too often") == 1


def test_a_trainer_may_keep_notes_between_the_steps(capsys):
    class Trainer:
        def __init__(self):
            self.net, self.losses, self.steps, self.scale = nn.Dense(2, 1), [], 0, 1.0

        @ms.jit
        def step(self, x):
            return self.net(x) * self.scale

    trainer, x = Trainer(), numbers(1, 2)
    for _ in range(40):
        trainer.losses.append(float(trainer.step(x)))
        trainer.steps += 1
    assert capsys.readouterr().err == ""
    trainer.scale = 2.0
    assert float(trainer.step(x)) == 2 * trainer.losses[-1]


class Options(dict):
    scale = 1.0


@pytest.mark.parametrize(
    "make", [lambda: ModuleType("config"), Options, UserDict, lambda: lambda: 0]
)
def test_settings_are_watched_wherever_they_are_kept(make):
    def program():
        net = Lambda(lambda c, x: x * c.settings.scale, settings=make())
        for step in range(9):
            net.settings.scale = step // 3
            yield net(numbers(2))

    in_both_modes(program)


def test_arguments_that_are_the_same_tensor_or_a_view_of_a_weight():
    def function(cell, a, b):
        ops.assign_add(cell.weight, 1)
        return OrderedDict(result=a * 1 if a is b else a + b)

    def program():
        net, x = Lambda(function, weight=Parameter(numbers(2, 2))), numbers(2)
        for _ in range(3):
            for other in (x, numbers(2), net.weight[0]):
                yield net(x, other)["result"]

    in_both_modes(program)


def test_a_copy_of_a_compiled_cell_has_weights_of_its_own():
    ms.set_context(mode=ms.GRAPH_MODE)
    net, x = nn.Dense(2, 2), numbers(1, 2)
    net(x), net(x)
    other = copy.deepcopy(net)
    for parameter in other.get_parameters():
        ops.assign(parameter, 0)
    assert not other(x).asnumpy().any() and not other(x).asnumpy().any() and net(x).asnumpy().all()


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_two_threads_train_at_once_and_share_a_network(mode):
    ms.set_context(mode=mode)
    shared, x, y = nn.Dense(300, 200), numbers(64, 300), labels(64)
    nets = [nn.SequentialCell(nn.Dense(200, 200), nn.ReLU(), nn.Dense(200, 3))]
    nets += [copy.deepcopy(nets[0]) for _ in range(2)]

    def train(net):
        optimizer = nn.Adam(net.trainable_params())
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
        for index in range(25):
            step(shared(x + index), y)

    train(nets[0])
    threads = [threading.Thread(target=train, args=(net,)) for net in nets[1:]]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    for net in nets[1:]:
        np.testing.assert_allclose(net[0].weight.asnumpy(), nets[0][0].weight.asnumpy(), atol=1e-6)


@pytest.mark.parametrize("interfering", [None, "callback", "pipeline"])
def test_sink_mode_checks_less_often_only_where_nothing_can_change(interfering, monkeypatch):
    checks, holds = [], Watch.holds
    monkeypatch.setattr(Watch, "holds", lambda watch: checks.append(1) or holds(watch))

    def program():
        net, step = small_step()
        data = NumpySlicesDataset((numbers(163, 5).asnumpy(), labels(163).asnumpy())).batch(4)
        count = iter(range(999))

        def interfere(given):
            net.set_train(next(count) // 10 % 2 == 0)
            return given

        data = data.map(interfere) if interfering == "pipeline" else data
        callbacks = [ms.LambdaCallback(on_train_step_end=interfere)] * (interfering == "callback")
        ms.Model(step).train(2, data, callbacks, dataset_sink_mode=True)
        yield from net.get_parameters()

    in_both_modes(program, 1e-4)
    assert (len(checks) < 20) == (interfering is None)
