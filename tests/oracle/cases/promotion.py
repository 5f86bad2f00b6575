"""The dtype in which two operands meet: tensors with and without axes, and plain numbers."""

import operator

import numpy as np

from oracle import expressions
from oracle.table import Table, ms

ops, Tensor = ms.ops, ms.Tensor
table = Table()

DTYPES = ["int32", "int64", "float16", "float32", "float64"]
NUMBERS = [True, 2, 2.5]
SCALARS = [np.int64(2), np.float32(2.5), np.float64(2.5)]  # on the left, NumPy would do the work
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "maximum": ops.maximum,
    "where": lambda a, b: ops.where(Tensor([True, False]), a, b),
}


def dtypes(function, dtype):
    """With and without axes, against each other operand: first on its left, then on its right."""
    tensors = [Tensor(np.full(shape, 2, each)) for each in DTYPES for shape in ((2,), ())]
    return [
        (
            " ".join(str(function(a, b).dtype) for b in tensors + NUMBERS + SCALARS),
            " ".join(str(function(b, a).dtype) for b in tensors + NUMBERS),
        )
        for a in (Tensor(np.full(shape, 2, dtype)) for shape in ((2,), ()))
    ]


for name, function in OPERATORS.items():
    for dtype in DTYPES:
        table.add(f"{dtype} {name}", lambda f=function, dtype=dtype: dtypes(f, dtype))

expressions.add(
    table,
    """
    i * Tensor(2); i.byte() * Tensor(3); mask * Tensor(2); i * s; i / s.double(); x * s.double()
    ops.mul(k.half(), Tensor(2.5)); ops.Mul()(Tensor(2.5), k.half()); ops.div(k.half(), Tensor(2.0))
    k.half() * Parameter(Tensor(2.5)); k.half() * Tensor([2.5]); ops.fmod(k.half(), Tensor(2.5))
    ops.RealDiv()(k.half(), Tensor(2.0)); ops.lerp(k.half(), i.half(), Tensor(0.5))
    ops.addcmul(k.half(), i.half(), k.half(), Tensor(0.5)); mnp.multiply(k.half(), Tensor(2.5))
    mnp.divide(k.half(), Tensor(2.0)); mnp.average(k.half()); k.half() * 512 / Tensor(131072.0)
    i + [1, 2, 3]; k.half() - [0.5, 1, 2]; [0.1, 0.2, 0.3] + x.double()
    ms.grad(ops.mul, (0, 1))(k.half(), Tensor(2.5))
    """,
)


class OwnWeights(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight, self.shift = ms.Parameter(Tensor([1.0, 2, 3])), Tensor([0.5, 1, 2])

    def construct(self, x):
        return (
            x * self.weight,
            x + self.shift,
            ops.matmul(x, self.weight.reshape(3, 1)),
            ops.concat((x[0], self.weight)),
            x.astype(ms.float32),
        )


@table.case
def to_float_reaches_a_cells_own_weights():
    cell, x = OwnWeights().to_float(ms.float16), Tensor([[1.0, 2, 4], [0.5, 0, -1]])
    return cell(x), ms.grad(cell, 0, cell.trainable_params())(x), cell.weight * x.half()


@table.case(tolerance=2e-3)
def class_weights_beside_float16_scores():
    loss = ms.nn.CrossEntropyLoss(Tensor([1.0, 2]))
    logits, labels = Tensor([[1.0, 2], [0.5, 0]], ms.float16), Tensor([0, 1], ms.int32)
    return loss(logits, labels), loss.to_float(ms.float16)(logits, labels)
