import contextlib
import io
import os
import re
import tempfile

import numpy as np

from oracle.table import Table, ms, sample

table = Table()
nn, train = ms.nn, ms.train
MOMENTS = ["begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end"]
NEW = [f"on_{kind}_{moment}" for kind in ("train", "eval") for moment in MOMENTS]


def data(rows=6, batch=2, seed=0):
    x, y = sample(rows, 3, seed=seed), sample(rows, low=0, high=2, dtype=np.int32, seed=seed)
    return ms.dataset.NumpySlicesDataset((x, y), ["x", "y"], shuffle=False).batch(batch)


def model(rate=0.1, **options):
    net = nn.Dense(3, 2, ms.Tensor(sample(2, 3)), "zeros")
    optimizer = nn.Momentum(net.trainable_params(), rate, 0.9)
    return ms.Model(net, nn.CrossEntropyLoss(), optimizer, **{"metrics": {"acc"}, **options})


def listener(names, stop_at=None):
    """A callback that notes each of these hooks, with the state of the run at that moment."""
    heard = []

    def hook(name):
        def note(self, run_context):
            args = run_context.original_args()
            keys = ("mode", "cur_epoch_num", "cur_step_num", "batch_num", "epoch_num")
            state = " ".join(str(args.get(key)) for key in keys)
            heard.append(f"{name} {state} {args.network.training} {'metrics' in args}")
            if (name, args.cur_step_num) == stop_at:
                run_context.request_stop()

        return note

    return type("Listener", (train.Callback,), {name: hook(name) for name in names})(), heard


def order(name, names, run, stop_at=None):
    def case():
        callback, heard = listener(names, stop_at)
        run(model(), callback)
        return heard

    table.add(name, case)


for spelling, names in {"old": MOMENTS, "new": NEW, "both": [*MOMENTS, NEW[3]]}.items():
    order(f"train_{spelling}", names, lambda m, c: m.train(2, data(4), c))
    order(f"eval_{spelling}", names, lambda m, c: m.eval(data(4), [c]))
order("fit", NEW, lambda m, c: m.fit(2, data(2), data(4), 2, c))
order("fit_listed", NEW[4::6], lambda m, c: m.fit(3, data(2), data(4), [1, 3], c))
order("stopped", NEW, lambda m, c: m.train(3, data(), c), ("on_train_step_end", 2))
order("stopped_before", NEW, lambda m, c: m.train(3, data(), c), ("on_train_step_begin", 1))
order("resumed", NEW, lambda m, c: m.train(3, data(2), c, initial_epoch=2))
order("in_a_tuple", NEW, lambda m, c: m.train(1, data(2), (c,)))
order("sink", NEW, lambda m, c: m.train(1, data(4), c, dataset_sink_mode=True))


def printed(name, run):
    def case():
        with contextlib.redirect_stdout(io.StringIO()) as output:
            run(model())
        text = re.sub(r"\d+\.\d{3} ms", "T ms", output.getvalue())
        return re.sub(r"(\d\.\d{3})\d{6,}", r"\1...", text).splitlines()

    table.add(name, case)


printed("loss_monitor", lambda m: m.train(3, data(), train.LossMonitor(2)))
printed("silent_monitor", lambda m: m.train(1, data(), train.LossMonitor(0)))
printed("monitor_in_eval", lambda m: m.eval(data(), train.TimeMonitor()))
printed("time_monitor", lambda m: m.train(2, data(), train.TimeMonitor(data_time=True)))
printed(
    "monitors_in_fit",
    lambda m: m.fit(2, data(), data(), callbacks=[train.LossMonitor(3), train.TimeMonitor()]),
)


@table.case
def history():
    kept = train.History()
    model().fit(3, data(), data(), callbacks=kept)
    return kept.epoch, {name: list(map(float, values)) for name, values in kept.history.items()}


@table.case
def evaluation():
    trained = model(metrics={"a": nn.Accuracy(), "l": nn.Loss(), "p": nn.Precision()})
    trained.train(2, data())
    return trained.eval(data(7, 3, seed=1)), trained.predict(ms.Tensor(sample(2, 3)))


@table.case
def own_eval_network():
    net = nn.Dense(3, 2, ms.Tensor(sample(2, 3)), "zeros")
    judge = nn.WithEvalCell(net, nn.CrossEntropyLoss())
    metrics = {"acc": nn.Accuracy().set_indexes([1, 2])}
    return ms.Model(net, eval_network=judge, metrics=metrics).eval(data())


def steered(name, make):
    def case():
        trained, seen = model(0.5), []

        def note(run_context):
            args = run_context.original_args()
            seen.append([float(args.optimizer.learning_rate), args.eval_results["eval_loss"]])

        callbacks = [make(), train.LambdaCallback(on_train_epoch_end=note)]
        trained.fit(7, data(), data(6, 6, seed=5), callbacks=callbacks)
        return seen, trained.predict(ms.Tensor(sample(2, 3)))

    table.add(name, case, tolerance=1e-4)


steered("stop_at_once", train.EarlyStopping)
steered("stop_patient", lambda: train.EarlyStopping(patience=2, restore_best_weights=True))
steered("stop_on_metric", lambda: train.EarlyStopping("acc", 0.01, 3))
steered("stop_on_loss", lambda: train.EarlyStopping("loss", 0.2, 2))
steered("plateau", lambda: train.ReduceLROnPlateau(factor=0.5, patience=1, cooldown=2))
steered("plateau_floor", lambda: train.ReduceLROnPlateau(patience=1, min_lr=0.02))
steered("scheduler", lambda: train.LearningRateScheduler(lambda r, n: r / 2 if n % 4 == 0 else r))


@table.case
def fixed_loss_scale():
    net = nn.Dense(3, 2, ms.Tensor(sample(2, 3)), "zeros")
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9, loss_scale=64.0)
    manager = ms.FixedLossScaleManager(64.0, drop_overflow_update=False)
    ms.Model(net, nn.CrossEntropyLoss(), optimizer, loss_scale_manager=manager).train(2, data())
    return net.weight.asnumpy()


@table.case
def dynamic_loss_scale():
    manager, scales = ms.DynamicLossScaleManager(8, 2, 2), []
    for overflow in (False, False, False, True, False, False, True, True, True, True, True):
        manager.update_loss_scale(overflow)
        scales.append(float(manager.get_loss_scale()))
    return scales


@table.case
def loss_scalers():
    static, dynamic = ms.amp.StaticLossScaler(4), ms.amp.DynamicLossScaler(4, 2, 2)
    grads, scales = (ms.Tensor(sample(2)), ms.Tensor([1.0, np.inf])), []
    for finite in (True, True, True, False, False, False, False):
        dynamic.adjust(ms.amp.all_finite(grads[:1] if finite else grads))
        scales.append(float(dynamic.scale_value))
    return static.scale(grads[0]), static.unscale(grads), scales


def files(name, runs=1, **config):
    def case():
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(runs):
                saver = train.ModelCheckpoint("net", folder, train.CheckpointConfig(**config))
                model().train(3, data(), saver)
            newest = saver.latest_ckpt_file_name
            return sorted(os.listdir(folder)), os.path.basename(newest), ms.load_checkpoint(newest)

    table.add(name, case)


files("files_default")
files("files_last_step", save_checkpoint_steps=4, keep_checkpoint_max=10)
files("files_three_runs", 3, save_checkpoint_steps=3, keep_checkpoint_max=1)
files("files_by_seconds", save_checkpoint_steps=0, save_checkpoint_seconds=500)
files("files_by_minutes", keep_checkpoint_max=0, keep_checkpoint_per_n_minutes=5)
files("files_appended", append_info=["epoch_num", "step_num", {"step_num": 100, "note": "é"}])


def with_nan():
    x, y = np.full((2, 3), np.nan, np.float32), np.zeros(2, np.int32)
    return ms.dataset.NumpySlicesDataset((x, y)).batch(2)


for name, mistake in {
    "nan_loss": lambda: model().train(1, with_nan(), train.LossMonitor(5)),
    "metrics_in_a_list": lambda: model(metrics=["acc"]),
    "eval_without_metrics": lambda: model(metrics=None).eval(data()),
    "metrics_without_loss": lambda: ms.Model(nn.ReLU(), metrics={"acc"}),
    "unknown_option": lambda: model(epochs=3),
    "dataset_first": lambda: model().train(data(), 1),
    "numpy_epochs": lambda: model().train(np.int64(1), data()),
    "no_epochs": lambda: model().train(0, data()),
    "nothing_left": lambda: model().train(2, data(), initial_epoch=2),
    "callback_class": lambda: model().train(1, data(), [train.LossMonitor]),
    "old_hooks_in_fit": lambda: model().fit(1, data(), data(), callbacks=listener(MOMENTS)[0]),
    "one_column": lambda: model().train(1, data().project(["x"])),
    "predict_array": lambda: model().predict(sample(2, 3)),
    "prefix_with_folder": lambda: train.ModelCheckpoint("out/net"),
    "negative_steps": lambda: train.CheckpointConfig(-1),
    "unknown_setting": lambda: ms.set_context(modus=0),
    "mode_as_text": lambda: ms.set_context(mode="GRAPH_MODE"),
    "no_such_mode": lambda: ms.set_context(mode=7),
    "lower_case_device": lambda: ms.set_context(device_target="cpu"),
}.items():
    table.add(name, mistake, raises=True)
