"""What model zoos such as mindcv ask of MindSpore, beyond the layers."""

from importlib import import_module

from oracle.table import Table, ms, sample

table = Table()
nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor


@table.case
def names_imported_for_clusters():
    return ops.ReduceOp.SUM, ops.ReduceOp.MAX, isinstance(Tensor(1.0), ms.RowTensor)


@table.case
def gradient_accumulation():
    boost = import_module(f"{ms.__name__}.boost.grad_accumulation")
    weight = ms.Parameter(Tensor(sample(2)), "weight")
    step = boost.GradientAccumulation(2, nn.Momentum([weight], 0.1, 0.9))
    seen = []
    for number in range(5):
        loss = step(Tensor(1.5), (Tensor(sample(2, seed=number)),))
        seen.append(weight.asnumpy().copy())
    return loss, seen, {each.name: each for each in step.get_parameters()}


@table.case
def subclasses_use_and_replace_inherited_attributes():
    net = nn.Dense(1, 1)
    optimizer = nn.Optimizer(0.1, net.trainable_params())
    optimizer.reciprocal_scale = Tensor(0.25)
    step = nn.TrainOneStepWithLossScaleCell(net, optimizer, Tensor(2.0))
    return optimizer.optim_filter, step.hyper_map(ops.neg, (optimizer.reciprocal_scale,))


class Counter(nn.Cell):
    def __init__(self):
        super().__init__()
        self.count = ms.Parameter(Tensor(0, ms.int32), "count")

    def construct(self, x):
        self.count += 1
        if self.count >= 2:
            self.count = 0
        return x + self.count


def counting(mode):
    ms.set_context(mode=mode)
    try:
        counter = Counter()
        return [counter(Tensor(10)).asnumpy() for _ in range(3)], counter.count
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE)


table.add("a parameter is given a number in a graph", lambda: counting(ms.GRAPH_MODE))
table.add("and outside one", lambda: counting(ms.PYNATIVE_MODE), raises=True)
