import sys

import numpy as np
import pytest

import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.train import Callback, LambdaCallback, Model
from oracle import table, test_oracle

X = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int32)


def data(batch=4):
    return NumpySlicesDataset((X, Y), shuffle=False).batch(batch)


def make(*more_layers, **options):
    ms.set_seed(1)
    net = nn.SequentialCell(nn.Dense(3, 2), *more_layers)
    optimizer = nn.SGD(net.trainable_params(), 0.5)
    return net, Model(net, nn.CrossEntropyLoss(), optimizer, {"acc", "loss"}, **options)


def at_each_step(function):
    return LambdaCallback(on_train_step_end=lambda context: function(context.original_args()))


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_training_equals_gradient_descent_in_numpy(mode):
    ms.set_context(mode=mode)
    net, model = make()
    w, b = (p.asnumpy().astype(float) for p in net.trainable_params())
    model.train(3, data())
    for rows in [slice(0, 4), slice(4, 8), slice(8, 12)] * 3:
        e = np.exp(X[rows] @ w.T + b)
        g = (e / e.sum(1, keepdims=True) - np.eye(2)[Y[rows]]) / 4
        w, b = w - 0.5 * g.T @ X[rows], b - 0.5 * g.sum(0)
    np.testing.assert_allclose(model.predict(ms.Tensor(X)).asnumpy(), X @ w.T + b, atol=1e-5)
    assert model.eval(data(5))["acc"] == np.mean((X @ w.T + b).argmax(1) == Y)


def test_sink_size_sets_the_epoch_and_the_data_goes_on():
    seen = []

    def note(args):
        first_row = X[:, 0].tolist().index(args.train_dataset_element[0].asnumpy()[0, 0])
        seen.append((args.cur_epoch_num, first_row))

    make()[1].train(3, data(), at_each_step(note), dataset_sink_mode=True, sink_size=2)
    assert seen == [(1, 0), (1, 4), (2, 8), (2, 0), (3, 4), (3, 8)]


def test_the_loop_calls_no_hook_that_nobody_overrode():
    called = set()

    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_name.endswith(("step_begin", "step_end")):
            called.add(frame.f_code.co_qualname)

    model = make()[1]
    sys.setprofile(watch)
    try:
        model.train(1, data(), [ms.History(), ms.LossMonitor(0)])
    finally:
        sys.setprofile(None)
    assert called == {"Callback.on_train_step_end", "LossMonitor.step_end"}


def test_an_interrupted_model_goes_on_as_if_nothing_had_happened():
    class Impatient(nn.Cell):
        calls = 0

        def construct(self, x):
            self.calls += 1
            if self.calls == 4:  # under the tape, in the second epoch
                raise KeyboardInterrupt
            return x

    class Tidy(Callback):
        def __exit__(self, kind, *_):
            self.ended_by = kind

    (net, model), tidy, batches = make(Impatient()), Tidy(), data()
    with pytest.raises(KeyboardInterrupt):
        model.train(5, batches, tidy)
    assert tidy.ended_by is KeyboardInterrupt
    model.train(1, batches)
    undisturbed, other = make()
    other.train(2, data())
    np.testing.assert_array_equal(net[0].weight.asnumpy(), undisturbed[0].weight.asnumpy())


def test_evaluating_inside_a_callback_does_not_end_training_mode():
    class Witness(nn.Cell):
        def construct(self, x):
            modes.append(self.training)
            return x

    modes, (_, model) = [], make(Witness())
    model.train(1, data(6), at_each_step(lambda _: model.eval(data(12))))
    assert modes == [True, False, True, False]


def test_fit_enters_callbacks_once_and_averages_the_validation_loss():
    class Notes(Callback):
        entered = 0

        def __enter__(self):
            self.entered += 1

        def on_train_epoch_end(self, run_context):
            self.results = run_context.original_args().eval_results

    (net, model), notes = make(), Notes()
    model.fit(2, data(), data(), callbacks=notes)
    whole = nn.CrossEntropyLoss()(net(ms.Tensor(X)), ms.Tensor(Y))
    assert (notes.entered, notes.results["eval_loss"]) == (1, pytest.approx(float(whole)))


@pytest.mark.parametrize("module", [ms.amp, ms.train.amp])
def test_build_train_network_can_be_replaced(monkeypatch, module):
    def doubled(network, optimizer, loss_fn=None, level="O0", **kwargs):
        return nn.TrainOneStepCell(nn.WithLossCell(network, loss_fn), optimizer, sens=2.0)

    def change():
        net, model = make()
        before = net[0].weight.asnumpy().copy()
        model.train(1, data(12))
        return net[0].weight.asnumpy() - before

    usual = change()
    monkeypatch.setattr(module, "build_train_network", doubled)
    np.testing.assert_allclose(change(), 2 * usual, atol=1e-6)


@pytest.mark.parametrize("manager", [ms.FixedLossScaleManager, ms.DynamicLossScaleManager])
def test_loss_scaling_changes_no_result(manager, capsys):
    (net, model), (plain, other) = make(loss_scale_manager=manager(), amp_level="O2"), make()
    model.train(2, data(), ms.LossMonitor(6))
    other.train(2, data())
    np.testing.assert_allclose(net[0].weight.asnumpy(), plain[0].weight.asnumpy(), atol=1e-6)
    assert capsys.readouterr().out.startswith("epoch: 2 step: 3, loss is 0.")


@pytest.mark.parametrize(("baseline", "epochs"), [(None, 6), (1e-6, 2)])
def test_early_stopping_heeds_its_baseline(baseline, epochs):
    history, stopper = ms.History(), ms.EarlyStopping(patience=2, baseline=baseline)
    make()[1].fit(6, data(), data(), callbacks=[history, stopper])
    assert len(history.epoch["epoch"]) == epochs


def test_a_watched_name_that_never_comes_is_reported(capsys):
    make()[1].fit(2, data(), data(), callbacks=ms.EarlyStopping("accuracy"))
    assert (
        "'accuracy', but this run has only ['acc', 'eval_loss', 'loss']" in capsys.readouterr().err
    )


def test_roc_covers_every_batch():
    scores, labels = np.abs(X), np.arange(12) % 3
    roc = nn.ROC(class_num=3)
    roc.update(scores[:5], labels[:5])
    roc.update(scores[5:], labels[5:])
    for c, (fpr, tpr, _) in enumerate(zip(*roc.eval(), strict=True)):
        pairs_in_order = scores[labels == c, c, None] > scores[labels != c, c]
        assert nn.auc(fpr, tpr) == pytest.approx(pairs_in_order.mean())


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda net, model: model.train(data(), 1), "number of epochs comes first"),
        (lambda net, model: model.train(1, (X, Y)), "NumpySlicesDataset"),
        (lambda net, model: model.train(1, data(), ms.LossMonitor), r"Write LossMonitor\(\)"),
        (lambda net, model: model.train(1, data(), None, True, 0), "sink_size"),
        (lambda net, model: model.train(1, data().batch(9, True)), "no batches"),
        (lambda net, model: model.predict(X), r"Tensor\(array\)"),
        (lambda net, model: Model(net, nn.MSELoss), r"Make one: MSELoss\("),
        (lambda net, model: Model(net, model._optimizer, nn.MSELoss()), "The order is"),
        (lambda net, model: Model(net, nn.MSELoss(), metrics={"acuracy"}), "mean 'accuracy'"),
        (lambda net, model: make(boost_level="O1"), "boost_level"),
        (lambda net, model: model.train(1, data(), at_each_step(lambda a: a.loss)), "net_outputs"),
    ],
)
def test_mistakes_get_advice(mistake, advice):
    with pytest.raises(Exception, match=advice):
        mistake(*make())


@pytest.mark.parametrize("name", ["scheduler", "plateau", "stop_patient", "files_appended"])
def test_callbacks_steer_a_compiled_graph_as_they_steer_mindspore(name):
    ms.set_context(mode=ms.GRAPH_MODE)
    ours = table.result_of(table.load("callbacks")[name])
    test_oracle.assert_agree(ours, test_oracle.recorded("callbacks")[name], 1e-4, "result")
