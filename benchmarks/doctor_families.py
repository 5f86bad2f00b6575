"""Tiny programs about sequences, fine-tuning and generative models, for `doctor.py`.

Each is called with a way to run it. `FAMILIES` says which ways are faults, and of what kind. The
line at fault ends in a comment that names the way, which only the benchmark and the tests read.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.dataset import NumpySlicesDataset, vision

Random = np.random.Generator
WORDS, LENGTH = 8, 6


def loop(forward: Callable, optimizer: Any, draw: Callable[[], tuple], steps: int) -> None:
    gradient = ms.value_and_grad(forward, None, optimizer.parameters)
    step = ms.jit(lambda *batch: optimizer(gradient(*batch)[1]))
    for _ in range(steps):
        step(*map(Tensor, draw()))


class Writer(nn.Cell):
    def __init__(self, way: str) -> None:
        super().__init__()
        self.way, self.word, self.place = way, nn.Embedding(WORDS, 16), nn.Embedding(LENGTH, 16)
        both = way == "GRU reads both ways"
        if "GRU" in way:
            self.mix = nn.GRU(16, 16 >> both, 1, True, True, 0, both)  # GRU reads both ways
        elif "convolution" in way:
            self.mix = nn.Conv1d(16, 16, 3, pad_mode="valid")  # centred convolution
        elif "by hand" in way:
            self.mix = nn.Dense(16, 16)
        else:
            first = way != "attention across the batch"
            self.mix = nn.MultiheadAttention(16, 2, batch_first=first)  # attention across the batch
        self.head = nn.Dense(16, WORDS)

    def construct(self, words: Tensor) -> Tensor:
        x, way = self.word(words) + self.place(ops.arange(LENGTH)), self.way
        later = ops.triu(ops.ones((LENGTH, LENGTH)), 1).bool()
        if "GRU" in way:
            return self.head(self.mix(x)[0])
        if "convolution" in way:
            padded = ops.pad(x.swapaxes(1, 2), (1, 1) if "centred" in way else (2, 0))
            return self.head(ops.relu(self.mix(padded)).swapaxes(1, 2))
        if "by hand" in way:
            scores = self.mix(x) @ x.swapaxes(1, 2)
            scores = scores if "no mask" in way else scores.masked_fill(later, float("-inf"))
            axis = 1 if "columns" in way else 2
            shares = ops.softmax(scores, axis)  # by hand, no mask; by hand, over columns
            return self.head(x + shares @ x)
        mask = later if way in ("masked attention", "targets not shifted") else None
        return self.head(x + self.mix(x, x, x, attn_mask=mask)[0])  # no mask


def next_word(way: str, random: Random) -> None:
    """Each word is the one before it plus 1 or 2."""
    net = Writer(way)
    optimizer = nn.Adam(net.trainable_params(), 0.02)
    gradient = ms.grad(
        lambda x, y: ops.cross_entropy(net(x).swapaxes(1, 2), y), None, optimizer.parameters
    )
    for _ in range(40):
        steps = random.integers(1, 3, (16, LENGTH + 1)).cumsum(1)
        text = ((random.integers(0, WORDS, (16, 1)) + steps) % WORDS).astype(np.int32)
        y = text[:, :-1] if way == "targets not shifted" else text[:, 1:]  # targets not shifted
        optimizer(gradient(Tensor(text[:, :-1]), Tensor(y)))


class Reader(nn.Cell):
    def __init__(self, way: str) -> None:
        super().__init__()
        self.way, self.word = way, nn.Embedding(WORDS, 8, embedding_table="xavier_uniform")
        first = way not in ("batch_first missing", "time first")
        self.rnn = nn.GRU(8, 8, batch_first=first)  # batch_first missing
        self.head = nn.Dense(8, WORDS if "tags" in way else 2)

    def construct(self, words: Tensor) -> Tensor:
        x, way = self.word(words), self.way
        if way == "with lengths":
            return self.head(self.rnn(x, None, (words != 0).astype(ms.int32).sum(1))[1][0])
        states = self.rnn(x.swapaxes(0, 1) if way == "time first" else x)[0]
        if "tags" in way:
            return self.head(states).swapaxes(1, 2)
        last = states[-1] if way == "time first" else states[:, -1]  # last state after padding
        axis = 0 if way == "softmax over the batch" else 1
        return ops.log_softmax(self.head(last), axis)  # softmax over the batch


def sentences(way: str, random: Random) -> None:
    """The label says whether most words are above 4. Tags are random, except for the padding."""
    width = 40 if way == "last state after padding" else 12 if "tags" in way else 6
    words, lengths = random.integers(1, WORDS, (640, width)), random.choice([3, 5], (640, 1))
    words[np.arange(width) >= lengths] = 0
    labels = (words > 4).sum(1) * 2 > lengths[:, 0]
    labels = (words + random.integers(0, 2, words.shape)) % 7 + 1 if "tags" in way else labels
    labels = labels * (words > 0) if "tags" in way else labels
    data = NumpySlicesDataset((words.astype(np.int32), labels.astype(np.int32))).batch(32)
    ignored = 0 if way == "tags, padding ignored" else -100
    loss: Any = nn.CrossEntropyLoss(ignore_index=ignored)  # tags, padding counted
    loss = loss if "tags" in way or way == "with lengths" else nn.NLLLoss()
    net = Reader(way)
    ms.Model(net, loss, nn.Adam(net.trainable_params(), 0.02)).train(2, data)


class Thinning(nn.Cell):
    def construct(self, x: Tensor) -> Tensor:
        return x * (ops.rand(x.shape) < 0.5) if self.training else x


def scoring(way: str, random: Random) -> None:
    x = random.random((1000, 8)).astype(np.float32) * 4
    y, x = x[:, :3].sum(1, keepdims=True) + 1, x + 1
    slow = 0.999 if way == "stale averages" else 0.9
    middle: nn.Cell = nn.BatchNorm1d(16, momentum=slow)  # stale averages
    middle = Thinning() if way == "dropout without scaling" else middle  # dropout without scaling
    net = nn.SequentialCell(nn.Dense(8, 16), middle, nn.ReLU(), nn.Dense(16, 1))
    model = ms.Model(net, nn.MSELoss(), nn.Adam(net.trainable_params(), 0.05), {"mae"})
    model.train(4, NumpySlicesDataset(((x[:800] - 3), y[:800])).batch(32))
    rows = slice(600 if way == "overlapping split" else 800, None)
    inputs = x[rows] if "not centred" in way else x[rows] - 3  # not centred, no labels
    test = NumpySlicesDataset((inputs, y[rows])).batch(50)  # not centred; overlapping split
    if way == "training set scored too":
        model.eval(NumpySlicesDataset((x[:800] - 3, y[:800])).batch(50))
    if "no labels" in way:
        net.set_train(False)(Tensor(inputs))
    else:
        model.eval(test)


def fine_tuning(way: str, random: Random) -> None:
    x = random.normal(size=(1200, 8)).astype(np.float32)
    old, new = (x[:, :3].argmax(1).astype(np.int32), x[:, :3].argmin(1).astype(np.int32))
    net = nn.SequentialCell(nn.Dense(8, 16), nn.ReLU(), nn.Dense(16, 3))
    loss = nn.CrossEntropyLoss()
    first = ms.Model(net, loss, nn.Adam(net.trainable_params(), 0.02), {"accuracy"})
    first.train(3, NumpySlicesDataset((x[:600], old[:600])).batch(32))
    test = NumpySlicesDataset((x[1000:], new[1000:])).batch(50)
    first.eval(test)
    for weight in net[0].get_parameters() if way == "frozen body" else ():
        weight.requires_grad = False
    rate = 30.0 if way == "rate wrecks it" else 0.05  # rate wrecks it
    second = ms.Model(net, loss, nn.Adam(net.trainable_params(), rate), {"accuracy"})
    second.train(5, NumpySlicesDataset((x[600:1000], new[600:1000])).batch(32))
    second.eval(test)


def outlines(way: str, random: Random) -> None:
    """Mark the pixels of a bright square."""
    masks = np.zeros((192, 8, 8, 1), np.float32)
    for mask, (top, left) in zip(masks, random.integers(0, 6, (192, 2)), strict=True):
        mask[top : top + 3, left : left + 3] = 1
    data = NumpySlicesDataset((masks + random.normal(0, 0.2, masks.shape).astype("f"), masks))
    if way == "only the image is flipped":
        data = data.map(vision.RandomHorizontalFlip(), "column_0")  # only the image is flipped
    else:
        data = data.map(lambda x, y: (x[:, ::-1], y[:, ::-1]) if random.random() < 0.5 else (x, y),
                        ["column_0", "column_1"])  # fmt: skip
    data = data.map(vision.HWC2CHW(), "column_0").map(vision.HWC2CHW(), "column_1").batch(16)
    net = nn.Conv2d(1, 1, 3, has_bias=True)
    ms.Model(net, nn.BCEWithLogitsLoss(), nn.Adam(net.trainable_params(), 0.2)).train(3, data)


def regression(way: str, random: Random) -> None:
    x = random.normal(size=(640, 4)).astype(np.float32)
    y = x[:, :1] + np.abs(x[:, 1:2]) - 1
    y = 1 / (1 + np.exp(-2 * y)) if way == "shares through Sigmoid" else y
    wanted = 4000 + 800 * y if "grams" in way else y  # grams; grams, with SGD
    table = 100 + 40 * x if "own units" in way else x  # grams, from a table in its own units
    ends = {"ReLU at the end": nn.ReLU, "shares through Sigmoid": nn.Sigmoid}
    end = ends.get(way, nn.Identity)()  # ReLU at the end
    start: Any = "zeros" if "zeros" in way else None  # zeros and a high rate
    net = nn.SequentialCell(nn.Dense(4, 16, start, start), nn.ReLU(), nn.Dense(16, 1, start), end)
    rate: Any = {"rate of 0": 0.0, "zeros and a high rate": 50.0}.get(way, 0.01)  # rate of 0
    if way.startswith("grams, "):
        optimizer: Any = nn.SGD(net.trainable_params(), 0.05)
    elif "decay" in way:
        every = 1 if way == "decay at each step" else 40  # decay at each step
        optimizer = nn.Adam(net.trainable_params(), nn.ExponentialDecayLR(0.01, 0.5, every))
    else:
        optimizer = nn.Adam(net.trainable_params(), rate)
    ms.Model(net, nn.MSELoss(), optimizer).train(6, NumpySlicesDataset((table, wanted)).batch(32))


def autoencoder(way: str, random: Random) -> None:
    mixing = random.normal(size=(2, 48))
    encode, decode = nn.Dense(48, 4), nn.Dense(2, 48)

    def forward(x: Tensor) -> Tensor:
        centre, log_var = encode(x).chunk(2, 1)
        code = centre + ops.exp(log_var / 2) * ops.standard_normal(centre.shape)
        errors = ops.binary_cross_entropy_with_logits(decode(code), x, reduction="none")
        error = errors.mean() if "averaged" in way else errors.sum(1).mean()  # pixels averaged
        kl = 0.5 * (centre**2 + ops.exp(log_var) - log_var - 1).sum(1).mean()
        return error + (3000 if way == "heavy KL" else 1) * kl  # heavy KL

    weights = nn.CellList([encode, decode]).trainable_params()
    pixels = lambda: ((random.normal(size=(32, 2)) @ mixing > 0).astype(np.float32),)  # noqa: E731
    loop(forward, nn.Adam(weights, 0.02), pixels, 120)


def gan(way: str, random: Random) -> None:
    end = nn.Tanh() if "Tanh" in way else nn.Identity()  # Tanh cannot reach
    maker = nn.SequentialCell(nn.Dense(2, 8), nn.ReLU(), nn.Dense(8, 2), end)
    judge = nn.SequentialCell(nn.Dense(2, 8), nn.LeakyReLU(), nn.Dense(8, 1))
    rate = 1e-5 if way == "slow generator" else 0.02  # slow generator
    ours = nn.Adam(maker.trainable_params(), rate, beta1=0.5)
    theirs = nn.Adam(judge.trainable_params(), 0.02, beta1=0.5)
    fool = ms.grad(lambda z: ops.softplus(-judge(maker(z))).mean(), None, ours.parameters)

    def doubt(real: Tensor, fake: Tensor) -> Tensor:
        return ops.softplus(-judge(real)).mean() + ops.softplus(judge(fake)).mean()

    tell, size = ms.grad(doubt, None, theirs.parameters), 0.2 if way == "Tanh within range" else 1
    for _ in range(120):
        real = Tensor((size * random.normal((3, -2), 0.5, (32, 2))).astype(np.float32))
        theirs(tell(real, maker(ops.randn(32, 2))))
        ours(fool(ops.randn(32, 2)))


# For each program: its ways, each with the right first finding. None stands for a healthy run.
FAMILIES: dict[Callable[[str, Random], None], dict[str, str | None]] = {
    next_word: {
        "no mask": "sees_the_future",
        "by hand, no mask": "sees_the_future",
        "GRU reads both ways": "sees_the_future",
        "centred convolution": "sees_the_future",
        "by hand, over columns": "softmax_axis",
        "attention across the batch": "samples_mixed",
        "targets not shifted": "targets_not_shifted",
        **dict.fromkeys(["masked attention", "by hand, masked", "GRU", "causal convolution"]),
    },
    sentences: {
        "batch_first missing": "samples_mixed",
        "softmax over the batch": "softmax_axis",
        "last state after padding": "listens_to_padding",
        "tags, padding counted": "padding_in_loss",
        **dict.fromkeys(["with lengths", "little padding", "time first", "tags, padding ignored"]),
    },
    scoring: {
        "not centred": "prepared_differently",
        "not centred, no labels": "prepared_differently",
        "overlapping split": "scored_on_training_rows",
        "stale averages": "modes_disagree",
        "dropout without scaling": "modes_disagree",
        **dict.fromkeys(["as it is", "training set scored too", "no labels"]),
    },
    fine_tuning: {"rate wrecks it": "rate_too_high", "frozen body": None, "all layers": None},
    outlines: {"only the image is flipped": "labels_misaligned", "both are flipped": None},
    regression: {
        "grams": "unscaled_targets",
        "grams, with SGD": "unscaled_targets",
        "grams, from a table in its own units": "unscaled_inputs",
        "ReLU at the end": "output_range",
        "decay at each step": "rate_decayed",
        "rate of 0": "rate_too_low",
        "zeros and a high rate": "symmetric_start",
        **dict.fromkeys(["as it is", "shares through Sigmoid", "slow decay"]),
    },
    autoencoder: {"pixels averaged": "term_drowned", "heavy KL": "term_drowned", "as it is": None},
    gan: {
        "Tanh cannot reach": "output_range",
        "slow generator": "player_wins",
        **dict.fromkeys(["as it is", "Tanh within range"]),
    },
}


def is_at_fault(way: str, line: str) -> bool:
    return way in line.partition("  # ")[2].split("; ")
