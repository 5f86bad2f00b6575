"""Each initializer's distribution, and the layers' defaults."""

import importlib

import numpy as np

from oracle.table import Table, ms, sample

init = importlib.import_module(
    "mslab.initializer" if ms.__name__ == "mslab" else "mindspore.common.initializer"
)
nn = ms.nn
table = Table()
SHAPE = (200, 50, 3, 2)


def draws(name, make, scale):
    def run():
        tensor = make()
        values = tensor.asnumpy().astype(np.float64) / scale
        quantiles = np.quantile(values, [0.005, 0.1, 0.3, 0.5, 0.7, 0.9, 0.995])
        return str(tensor.dtype), tensor.shape, float(values.std()), quantiles

    table.add(name, run, tolerance=0.025)


# The scale is roughly each one's spread, so that one tolerance suits them all.
for name, scale in {
    "normal": 0.01, "uniform": 0.04, "TruncatedNormal": 0.01, "he_normal": 0.08, "he_uniform": 0.08,
    "HeUniform": 0.08, "xavier_normal": 0.04, "xavier_uniform": 0.04, "orthogonal": 0.06,
}.items():  # fmt: skip
    draws(name, lambda name=name: init.initializer(name, SHAPE), scale)

for kind, args, scale in [
    ("Normal", (0.5, 2.0), 0.5), ("Uniform", (3.0,), 2), ("TruncatedNormal", (0.02,), 0.02),
    ("TruncatedNormal", (3.0,), 1), ("TruncatedNormal", (1.0, 0.5, 0.0, 1.5), 0.4),
    ("HeNormal", (0.5, "fan_out"), 0.04), ("HeUniform", (0, "fan_in", "tanh"), 0.1),
    ("HeNormal", (0, "fan_in", "sigmoid"), 0.06), ("HeUniform", (3, "fan_in", "relu"), 0.08),
    ("XavierNormal", (2,), 0.07), ("XavierUniform", (0.5,), 0.02), ("Orthogonal", (2.0,), 0.1),
    ("VarianceScaling", (2.0, "fan_avg", "uniform"), 0.05),
    ("VarianceScaling", (1.0, "fan_out", "untruncated_normal"), 0.03),
]:  # fmt: skip
    draws(
        f"{kind}{args}", lambda k=kind, a=args: init.initializer(getattr(init, k)(*a), SHAPE), scale
    )

draws("Sparse", lambda: init.initializer(init.Sparse(0.3, 1.0), (300, 200)), 1)
draws("Dense's weight", lambda: nn.Dense(100, 600).weight, 0.06)
draws("Dense's bias", lambda: nn.Dense(4, 60000).bias, 0.3)
draws("Conv2d's weight", lambda: nn.Conv2d(40, 300, 3, group=2).weight, 0.04)
draws("Conv2d's bias", lambda: nn.Conv2d(1, 60000, 2, has_bias=True).bias, 0.3)
draws("Conv2dTranspose's weight", lambda: nn.Conv2dTranspose(300, 20, 3).weight, 0.04)
draws("Embedding's table", lambda: nn.Embedding(300, 200).embedding_table, 0.01)
draws("LSTM's weight", lambda: nn.LSTM(150, 100).trainable_params()[0], 0.06)
draws("GRUCell's weight", lambda: nn.GRUCell(200, 100).weight_ih, 0.06)


class Counting(init.Initializer):
    def _initialize(self, arr):
        arr[...] = np.arange(arr.size).reshape(arr.shape)


for name, function in {
    "zeros": lambda: init.initializer("zeros", 2),
    "ones": lambda: init.initializer(init.One(), [1, 2], ms.int32),
    "a number": lambda: init.initializer(2.5, (2,), ms.float16),
    "Constant": lambda: init.initializer(init.Constant(3), ()),
    "a Tensor": lambda: init.initializer(ms.Tensor([1, 2]), (2,)),
    "identity": lambda: init.initializer("identity", (2, 3)),
    "Dirac": lambda: init.initializer(init.Dirac(2), (4, 3, 1, 3)),
    "a subclass": lambda: nn.Dense(2, 2, Counting()).weight,
    "Tensor(init=)": lambda: ms.Tensor(shape=(2,), dtype=ms.float32, init=init.One()),
    "fans": lambda: [init._calculate_fan_in_and_fan_out(shape) for shape in [(3, 4), SHAPE]],
    "gain": lambda: [float(init._calculate_gain(n)) for n in ("relu", "leaky_relu", "conv2d")],
}.items():
    table.add(name, function)

for name, function in {
    "unknown name": lambda: init.initializer("glorot", (2,)),
    "an array": lambda: init.initializer(sample(2), (2,)),
    "a class": lambda: init.initializer(init.Normal, (2,)),
    "a Tensor's shape": lambda: init.initializer(ms.Tensor([1, 2]), (3,)),
    "a size of 0": lambda: init.initializer("ones", (0, 2)),
    "He for a bias": lambda: init.initializer("he_normal", (2,)).asnumpy(),
    "VarianceScaling's mode": lambda: init.VarianceScaling(mode="fan"),
}.items():
    table.add(name, function, raises=True)
