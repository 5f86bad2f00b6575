"""`mint` and `experimental.optim` beside the rest of mslab. Their numbers are in `tests/oracle`."""

import copy
import pickle

import numpy as np
import onnxruntime
import pytest
from mslab.experimental import optim
from mslab.experimental.optim import lr_scheduler

import mslab as ms
from mslab import Tensor, debug, mint, nn, ops

X = np.random.default_rng(0).normal(size=(8, 1, 4, 4)).astype(np.float32)
LABELS = (X.mean((1, 2, 3)) > 0).astype(np.int64)


def network():
    ms.set_seed(1)
    layers = mint.nn.Conv2d(1, 2, 3, padding=1), mint.nn.BatchNorm2d(2), mint.nn.ReLU()
    head = mint.nn.MaxPool2d(2), mint.nn.Flatten(), mint.nn.LayerNorm(8), mint.nn.Linear(8, 2)
    return nn.SequentialCell(*layers, *head)


def trained(kind, mode):
    """Eight steps, in which a scheduler and then the program change the settings."""
    ms.set_context(mode=mode)
    net = network()
    optimizer = kind(net.trainable_params(), lr=0.05)
    scheduler = lr_scheduler.StepLR(optimizer, 2, 0.5)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, mint.nn.CrossEntropyLoss()), optimizer)
    losses = []
    for number in range(8):
        losses.append(step.set_train()(Tensor(X), Tensor(LABELS)).item())
        scheduler.step()
        if number == 4:
            optimizer.param_groups[0].update(lr=0.1, weight_decay=0.5)
    return losses


@pytest.mark.parametrize("kind", [mint.optim.AdamW, optim.SGD, optim.Adam, optim.NAdam])
def test_a_graph_follows_each_change_of_the_settings(kind, capsys):
    eager = trained(kind, ms.PYNATIVE_MODE)
    assert trained(kind, ms.GRAPH_MODE) == pytest.approx(eager, rel=1e-3)
    assert eager[-1] < eager[0] and capsys.readouterr().err == ""


def test_a_model_trains_under_the_doctor_and_resumes_from_its_checkpoint(tmp_path):
    def model(net):
        optimizer = mint.optim.Adam(net.trainable_params(), lr=0.01)
        return ms.Model(net, mint.nn.CrossEntropyLoss(), optimizer, {"acc"})

    rows = ms.dataset.NumpySlicesDataset((X, LABELS), ["x", "y"], shuffle=False).batch(4)
    first, second = model(one := network()), model(other := network())
    with debug.Doctor(verbose=False):
        first.train(2, rows)
    ms.save_checkpoint(first.train_network, str(tmp_path / "run.ckpt"))
    ms.load_param_into_net(second.train_network, ms.load_checkpoint(str(tmp_path / "run.ckpt")))
    for each in (first, second):
        each.train(1, rows)
    assert one[-1].weight.tolist() == other[-1].weight.tolist() != network()[-1].weight.tolist()


def test_a_network_is_copied_pickled_and_exported(tmp_path):
    net = network()
    expected = net(Tensor(X)).asnumpy()
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        np.testing.assert_array_equal(twin(Tensor(X)).asnumpy(), expected)
    ms.export(net, Tensor(X), file_name=str(tmp_path / "net"), file_format="ONNX")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (output,) = session.run(None, {session.get_inputs()[0].name: X})
    np.testing.assert_allclose(output, expected, atol=1e-4)


def test_amsgrad_is_honoured():
    def after(kind, amsgrad):
        weight = ms.Parameter([1.0])
        optimizer = kind([weight], 0.1, (0.5, 0.5), amsgrad=amsgrad)
        for gradient in (4.0, 0.1, 0.1):
            optimizer((Tensor([gradient]),))
        return weight.item()

    assert after(optim.Adam, True) == pytest.approx(after(mint.optim.Adam, True))
    assert after(optim.Adam, True) != pytest.approx(after(optim.Adam, False))


def test_a_generator_is_a_stream_of_its_own():
    def draws(stream):
        kinds = mint.rand, mint.randn, mint.randperm
        numbers = [draw(5, generator=stream) for draw in kinds]
        numbers += [mint.randint(9, (5,), generator=stream), mint.normal(0, 1, (5,), stream)]
        return [each.tolist() for each in numbers]

    stream = ms.Generator().manual_seed(3)
    first = draws(stream)
    assert draws(stream) != first == draws(stream.manual_seed(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: optim.SGD([w], -0.1), "must"),
        (lambda w: optim.Adam([w], betas=(0.9, 1.0)), "betas"),
        (lambda w: optim.Adam([w], learning_rate=0.1), "learning_rate"),
        (lambda w: optim.SGD([w], 0.1, nesterov=True), "needs a momentum"),
        (lambda w: optim.SGD([{"params": [w]}, {"params": [w]}], 0.1), "in two groups"),
        (lambda w: lr_scheduler.StepLR(nn.SGD([w]), 2), "Those of nn take a schedule"),
        (lambda w: mint.nn.Conv2d(3, 4, 3, groups=2), "must divide"),
        (lambda w: mint.nn.BatchNorm2d(1)(w), "BatchNorm2d"),
        (lambda w: ops.Custom("op.so:f", (1,), ms.float32, "aot"), "func_type='pyfunc'"),
        (lambda w: ops.Custom(lambda x: x.astype(float), (1,), ms.float32)(w), "gave float64"),
        (lambda w: ms.grad(ops.Custom(np.sin, (1,), ms.float32))(w), "has no gradient"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        call(ms.Parameter([1.0], "w"))


def test_a_graph_calls_a_custom_op_each_time():
    calls = []
    op = ops.Custom(lambda x: calls.append(x.item()) or x * 2, lambda x: x, lambda x: x)
    double = ms.jit(lambda x: op(x))
    assert [double(Tensor([n])).item() for n in (1.0, 2.0, 3.0)] == [2, 4, 6]
    assert calls == [1, 2, 3]
