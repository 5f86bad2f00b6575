"""The sizes on which the native code and the Python that calls it must agree."""

from enum import IntEnum

MOST_ARGUMENTS = 21  # of one kernel
ROW = 2 * (2 + MOST_ARGUMENTS)  # a job's row: (slot, value) for kernel, tasks and each argument

PANEL_DEPTH = 320  # vectors in a panel, which should fit the fastest cache
MOST_ROWS = 288  # of a product, in one task
MOST_WINOGRAD_CHANNELS = 128
STRETCH = 1024  # numbers summed at a time in a weight gradient
STRIP = 256  # columns that are reduced together, and rows that are added up before the others
SPAN = 512  # numbers in each register of an elementwise expression
MOST_OPERANDS, MOST_REGISTERS = 14, 64  # of such an expression

# Each thread has a desk: a job's arguments, then room for the kernels to work in.
DESK_HEADER = 256
DESK_BYTES = DESK_HEADER + 4 * 32 * 38 * MOST_WINOGRAD_CHANNELS  # the hungriest kernel's need

# The words that threads share, each on a cache line of its own.
APART = 16
SIZE, YIELD, BUSY, JOB, DONE, LEFT = 0, 1, APART, 2 * APART, 3 * APART, 4 * APART


class Code(IntEnum):
    """The instructions of the `evaluate` kernel. Those from SQRT on are the slow ones."""

    ADD, SUB, MUL, MAX, MIN, LT, LE, EQ, NE, SELECT, ABS = range(11)
    SQRT, DIV, EXP, EXPM1, LOG, SOFTPLUS, SIGMOID, TANH, ERF = range(11, 20)


class Recurrent(IntEnum):
    """The kinds of recurrent layer."""

    TANH, RELU, GRU, LSTM = range(4)
