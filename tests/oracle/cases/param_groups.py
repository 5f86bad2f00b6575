"""The optimizers of `experimental.optim` and `mint.optim`, and each scheduler."""

import importlib

from oracle.expressions import lines
from oracle.table import Table, ms, sample

table = Table()
if ms.ops is None:  # PyTorch stands in
    optim, schedulers = ms.mint.optim, ms.mint.optim.lr_scheduler
else:
    optim = importlib.import_module(f"{ms.__name__}.experimental.optim")
    schedulers = importlib.import_module(f"{optim.__name__}.lr_scheduler")


def groups():
    w, b = (ms.Parameter(ms.Tensor(sample(size)), name) for name, size in (("w", 2), ("b", 1)))
    return [{"params": [w]}, {"params": [b], "lr": 0.05}]


def train(expression):
    """Gives all that a checkpoint would hold of `experimental`, and the weights of `mint`."""
    given = groups()
    weights = [group["params"][0] for group in given]
    optimizer = eval(expression, {"optim": optim, "mint": ms.mint, "groups": given})
    for step in range(12):
        optimizer(tuple(ms.Tensor(w.asnumpy() / 2 + sample(*w.shape, seed=step)) for w in weights))
    if expression.startswith("mint"):
        # On a CPU, MindSpore's own leave the weights as they were. Failing hands over to PyTorch.
        assert (weights[0].asnumpy() != sample(2)).all()
        return [w * 1 for w in weights]
    return {p.name: ms.Tensor(p.asnumpy()) for p in sorted(optimizer.get_parameters(), key=str)}


def follow(expression):
    opt = optim.SGD(groups(), 0.1)
    names = {name: getattr(schedulers, name) for name in schedulers.__all__}
    scheduler, rates = eval(expression, names | {"opt": opt}), []
    for loss in [5, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3, 6]:
        rates.append([float(group["lr"]) for group in opt.param_groups])
        scheduler.step(*[ms.Tensor(float(loss))] * ("Plateau" in expression))
    return rates, [float(rate) for rate in scheduler.get_last_lr()]


for each in lines("""
    optim.SGD(groups, 0.1, 0.9, 0.2, 0.1); optim.SGD(groups, 0.1, 0.9, nesterov=True, maximize=True)
    optim.Adam(groups); optim.Adam(groups, 0.1, (0.8, 0.5), 0.01, 0.1); optim.AdamW(groups)
    optim.AdamW(groups, 0.1, (0.8, 0.5), 0.01, 0.2, True, maximize=True); optim.Adamax(groups)
    optim.Adamax(groups, 0.1, (0.8, 0.5), 0.01, 0.1); optim.NAdam(groups); optim.RAdam(groups)
    optim.NAdam(groups, 0.1, (0.8, 0.5), 0.01, 0.1, 0.5)
    optim.RAdam(groups, 0.1, (0.8, 0.9), 0.01, 0.1); optim.Adadelta(groups)
    optim.Adadelta(groups, 0.5, 0.8, 0.01, 0.1); optim.Adagrad(groups)
    optim.Adagrad(groups, 0.1, 0.2, 0.1, 0.5, 0.01); optim.RMSprop(groups); optim.ASGD(groups)
    optim.RMSprop(groups, 0.1, 0.8, 0.01, 0.1, 0.5, True)
    optim.ASGD(groups, 0.1, 0.1, 0.5, 4.0, 0.1); optim.Rprop(groups)
    optim.Rprop(groups, 0.1, (0.4, 1.5), (0.01, 0.2)); mint.optim.SGD(groups, 0.1)
    mint.optim.SGD(groups, 0.1, 0.9, 0.2, 0.1); mint.optim.Adam(groups)
    mint.optim.SGD(groups, 0.1, 0.9, nesterov=True, maximize=True); mint.optim.AdamW(groups)
    mint.optim.Adam(groups, 0.1, (0.8, 0.5), 0.01, 0.1, True)
    mint.optim.AdamW(groups, 0.1, (0.8, 0.5), 0.01, 0.2, True, maximize=True)
    """):
    table.add(each, lambda each=each: train(each), 1e-4)

for each in lines("""
    StepLR(opt, 3, 0.5); MultiStepLR(opt, [2, 5, 5], 0.5); ExponentialLR(opt, 0.8); ConstantLR(opt)
    LinearLR(opt); LinearLR(opt, 1.0, 0.0, 4); PolynomialLR(opt, 8, 2.0)
    CosineAnnealingLR(opt, 4, 0.01); CosineAnnealingWarmRestarts(opt, 3)
    CosineAnnealingWarmRestarts(opt, 2, 2, 0.01); LambdaLR(opt, lambda t: 0.9 ** t)
    LambdaLR(opt, [lambda t: t // 3, lambda t: 1 / (t + 1)]); MultiplicativeLR(opt, lambda t: 0.9)
    CyclicLR(opt, 0.01, 0.1, 2, 3); CyclicLR(opt, [0.01, 0.02], 0.1, 2, mode='triangular2')
    CyclicLR(opt, 0.01, 0.1, 2, 1, 'exp_range', 0.9)
    SequentialLR(opt, [ConstantLR(opt, 0.1, 2), ExponentialLR(opt, 0.9)], [3])
    ReduceLROnPlateau(opt, 'min', 0.5, 1)
    ReduceLROnPlateau(opt, 'max', 0.5, 1, 0.1, 'abs', 2, 0.02)
    """):
    table.add(each, lambda each=each: follow(each))
