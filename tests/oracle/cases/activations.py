"""Every activation, as a layer, a function and a primitive."""

import numpy as np

from oracle.table import Table, ms, sample, with_gradients

nn, ops = ms.nn, ms.ops
table = Table()

X = sample(2, 4, low=-7, high=7)
CORNERS = np.array([-3, -1, -0.5, 0, 0.5, 1, 3, 6], np.float32)
EXTREMES = np.array([-80, 80, np.nan], np.float32)


def add(name, make, *arrays):
    table.add(name, lambda: with_gradients(make(), *arrays or [X]), tolerance=1e-4)


LAYERS = """CELU ELU FastGelu GELU GLU HShrink HSigmoid HSwish Hardtanh LeakyReLU LogSigmoid
LogSoftmax Mish PReLU ReLU ReLU6 SiLU Sigmoid SoftShrink Softmax Softmin Softsign Tanh
Tanhshrink"""
for name in LAYERS.split():
    add(f"nn.{name}", lambda name=name: getattr(nn, name)())
    add(f"nn.{name} at corners", lambda name=name: getattr(nn, name)(), CORNERS[None])
for name in ("ELU", "GELU", "LeakyReLU", "SiLU", "Sigmoid", "Softsign", "Tanh"):
    table.add(f"nn.{name} extremes", lambda name=name: getattr(nn, name)()(ms.Tensor(EXTREMES)))

FUNCTIONS = """celu elu fast_gelu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu
log_softmax logsigmoid mish relu relu6 sigmoid silu softmax softmin softplus softshrink
softsign tanh tanhshrink"""
for name in FUNCTIONS.split():
    add(f"ops.{name}", lambda name=name: getattr(ops, name))

PRIMITIVES = """CeLU Elu FastGeLU GeLU HShrink HSigmoid HSwish LogSoftmax Mish ReLU ReLU6
Sigmoid SoftShrink Softmax Softplus Softsign Tanh"""
for name in PRIMITIVES.split():
    add(f"ops.{name}", lambda name=name: getattr(ops, name)())

add("CELU(0.5)", lambda: nn.CELU(0.5))
add("GELU exact", lambda: nn.GELU(approximate=False))
add("GLU(0)", lambda: nn.GLU(0))
add("HShrink(3)", lambda: nn.HShrink(3.0))
add("SoftShrink(3)", lambda: nn.SoftShrink(3.0))
add("Hardtanh(-2, 5)", lambda: nn.Hardtanh(-2.0, 5.0))
add("LeakyReLU(0.01)", lambda: nn.LeakyReLU(0.01))
add("LeakyReLU(2)", lambda: nn.LeakyReLU(2))
add("Threshold", lambda: nn.Threshold(0.5, 9.0), CORNERS)
add("Softmax(0)", lambda: nn.Softmax(0))
add("Softmax((-2,))", lambda: ops.Softmax((-2,)), sample(2, 3, 2))
add("LogSoftmax(1)", lambda: nn.LogSoftmax(1), sample(2, 3, 2))
add("Softmax2d", lambda: nn.Softmax2d(), sample(1, 3, 2, 2))
add("Softmax of large scores", lambda: nn.Softmax(), X * 200)
add("softplus(2, 3)", lambda: lambda x: ops.softplus(x, 2, 3))
add("prelu", lambda: ops.prelu, sample(2, 3, 2), sample(3))
add("PReLU()", lambda: ops.PReLU(), sample(2, 3, 2), sample(1))
add("methods", lambda: lambda x: (x.sigmoid(), x.tanh(), x.softmax(0), x.hardshrink(2.0)))


@table.case
def dtypes_stay():
    layers = [nn.ReLU(), nn.LeakyReLU(), nn.Sigmoid(), nn.Tanh(), nn.Softmax(), nn.GELU(), nn.ELU()]
    kinds = [ms.float16, ms.float64]
    return [str(layer(ms.Tensor(X, kind)).dtype) for layer in layers for kind in kinds]


# MindSpore's gradient of SELU is wrong below zero, so finite differences check ours.
table.add("SELU", lambda: [f(ms.Tensor(X)) for f in (nn.SeLU(), ops.selu, ops.SeLU())])
table.add("relu of ints", lambda: ops.relu(ms.Tensor([-1, 2], ms.int32)))
table.add("softmax with dtype", lambda: ops.softmax(ms.Tensor([1, 2]), dtype=ms.float32))
table.add("empty", lambda: [f(ms.Tensor(sample(0, 3))) for f in (ops.relu, ops.softmax, ops.tanh)])
table.add("by name", lambda: [str(nn.get_activation(n)) for n in ("relu", "fast_gelu", None)])
table.add("PReLU's parameter", lambda: str(nn.PReLU(3, [0.1, 0.2, 0.3]).trainable_params()))

for name, function in {
    "sigmoid of ints": lambda: ops.sigmoid(ms.Tensor([1, 2])),
    "tanh of ints": lambda: nn.Tanh()(ms.Tensor([1, 2])),
    "softmax of ints": lambda: nn.Softmax()(ms.Tensor([1, 2])),
    "relu of an array": lambda: nn.ReLU()(X),
    "softmax's axis": lambda: ops.softmax(ms.Tensor(X), 2),
    "unknown name": lambda: nn.get_activation("swish"),
    "Hardtanh's order": lambda: nn.Hardtanh(1.0, 0.0)(ms.Tensor(X)),
    "PReLU's count": lambda: nn.PReLU(3)(ms.Tensor(X)),
    "ReLU(True)": lambda: nn.ReLU(True),
}.items():
    table.add(name, function, raises=True)
