"""Native code for NumPy ops that would otherwise interrupt a graph's native code at every step.

Each is the `recipe` of an op. It takes the program, the shape of the result, and the inputs.
"""

import math
from functools import partial

from mslab.kernels import channels, elementwise
from mslab.kernels.block import Block, Shape
from mslab.kernels.library import library
from mslab.kernels.program import Program, require
from mslab.kernels.twins import Kernel


def reshape(program: Program, shape: Shape, x: Block) -> Block:
    require(x.size and (x.reshaped(shape) or library()))
    block = x.reshaped(shape) or program.row_major(x).reshaped(shape)
    assert block is not None
    return block


def _broadcasting(kernel: Kernel, program: Program, shape: Shape, *inputs: Block) -> Block:
    # Broadcasting makes a copy first, which pays only for small tensors.
    require(all(x.shape == shape for x in inputs) or math.prod(shape) <= 2**14)
    return kernel.plan(program, [x.broadcast(shape) for x in inputs], {})


add = partial(_broadcasting, elementwise.add)
sub = partial(_broadcasting, elementwise.sub)
mul = partial(_broadcasting, elementwise.mul)


def total(program: Program, shape: Shape, x: Block, is_mean: bool = False) -> Block:
    require(math.prod(shape) == 1 and x.is_dense())
    one_channel = Block(x.memory, (x.size, 1), (1, x.size), x.dtype)
    out = channels.channel_sum.plan(program, [one_channel], {"divisor": x.size if is_mean else 1})
    return out.reshaped(shape)
