"""NumPy's names for operations on tensors. New tensors are int32 or float32 by default."""

from math import inf, nan, pi
from typing import TYPE_CHECKING

from mslab._base.exports import gather_names
from mslab.dtype import (
    bool_,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

PINF, NINF = inf, -inf
int_, uint, float_ = int32, uint32, float32

if TYPE_CHECKING:
    from mslab.compat.numpy.arrays import *
    from mslab.compat.numpy.creation import *
    from mslab.compat.numpy.maths import *

gather_names(__name__, "mslab.ops.array", "mslab.ops.math")
