"""`mint.linalg`."""

from mslab import ops
from mslab._base import checks
from mslab.compat import rare
from mslab.compat.mint.table import publish

# fmt: off
publish(globals(), borrowed="norm", adapters={
    "inv": ops.inverse,
    "matrix_norm": lambda A, ord="fro", dim=(-2, -1), keepdim=False, *, dtype=None: (
        ops.norm(A, ord, dim, keepdim, dtype=dtype)),
    "vector_norm": lambda x, ord=2, dim=None, keepdim=False, *, dtype=None: (
        ops.vector_norm(x, ord, dim, keepdim, dtype=dtype)),
    "qr": lambda A, mode="reduced": (
        rare.qr(A, mode=checks.one_of("mode", mode, ("reduced", "complete")))),
})
# fmt: on
