"""What turns a softmax into cross-entropy. A class's scores for all samples lie side by side."""

from mslab.kernels.native.functions import log
from mslab.kernels.native.kernel import kernel
from mslab.kernels.native.vector import Floats, Ints, lanes


@kernel
def cross_entropy(
    task: int, scratch: Floats, logits: Floats, top: Floats, exp_sum: Floats, labels: Ints,
    loss: Floats, slope: Floats, batch: int, label_step: int,
) -> None:  # fmt: skip
    """The labels have been checked. `slope` comes in holding the softmax."""
    for n in range(batch):
        right = labels[n * label_step] * batch + n
        lanes(loss, 1)[n] = log(lanes(exp_sum, 1)[n]) - (logits[right] - top[n])
        slope[right] -= 1
