"""The networks of a term, each written once for both frameworks.

    mslab run benchmarks/term.py NAME graph|pynative
    python benchmarks/term.py NAME eager|channels_last|compiled

Four random batches come round in turn. The last line printed is JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from workloads import peak_megabytes

WARM_UP_STEPS = 4
rng = np.random.default_rng(0)


def network(forward, **parts):
    """A layer that calls `forward(self, x)`, with `parts` as its attributes."""
    layer = type("Network", (api.Layer,), {api.FORWARD: forward})()
    for name, part in parts.items():
        setattr(layer, name, part)
    return layer


# Images


def normalized(inputs, outputs, size=3, stride=1, groups=1):
    return [api.conv(inputs, outputs, size, stride, groups), api.BatchNorm2d(outputs)]


def classifier(layers, width, classes=10):
    def forward(self, x):
        features = self.body(x)
        return self.head(features.mean(tuple(range(2, features.ndim))))

    return network(forward, body=api.Chain(*layers), head=api.Dense(width, classes))


def residual(inputs, outputs, activation="ReLU"):
    stride, act = 1 + (outputs > inputs), getattr(api, activation)
    body = [*normalized(inputs, outputs, 3, stride), act(), *normalized(outputs, outputs)]
    shortcut = normalized(inputs, outputs, 1, stride) if stride > 1 else [api.Identity()]
    parts = {"body": api.Chain(*body), "shortcut": api.Chain(*shortcut), "act": act()}
    return network(lambda self, x: self.act(self.body(x) + self.shortcut(x)), **parts)


def resnet(widths=(16, 16, 16, 16, 32, 32, 32, 64, 64, 64), activation="ReLU"):
    blocks = [residual(*pair, activation) for pair in pairwise(widths)]
    return classifier([*normalized(3, widths[0]), getattr(api, activation)(), *blocks], widths[-1])


def resnet18():
    stem = [*normalized(3, 64, 7, 2), api.ReLU(), api.max_pool(3, 2)]
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    return classifier([*stem, *[residual(*pair) for pair in pairwise(widths)]], 512, 1000)


def separable(widths=(32, 64, 64, 128, 128), size=3, activation="ReLU6"):
    act = getattr(api, activation)
    layers = [*normalized(3, widths[0]), act()]
    for inputs, outputs in pairwise(widths):
        layers += [*normalized(inputs, inputs, size, 1 + (outputs > inputs), inputs), act()]
        layers += [*normalized(inputs, outputs, 1), act()]
    return classifier(layers, widths[-1])


def autoencoder():
    down = [[*normalized(*pair, 4, 2), api.LeakyReLU(0.2)] for pair in [(3, 32), (32, 64)]]
    up = [api.deconv(64, 32), api.BatchNorm2d(32), api.ReLU(), api.deconv(32, 3), api.Tanh()]
    return api.Chain(*down[0], *down[1], *up)


def unet():
    def stage(inputs, outputs, stride):
        return api.Chain(
            api.conv(inputs, outputs, 3, stride), api.GroupNorm(4, outputs), api.SiLU()
        )

    def forward(self, x):
        near = self.near(x)
        return self.out(api.cat([near, self.up(self.far(near))], 1))

    far, up, out = stage(24, 48, 2), api.deconv(48, 24), api.conv(48, 3, 3, 1)
    return network(forward, near=stage(3, 24, 1), far=far, up=up, out=out)


# Sequences


def two_way_lstm():
    def forward(self, x):
        hidden = self.lstm(self.embed(x))[1][0]
        return self.head(api.cat([hidden[0], hidden[1]], 1))

    lstm = api.LSTM(64, 128, batch_first=True, bidirectional=True)
    return network(forward, embed=api.Embedding(5000, 64), lstm=lstm, head=api.Dense(256, 10))


def language_model(kind, size, layers=1):
    def forward(self, x):
        return self.head(self.recurrent(self.embed(x))[0]).reshape(-1, 100)

    recurrent = getattr(api, kind)(48, size, layers, batch_first=True)
    parts = {"embed": api.Embedding(100, 48), "head": api.Dense(size, 100)}
    return network(forward, recurrent=recurrent, **parts)


def own_loop():
    def forward(self, x):
        x, state, outputs = self.embed(x), (self.zeros, self.zeros), []
        for t in range(x.shape[1]):
            state = self.cell(x[:, t], state)
            outputs.append(state[0])
        return self.head(api.stack(outputs, 1)).reshape(-1, 100)

    parts = {"embed": api.Embedding(100, 48), "head": api.Dense(128, 100)}
    zeros = api.tensor(np.zeros((32, 128), np.float32))
    return network(forward, cell=api.LSTMCell(48, 128), zeros=zeros, **parts)


def text_convolutions():
    layers = [[api.conv1d(*pair, 5), api.ReLU()] for pair in [(64, 96), (96, 96)]]
    body = classifier([*layers[0], *layers[1]], 96)
    return network(
        lambda self, x: self.body(self.embed(x).swapaxes(1, 2)),
        embed=api.Embedding(5000, 64),
        body=body,
    )


def transformer_block(width, heads, length, activation):
    def forward(self, x):
        batch, steps, _ = x.shape
        packed = self.qkv(self.first_norm(x)).reshape(batch, steps, 3, heads, -1)
        packed = packed.permute(2, 0, 3, 1, 4)
        scores = packed[0] @ packed[1].swapaxes(2, 3) / (width // heads) ** 0.5
        shares = scores.masked_fill(self.ahead[:steps, :steps], -1e9).softmax(-1)
        x = x + self.join((shares @ packed[2]).swapaxes(1, 2).reshape(batch, steps, width))
        return x + self.mlp(x)

    wide = [api.Dense(width, 4 * width), getattr(api, activation)(), api.Dense(4 * width, width)]
    return network(
        forward,
        first_norm=api.layer_norm(width),
        qkv=api.Dense(width, 3 * width),
        join=api.Dense(width, width),
        mlp=api.Chain(api.layer_norm(width), *wide),
        ahead=api.tensor(~np.tri(length, dtype=bool)),
    )


def gpt(words=96, width=128, heads=4, depth=4, length=64, activation="GELU"):
    def forward(self, x):
        return self.body(self.embed(x) + self.places[: x.shape[1]]).reshape(-1, words)

    blocks = [transformer_block(width, heads, length, activation) for _ in range(depth)]
    body = api.Chain(*blocks, api.layer_norm(width), api.Dense(width, words))
    places = api.Parameter(api.tensor(np.zeros((length, width), np.float32)))
    return network(forward, embed=api.Embedding(words, width), places=places, body=body)


# What is timed


def pictures(batch, side=32, classes=10):
    images = rng.uniform(-1, 1, (batch, 3, side, side)).astype(np.float32)
    return images, rng.integers(classes, size=batch, dtype=np.int32) if classes else images


def tokens(batch, length, words, classes=None):
    labels = rng.integers(classes or words, size=batch * (1 if classes else length), dtype=np.int32)
    return rng.integers(words, size=(batch, length), dtype=np.int32), labels


class Task(NamedTuple):
    build: Callable
    batch: Callable
    trains: bool = True
    steps: int = 24


p = partial
MAIN = {
    "resnet": Task(resnet, p(pictures, 64)),
    "separable": Task(separable, p(pictures, 64)),
    "autoencoder": Task(autoencoder, p(pictures, 64, classes=0)),
    "lstm": Task(two_way_lstm, p(tokens, 32, 64, 5000, 10), steps=64),
    "gpt": Task(gpt, p(tokens, 16, 64, 96)),
}
VARIANTS = {
    "resnet-silu": Task(p(resnet, (24, 24, 48, 48, 96), "SiLU"), p(pictures, 50, 28)),
    "separable-5x5": Task(p(separable, (24, 48, 48, 96), 5, "Hardswish"), p(pictures, 32)),
    "unet": Task(unet, p(pictures, 32, classes=0)),
    "conv1d": Task(text_convolutions, p(tokens, 32, 100, 5000, 10)),
    "gru": Task(p(language_model, "GRU", 200, 2), p(tokens, 20, 35, 100)),
    "rnn": Task(p(language_model, "RNN", 256), p(tokens, 64, 40, 100)),
    "lstm-wide": Task(p(language_model, "LSTM", 512), p(tokens, 16, 50, 100)),
    "gpt-narrow": Task(p(gpt, 3000, 96, 6, 2, 50, "ReLU"), p(tokens, 24, 50, 3000)),
    "gpt-long": Task(p(gpt, 96, 256, 8, 2, 128), p(tokens, 4, 128, 96)),
}
PRETRAINED = {
    "resnet18-forward": Task(resnet18, p(pictures, 1, 224), trains=False),
    "resnet18-step": Task(resnet18, p(pictures, 16, 224), steps=7),
    "gpt2-forward": Task(p(gpt, 50257, 768, 12, 6), p(tokens, 1, 64, 50257), False, 12),
}
LENGTHS = {
    f"{name}-{length}": Task(build, p(tokens, 32, length, 100), steps=8)
    for name, build in [("layer", p(language_model, "LSTM", 128)), ("loop", own_loop)]
    for length in (100, 1000)
}


def run(task):
    net, batches = task.build(), [list(map(api.tensor, task.batch())) for _ in range(4)]
    step = api.trainer(net, batches[0][1].ndim > 1) if task.trains else api.predictor(net)
    losses, ticks = [], [time.perf_counter()]
    for number in range(task.steps):
        losses.append(step(*batches[number % 4]))
        ticks.append(time.perf_counter())
    times = 1000 * np.diff(ticks)
    figures = {"step_ms": times[WARM_UP_STEPS:].mean(), "first_ms": times[0], "second_ms": times[1]}
    return figures | {"losses": [losses[0], losses[-4]], "peak_mb": peak_megabytes()}


def generate():
    """A poem's worth of tokens, three times over. Each call sees one token more than the last."""
    predict, start = api.predictor(gpt()), time.perf_counter()
    for length in [*range(1, 65)] * 3:
        predict(api.tensor(tokens(1, length, 96)[0]), None)
    return {"step_ms": 1000 * (time.perf_counter() - start) / 192}


if __name__ == "__main__":
    name, mode = sys.argv[1:]
    if mode in ("graph", "pynative"):
        import term_mindspore as api
    else:
        import term_torch as api
    api.mode = mode
    tasks = MAIN | VARIANTS | PRETRAINED | LENGTHS
    print(json.dumps(generate() if name == "generate" else run(tasks[name])))
