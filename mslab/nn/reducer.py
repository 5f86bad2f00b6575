"""The cell that makes several processes train one network."""

import functools
from collections.abc import Iterable, Sequence

from mslab._base import checks
from mslab._base.exports import internal
from mslab.dispatch import Op
from mslab.nn.cell import Cell
from mslab.parallel import exchange, settings
from mslab.parallel.communication import WORLD, group_of
from mslab.parallel.world import here
from mslab.parameter import Parameter
from mslab.tensor import Tensor, wrap

_sum_gradients: Op = Op(
    "AllReduceGradients",
    exchange.sum_gradients,
    joint=lambda gs, outs, *xs, factor: _sum_gradients(
        *[x * 0 if g is None else g for g, x in zip(gs, xs, strict=True)], factor=factor
    ),
    effect=True,
    doc="Adds up the gradients of all processes.",
)


@functools.cache
def _keep_alike(count: int) -> Op:
    writes = tuple(range(count))
    return Op("KeepAlike", exchange.keep_alike, kind="plumbing", writes=writes, effect=True)


class DistributedGradReducer(Cell):
    """Takes this process's gradients, and gives the sums of those of all processes.

    It also sees to it that all hold the same `parameters`, and raises an error if they do not.

    Args:
        mean: divide the sums by `degree`. By default, the setting `gradients_mean` decides.
        degree: by default, the number of processes.
        fusion_type: tunes MindSpore's messages. Here all gradients travel in one.

    >>> from mindspore.communication import init, release
    >>> init()  # alone here, so the mean is over one process
    >>> reducer = nn.DistributedGradReducer([Parameter([1.0, 1.0], name="w")], mean=True)
    >>> print(reducer((Tensor([2.0, 4.0]),))[0])
    [2. 4.]
    >>> release()
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = WORLD,
    ) -> None:
        super().__init__(auto_prefix=False)
        size = group_of(group).size
        settings.check_place()
        usual = settings.get_auto_parallel_context("gradients_mean")
        self.mean = usual if mean is None else checks.flag("mean", mean)
        self.degree = size if degree is None else checks.plain_int("degree", degree)
        weights = [checks.of_type("parameters", each, Parameter) for each in parameters]
        self.allreduce_filter = tuple(not each.layerwise_parallel for each in weights)
        # By their places, in a dict: a tuple of parameters would become this cell's own.
        self.__shared = {i: each for i, each in enumerate(weights) if self.allreduce_filter[i]}
        start_alike(weights)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        count, shared = len(self.allreduce_filter), self.__shared
        if not isinstance(grads, tuple | list) or len(grads) != count:
            got = len(grads) if isinstance(grads, tuple | list) else f"a {type(grads).__name__}"
            raise ValueError(
                f"The reducer takes a tuple of {count} gradients, one for each of its parameters, "
                f"but got {got}."
            )
        factor = 1 / self.degree if self.mean else 1
        if not shared or (here.size == 1 and factor == 1):
            return tuple(grads)
        _keep_alike(len(shared))(*shared.values(), names=tuple(w.name for w in shared.values()))
        sums = iter(_sum_gradients(*[grads[i] for i in shared], factor=factor))
        return tuple(next(sums) if i in shared else g for i, g in enumerate(grads))


@internal
def start_alike(parameters: Iterable[Parameter]) -> None:
    """With `parameter_broadcast`, give all processes the values of rank 0."""
    if here.size > 1 and settings.get_auto_parallel_context("parameter_broadcast"):
        shared = [each for each in parameters if not each.layerwise_parallel]
        values = exchange.broadcast(*[x._data for x in shared], root=0, name="parameter_broadcast")
        for each, value in zip(shared, values, strict=True):
            each.set_data(wrap(value))
