"""Plant faults in small trainings, and count how often the doctor's first finding is right.

    python benchmarks/doctor.py results.jsonl             # the published table
    python benchmarks/doctor.py tuning.jsonl --tuning     # the set for changing thresholds
    python benchmarks/doctor.py                           # what the doctor costs

Each result is appended to the file at once, and a second call goes on where the first stopped.
A first finding of another kind than the planted fault is wrong advice, and no finding is a miss.
Every run counts, also one in which the planted fault happened to do no harm.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from doctor_families import FAMILIES, gan, is_at_fault, next_word

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.dataset import MnistDataset, NumpySlicesDataset
from mslab.debug import Doctor
from mslab.initializer import Normal
from mslab_datasets import mnist

Data = tuple[np.ndarray, np.ndarray]
SAMPLES, VALIDATION = 2400, 400


# Data: each function gives SAMPLES samples.


@functools.cache
def _all_digits() -> Data:
    data = MnistDataset(mnist() / "train", shuffle=False).batch(5000)
    x, y = next(data.create_tuple_iterator(output_numpy=True))
    return x.reshape(-1, 1, 14, 2, 14, 2).mean((3, 5)) / 255, y


def digits(random: np.random.Generator) -> Data:
    """MNIST, at 14 by 14 pixels."""
    chosen = random.permutation(5000)[:SAMPLES]
    return _all_digits()[0][chosen], _all_digits()[1][chosen]


def blobs(random: np.random.Generator) -> Data:
    y = random.integers(5, size=SAMPLES)
    return random.normal(size=(5, 12))[y] + random.normal(size=(SAMPLES, 12)), y


def hills(random: np.random.Generator) -> Data:
    x = random.normal(size=(SAMPLES, 6))
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2 + x[:, 3] + random.normal(0, 0.2, SAMPLES)


def stripes(random: np.random.Generator) -> Data:
    """Noisy pictures of stripes in one of four directions."""
    y, (rows, columns) = random.integers(4, size=SAMPLES), np.mgrid[:12, :12]
    angle, phase = (a.reshape(-1, 1, 1, 1) for a in (y * np.pi / 4, random.uniform(0, 7, SAMPLES)))
    waves = np.sin(1.5 * (rows * np.cos(angle) + columns * np.sin(angle)) + phase)
    return (waves + random.normal(0, 0.7, waves.shape)) / 2, y


def rings(random: np.random.Generator) -> Data:
    y, angle = random.integers(3, size=SAMPLES), random.uniform(0, 2 * np.pi, SAMPLES)
    radius = 0.4 + 0.8 * y + random.normal(0, 0.15, SAMPLES)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1), y


def prices(random: np.random.Generator) -> Data:
    x = random.normal(size=(SAMPLES, 10))
    y = x @ random.normal(size=10) / 3 + np.abs(x[:, 0]) + 1
    return x, y + random.normal(0, 0.3, SAMPLES)


@dataclass(frozen=True)
class Recipe:
    """A training that works. The fields from `steps` on are there to be spoiled."""

    data: Callable[[np.random.Generator], Data]
    widths: tuple[int, ...]
    activation: str
    optimizer: str
    rate: float
    filters: tuple[int, ...] = ()
    batch_norm: bool = False
    residual: bool = False
    dropout: float = 0.0
    steps: int = 240
    samples: int = SAMPLES - VALIDATION
    init: Any = None
    last_init: Any = None
    bias: Any = None
    noisy_labels: float = 0.0
    quirk: str = ""


TUNING = {
    "MLP on digits": Recipe(digits, (48,), "relu", "Momentum", 0.05),
    "tanh MLP on blobs": Recipe(blobs, (24, 24), "tanh", "SGD", 0.1),
    "MLP on hills": Recipe(hills, (32, 32), "relu", "Adam", 0.005),
    "CNN on digits": Recipe(digits, (32,), "relu", "Adam", 0.004, filters=(4,), batch_norm=True),
}
PUBLISHED = {
    "CNN on stripes": Recipe(stripes, (24,), "relu", "Momentum", 0.03, filters=(4, 8)),
    "deep MLP on rings": Recipe(rings, (32, 32, 32), "relu", "Adam", 0.005),
    "residual MLP on prices": Recipe(prices, (24, 24, 24), "relu", "SGD", 0.03, residual=True),
    "tanh MLP on digits": Recipe(digits, (40, 20), "tanh", "RMSProp", 0.003, dropout=0.1),
    "BatchNorm MLP on blobs": Recipe(blobs, (32, 16), "relu", "Momentum", 0.02, batch_norm=True),
}
SEEDS = {"tuning": range(3), "published": range(300, 304)}

# A fault is planted in one of several ways, which the seed chooses among. BatchNorm, shortcuts and
# Dropout are left out where they would cure it.
_PLAIN = {"batch_norm": False, "residual": False, "dropout": 0.0}
_DEEP = _PLAIN | {"widths": (24,) * 8}
FAULTS: dict[str, Callable[[Recipe], list[dict[str, Any]]]] = {
    "rate_too_high": lambda r: [{"rate": r.rate * k} for k in (200, 1000)],
    "rate_too_low": lambda r: [{"rate": r.rate / k} for k in (1000, 10_000)],
    "vanishing_gradients": lambda r: [
        _DEEP | {"activation": "sigmoid", "optimizer": "SGD", "rate": 0.05},
        _DEEP | {"init": Normal(0.01), "optimizer": "Momentum", "rate": 0.01},
    ],
    "exploding_gradients": lambda r: [_DEEP | {"activation": "relu", "init": Normal(1.0)}],
    "dead_units": lambda r: [_PLAIN | {"activation": "relu", "bias": k} for k in (-3.0, -10.0)],
    "saturated_units": lambda r: [
        _PLAIN | {"activation": name, "init": Normal(10.0)} for name in ("tanh", "sigmoid")
    ],
    "symmetric_start": lambda r: [{"init": "zeros", "bias": "zeros"}, {"init": 0.05, "bias": 0.0}],
    "nan": lambda r: [{"quirk": each} for each in ("log", "sqrt", "nan in the data")],
    "unscaled_inputs": lambda r: [_PLAIN | {"quirk": each} for each in ("times 255", "plus 100")],
    "softmax_twice": lambda r: [] if _is_regression(r) else [{"quirk": "softmax"}],
    "loss_broadcasts": lambda r: [{"quirk": "flat targets"}] if _is_regression(r) else [],
    "no_gradient": lambda r: [{"quirk": each} for each in ("stop_gradient", "asnumpy", "unused")],
    "parameters_not_optimized": lambda r: [{"quirk": "plain list"}, {"quirk": "head only"}],
    "parameters_made_anew": lambda r: [{"quirk": "new layer"}],
    "sorted_batches": lambda r: [{"quirk": "sorted"}],
    "training_mode_on": lambda r: [{"quirk": "mode on", "dropout": 0.4}],
    "training_mode_off": lambda r: [
        {"quirk": each, "dropout": 0.3} for each in ("mode never on", "mode left off")
    ],
    "overfitting": lambda r: [
        _PLAIN | {"samples": 64, "noisy_labels": 0.3, "widths": (96, 96), "steps": 500}
        | {"optimizer": "Adam", "rate": 0.005}
    ],
    "constant_output": lambda r: [{"quirk": "zero scale"}],
    "checkpoint_not_loaded": lambda r: [{"quirk": "renamed"}],
}  # fmt: skip
HEALTHY: dict[str, Callable[[Recipe], dict[str, Any]]] = {
    "as it is": lambda r: {},
    "3 times the rate": lambda r: {"rate": r.rate * 3},
    "a third of the rate": lambda r: {"rate": r.rate / 3},
    "60 steps only": lambda r: {"steps": 60},
    "Dropout": lambda r: {"dropout": 0.3},
    "noisy labels": lambda r: {"noisy_labels": 0.3},
    "normal(0.01) weights": lambda r: {"init": Normal(0.01), "bias": "zeros", "steps": 900},
    "last layer at zero": lambda r: {"last_init": "zeros"},
    "a frozen layer": lambda r: {"quirk": "frozen"},
    "clipped gradients": lambda r: {"quirk": "clipped"},
}


def _is_regression(recipe: Recipe) -> bool:
    return recipe.data in (hills, prices)


class Net(nn.Cell):
    def __init__(self, r: Recipe, shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.quirk, self.residual, self.outputs = r.quirk, r.residual, outputs
        front: list[Any] = []
        channels, size = shape[0], int(np.prod(shape))
        for filters in r.filters:
            front.append(nn.Conv2d(channels, filters, 3, weight_init=r.init))
            front += [*[nn.BatchNorm2d(filters)] * r.batch_norm, nn.ReLU(), nn.MaxPool2d(2, 2)]
            channels, size = filters, size // channels // 4 * filters
        self.front = nn.SequentialCell([*front, nn.Flatten()])
        blocks: list[nn.Cell] = []
        for inputs, width in itertools.pairwise((size, *r.widths)):
            block: list[Any] = [nn.Dense(inputs, width, r.init, r.bias)]
            block += [*[nn.BatchNorm1d(width)] * r.batch_norm, nn.get_activation(r.activation)]
            blocks.append(nn.SequentialCell(block))
        self.blocks = blocks if r.quirk == "plain list" else nn.CellList(blocks)
        self.dropout = nn.Dropout(p=r.dropout)
        self.head = nn.Dense(width, outputs, r.last_init or r.init)
        if r.quirk == "unused":
            self.spare = nn.Dense(width, width)
        if r.quirk == "zero scale":
            self.norm = nn.GroupNorm(1, width, affine=False, gamma_init="zeros")

    def construct(self, x: Tensor) -> Tensor:
        x = self.front(x)
        for number, block in enumerate(self.blocks):
            x = x + block(x) if self.residual and number else block(x)
        x = self.head(self.dropout(self.spoil(x)))
        return ops.softmax(x) if self.quirk == "softmax" else x

    def spoil(self, x: Tensor) -> Tensor:
        match self.quirk:
            case "log":
                return ops.log(x)
            case "sqrt":
                return ops.sqrt(x - 0.1)
            case "stop_gradient":
                return ops.stop_gradient(x)
            case "asnumpy":
                return Tensor(x.asnumpy())
            case "new layer":
                return nn.Dense(x.shape[1], x.shape[1])(x)
            case "zero scale":
                return self.norm(x.reshape((*x.shape, 1, 1))).reshape(x.shape)
        return x


def _prepare(r: Recipe, random: np.random.Generator) -> tuple[Data, Data]:
    x, y = r.data(random)
    noisy = random.random(len(y)) < r.noisy_labels
    y = np.where(noisy, random.permutation(y), y)
    x = {"times 255": x * 255, "plus 100": x * 20 + 100}.get(r.quirk, x).astype(np.float32)
    y = y.astype(np.float32 if _is_regression(r) else np.int32)
    if r.quirk == "nan in the data":
        x.reshape(len(x), -1)[random.integers(r.samples, size=3), 0] = np.nan
    order = np.argsort(y[: r.samples]) if r.quirk == "sorted" else np.arange(r.samples)
    y = y[:, None] if _is_regression(r) and r.quirk != "flat targets" else y
    return (x[order], y[order]), (x[-VALIDATION:], y[-VALIDATION:])


def train(r: Recipe, seed: int) -> None:
    """The seed also chooses whether Model, a step cell or a function trains."""
    (x, y), held_out = _prepare(r, np.random.default_rng(seed))
    data = NumpySlicesDataset((x, y), shuffle=r.quirk != "sorted").batch(32)
    epochs = max(1, round(r.steps / len(data)))
    outputs = 1 if _is_regression(r) else int(held_out[1].max()) + 1
    net, loss = (
        Net(r, x.shape[1:], outputs),
        nn.MSELoss() if outputs == 1 else nn.CrossEntropyLoss(),
    )
    for weight in net.blocks[-1].get_parameters() if r.quirk == "frozen" else ():
        weight.requires_grad = False
    weights = (net.head if r.quirk == "head only" else net).trainable_params()
    more = {"momentum": 0.9} if r.optimizer == "Momentum" else {}
    optimizer = getattr(nn, r.optimizer)(weights, learning_rate=r.rate, **more)
    by_hand = r.quirk == "clipped" or r.quirk.startswith("mode")
    if seed % 3 == 0 and not by_hand:
        model = ms.Model(net, loss, optimizer, metrics={"loss"})
        model.train(epochs, data)
        model.eval(NumpySlicesDataset(held_out).batch(100))
    else:
        step: Any = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer)
        gradient = ms.value_and_grad(lambda x, y: loss(net(x), y), None, optimizer.parameters)

        def function(x: Tensor, y: Tensor) -> None:
            grads = gradient(x, y)[1]
            optimizer(tuple(ops.clip_by_global_norm(grads, 0.5)) if r.quirk == "clipped" else grads)

        step = step if seed % 3 == 1 and r.quirk != "clipped" else function
        for epoch in range(epochs):
            off = r.quirk == "mode never on" or (r.quirk == "mode left off" and epoch)
            net.set_train(not off)
            for batch in data:
                step(*batch)
        net.set_train(r.quirk == "mode on")
        loss(net(Tensor(held_out[0])), Tensor(held_out[1]))
    if r.quirk == "renamed":
        with tempfile.TemporaryDirectory() as folder:
            ms.save_checkpoint(net, f"{folder}/net.ckpt")
            other = nn.SequentialCell(Net(r, x.shape[1:], outputs))
            ms.load_param_into_net(other, ms.load_checkpoint(f"{folder}/net.ckpt"))
        other(Tensor(held_out[0]))


class Run(NamedTuple):
    case: str
    recipe: str
    seed: int
    wanted: str | None  # the right first finding
    train: Callable[[], None]


def runs(which: str, seeds: Iterable[int]) -> Iterator[Run]:
    recipes = TUNING if which == "tuning" else PUBLISHED
    for seed in seeds:
        for name, recipe in recipes.items():
            planted = {fault: ways for fault, plant in FAULTS.items() if (ways := plant(recipe))}
            changes = {x: ways[(seed + seed // 2) % len(ways)] for x, ways in planted.items()}
            changes |= {variant: change(recipe) for variant, change in HEALTHY.items()}
            for case, change in changes.items():
                program = functools.partial(train, replace(recipe, **change), seed)
                yield Run(case, name, seed, case if case in FAULTS else None, program)
        for family, kinds in FAMILIES.items():
            for way, kind in kinds.items():
                program = functools.partial(family, way, np.random.default_rng(seed))
                yield Run(f"{family.__name__}: {way}", "family", seed, kind, program)


def examine(run: Run) -> dict[str, Any]:
    ms.set_seed(run.seed)
    ms.set_context(mode=ms.GRAPH_MODE if run.seed % 2 else ms.PYNATIVE_MODE)
    with Doctor(verbose=False) as doctor:
        run.train()
    began, first = time.process_time(), next(iter(doctor.findings), None)
    if first and first.can_try:
        first.try_fix()
    said = first.kind if first and not first.withdrawn else None
    if said and run.wanted and run.recipe == "family":  # these also mark their line
        marked = first and first.line and is_at_fault(run.case.partition(": ")[2], first.line.text)
        said = said if marked else f"{said} at another line"
    seconds = round(time.process_time() - began, 2)
    result = {"first": said, "state": doctor.report.state, "seconds": seconds}
    return dict(zip(Run._fields[:4], run, strict=False)) | result | {"report": str(doctor.report)}


def _row(name: str, results: list[dict[str, Any]]) -> str:
    wrong = Counter(x["first"] for x in results if x["first"] not in (x["wanted"], None))
    missed = sum(bool(x["wanted"]) and not x["first"] for x in results)
    right = len(results) - missed - wrong.total()
    said = ", ".join(f"{kind} ({times})" for kind, times in wrong.most_common())
    return f"| {name} | {len(results)} | {right} | {missed} | {wrong.total()} | {said} |"


def table(results: list[dict[str, Any]]) -> str:
    """The cases that were not always right, and the totals."""
    rows = ["| case | runs | right | missed | wrong advice | said instead |", "|---" * 6 + "|"]
    for case in dict.fromkeys(x["case"] for x in results if x["first"] != x["wanted"]):
        rows.append(_row(case, [each for each in results if each["case"] == case]))
    for family, faulty in itertools.product((False, True), (True, False)):
        name = f"**{('healthy', 'faulty')[faulty]} {('recipes', 'families')[family]}**"
        chosen = [x for x in results if (x["recipe"] == "family") == family]
        rows.append(_row(name, [each for each in chosen if bool(each["wanted"]) == faulty]))
    seconds = [each["seconds"] for each in results]
    cost = f"median {np.median(seconds):.2f}, most {max(seconds):.1f}, in all {sum(seconds):.0f}"
    return "\n".join([*rows, "", f"Processor seconds for an examination: {cost}."])


class RowReader(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(14, 64, batch_first=True), nn.Dense(64, 10)

    def construct(self, images: Tensor) -> Tensor:
        return self.head(self.lstm(images[:, 0])[0][:, -1])


def cost() -> Iterator[str]:
    """Processor time: the least of three trainings without the doctor and with it, in turns."""
    x, y = digits(np.random.default_rng(0))

    def lstm(labels: np.ndarray, epochs: int) -> None:
        data = NumpySlicesDataset((x.astype(np.float32), labels.astype(np.int32))).batch(64)
        optimizer = nn.Adam((net := RowReader()).trainable_params(), 0.01)
        ms.Model(net, nn.CrossEntropyLoss(), optimizer).train(epochs, data)

    programs = {
        "LSTM that learns": lambda: lstm(y, 5),
        "LSTM with shuffled labels": lambda: lstm(np.roll(y, 1), 5),
        "Transformer without a mask": lambda: next_word("no mask", np.random.default_rng(0)),
        "GAN": lambda: gan("as it is", np.random.default_rng(0)),
    }
    yield "| run | alone | watched | examination and trials |\n|---|--:|--:|--:|"
    for name, program in programs.items():
        seconds: list[float] = []
        for watched in (False, True) * 3:
            ms.set_seed(0)
            began, doctor = time.process_time(), Doctor(verbose=False)
            with doctor if watched else contextlib.nullcontext():
                program()
            seconds.append(time.process_time() - began)
        began = time.process_time()
        [each.try_fix() for each in doctor.findings if each.can_try]
        figures = min(seconds[::2]), min(seconds[1::2]), time.process_time() - began
        yield f"| {name} | {' | '.join(f'{each:.2f}' for each in figures)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "results", type=Path, nargs="?", help="a file of JSON lines, which is added to"
    )
    parser.add_argument("--tuning", action="store_true", help="other networks and other seeds")
    parser.add_argument("--seeds", type=int, nargs="+", help="these seeds, not the usual ones")
    parser.add_argument(
        "--only", default="", help='the recipes with this in their name, or "family"'
    )
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after this long")
    options = parser.parse_args()
    if options.results is None:
        return print(*cost(), sep="\n")
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {(each["case"], each["recipe"], each["seed"]) for each in results}
    which = "tuning" if options.tuning else "published"
    todo = [run for run in runs(which, options.seeds or SEEDS[which]) if run[:3] not in done]
    todo = [run for run in todo if options.only in run.recipe]
    deadline = time.monotonic() + options.seconds
    while todo and time.monotonic() < deadline:
        results.append(examine(todo.pop(0)))
        with options.results.open("a") as file:
            print(json.dumps(results[-1]), file=file)
    print(f"{len(todo)} runs are left: call it again." if todo else table(results))


if __name__ == "__main__":
    main()
