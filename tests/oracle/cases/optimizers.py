"""Each optimizer over 20 steps, each update primitive, and each schedule."""

import numpy as np

from oracle.table import Table, ms, sample

table = Table()
nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor
RATES = [0.1 / (1 + step) for step in range(20)]


def weights():
    shapes = {"fc.weight": (1, 2), "fc.bias": (1,), "bn.gamma": (2,)}
    return [ms.Parameter(Tensor(sample(*shape)), name) for name, shape in shapes.items()]


def train(optimizer, steps=range(20)):
    """Noisy gradients that depend on the weights. Gives everything that a checkpoint would hold."""
    for step in steps:
        noisy = [w.asnumpy() * 0.5 + sample(*w.shape, seed=step) for w in optimizer.parameters]
        optimizer(tuple(Tensor(g) for g in noisy))
    return {p.name: Tensor(p.asnumpy()) for p in optimizer.get_parameters()}


def add(name, *args, **settings):
    shown = [*map(str, args), *(f"{key}={value}" for key, value in settings.items())]
    table.add(
        f"{name}({', '.join(shown)})",
        lambda: train(getattr(nn, name)(weights(), *args, **settings)),
        1e-4,
    )


add("Momentum", 0.1, 0.9)
add("Momentum", 1, 0.0)
add("Momentum", 0.1, 0.9, weight_decay=0.1, loss_scale=4.0)
add("SGD", momentum=0.9)
add("SGD", 0.05, 0.9, nesterov=True, weight_decay=0.1)
add("SGD", 0.05, 0.9, 0.3, 0.1, loss_scale=2)
add("Adam")
add("Adam", 0.1, 0.8, 0.9, 0.01)
add("Adam", 0.1, weight_decay=0.1, loss_scale=8.0)
add("Adam", 0.1, use_nesterov=True)
add("Adam", 0.1, beta2=0.5, use_amsgrad=True, weight_decay=0.1)
add("LazyAdam", 0.1, weight_decay=0.1)
add("AdamWeightDecay")
add("AdamWeightDecay", 0.05, weight_decay=0.2)
add("AdaMax")
add("AdaMax", 0.1, 0.8, 0.9, weight_decay=0.1, loss_scale=2.0)
add("Adagrad")
add("Adagrad", 0.5, 0.1, weight_decay=0.1, loss_scale=2.0)
add("ProximalAdagrad", 0.2, 0.1, 0.3, 0.2)
add("Adadelta")
add("Adadelta", 0.5, 0.8, 0.01, weight_decay=0.1)
add("RMSProp")
add("RMSProp", 0.02, 0.8, 0.5, 0.01, weight_decay=0.1)
add("RMSProp", 0.02, momentum=0.5, centered=True)
add("FTRL")
add("FTRL", 0.2, 0.1, -0.7, 0.0, 0.1, weight_decay=0.1)
add("ASGD")
add("ASGD", 0.1, 0.1, 0.5, 5.0, 0.1)
add("Rprop")
add("Rprop", 0.05, (0.4, 1.5), (0.01, 0.1), 0.1)


@table.case
def plain_sgd():
    state = train(nn.SGD(weights(), weight_decay=0.01))
    return {name: value for name, value in state.items() if not name.startswith("accum")}


class GrowingDecay(nn.Cell):
    def construct(self, step):
        return 0.01 * step.astype(ms.float32)


def grouped(first, *others):
    w = weights()
    return [{"params": w[2:], **first}, {"params": w[:2]}, *[other(w) for other in others]]


MAKERS = {
    "Momentum": lambda params, **settings: nn.Momentum(params, momentum=0.9, **settings),
    "Adam": nn.Adam,
    "AdamWeightDecay": nn.AdamWeightDecay,
    "RMSProp": nn.RMSProp,
}
WAYS = {
    "list": lambda: (weights(), {"learning_rate": RATES}),
    "schedule": lambda: (weights(), {"learning_rate": nn.ExponentialDecayLR(0.1, 0.5, 4)}),
    "groups": lambda: (grouped({"lr": 0.2, "weight_decay": 0.3}), {"weight_decay": 0.1}),
    "group with a list": lambda: (grouped({"lr": RATES}), {}),
    "decay schedule": lambda: (weights(), {"weight_decay": GrowingDecay()}),
}
MORE_WAYS = {
    "tensor": lambda: (weights(), {"learning_rate": Tensor(0.05)}),
    "tensor of rates": lambda: (weights(), {"learning_rate": Tensor(np.array(RATES))}),
    "array": lambda: (iter(weights()), {"learning_rate": np.array(RATES)}),
    "ordered groups": lambda: (grouped({"lr": 0.2}, lambda w: {"order_params": w}), {}),
    "group with a schedule": lambda: (grouped({"lr": nn.WarmUpLR(0.1, 5)}), {}),
    "group with a decay schedule": lambda: (grouped({"weight_decay": GrowingDecay()}), {}),
}


def add_way(name, note, way):
    def case():
        params, settings = way()
        return train(MAKERS[name](params, **{"learning_rate": 0.02, **settings}))

    table.add(f"{name} with {note}", case, 1e-4)


for name in MAKERS:
    for note, way in (WAYS | MORE_WAYS if name == "Momentum" else WAYS).items():
        add_way(name, note, way)


@table.case(tolerance=1e-4)
def rate_changed_in_mid_run():
    optimizer = nn.Momentum(weights(), 0.1, 0.9)
    train(optimizer, range(5))
    ops.assign(optimizer.learning_rate, Tensor(0.01))
    train(optimizer, range(5, 10))
    ops.assign(optimizer.momentum, Tensor(0.5))
    train(optimizer, range(10, 15))
    nn.ParameterUpdate(optimizer.learning_rate)(Tensor(0.05))
    return train(optimizer, range(15, 20))


@table.case(tolerance=1e-4)
def own_optimizer():
    step = ops.MultitypeFuncGraph("step")

    @step.register("Tensor", "Tensor", "Tensor", "Tensor", "Tensor")
    def _(momentum, rate, g, weight, velocity):
        return ops.ApplyMomentum()(weight, velocity, rate, g, momentum)

    class Own(nn.Optimizer):
        def __init__(self, params, lr):
            super().__init__(lr, params, 0.1, 2.0)
            self.momentum = ms.Parameter(Tensor(0.9), name="momentum")
            self.moments = self.parameters.clone(prefix="moments", init="zeros")

        def construct(self, gradients):
            gradients = self.scale_grad(self.decay_weight(gradients))
            rule = ops.partial(step, self.momentum, self.get_lr())
            self.assignadd(self.global_step, self.global_step_increase_tensor)
            return self.hyper_map(rule, gradients, self._parameters, self.moments)

    return train(Own(weights(), lr=RATES))


@table.case
def what_an_optimizer_tells():
    plain = nn.Momentum(weights(), RATES, 0.9, 0.1, 2.0)
    groups = nn.Adam(grouped({"lr": 0.2, "weight_decay": 0.3}))
    return [
        [
            optimizer(tuple(Tensor(w.asnumpy()) for w in optimizer.parameters)),
            optimizer.get_lr(),
            optimizer.get_weight_decay(),
            optimizer.get_lr_parameter(optimizer.parameters[0]).name,
            [optimizer.is_group, optimizer.is_group_lr, optimizer.dynamic_lr],
            optimizer.decay_flags,
        ]
        for optimizer in (plain, groups)
    ]


def refuses(name, function):
    table.add(f"refuses {name}", lambda: repr(function()), raises=True)


def momentum_on(*gradients):
    optimizer = nn.Momentum(weights()[1:2], 0.1, 0.9)
    optimizer(gradients)
    return optimizer.parameters[0].asnumpy()


table.add("float16 gradient", lambda: momentum_on(Tensor([0.5], ms.float16)))
refuses("too many gradients", lambda: momentum_on(Tensor([1.0]), Tensor([1.0])))
refuses("a gradient's shape", lambda: momentum_on(Tensor([1.0, 2.0])))
refuses("a float64 gradient", lambda: momentum_on(Tensor(np.ones(1))))
refuses("an array as gradient", lambda: momentum_on(np.ones(1, np.float32)))
refuses("a list of gradients", lambda: nn.SGD(weights()[1:2])([Tensor([1.0])]))
refuses("a bare gradient", lambda: nn.SGD(weights()[1:2])(Tensor([1.0])))
refuses("a list of rates that ran out", lambda: train(nn.SGD(weights(), RATES[:5])))
refuses("lr in SGD", lambda: nn.SGD(weights(), lr=0.1))
refuses("lr in Adam", lambda: nn.Adam(weights(), lr=0.1))
refuses("step()", lambda: nn.SGD(weights()).step())
refuses("no momentum", lambda: nn.Momentum(weights(), 0.1))
refuses("an int momentum", lambda: nn.Momentum(weights(), 0.1, 1))
refuses("a negative momentum", lambda: nn.Momentum(weights(), 0.1, -0.1))
refuses("a negative rate", lambda: nn.SGD(weights(), -0.1))
refuses("a negative decay", lambda: nn.SGD(weights(), weight_decay=-0.1))
refuses("a NumPy float32 rate", lambda: nn.SGD(weights(), np.float32(0.1)))
refuses("a table of rates", lambda: nn.SGD(weights(), Tensor(np.ones((2, 2), np.float32))))
refuses("no parameters", lambda: nn.SGD([]))
refuses("a network as parameters", lambda: nn.SGD(nn.Dense(1, 1)))
refuses("a method as parameters", lambda: nn.SGD(nn.Dense(1, 1).trainable_params))
refuses("tensors as parameters", lambda: nn.SGD([Tensor([1.0])]))
refuses("nesterov without momentum", lambda: nn.SGD(weights(), nesterov=True))
refuses("beta1 of 1", lambda: nn.Adam(weights(), beta1=1.0))
refuses("a group's unknown key", lambda: nn.SGD(grouped({"learning_rate": 0.1})))
refuses("a parameter in two groups", lambda: nn.SGD(grouped({}, lambda w: {"params": w[:1]})))
refuses("a short order", lambda: nn.SGD(grouped({}, lambda w: {"order_params": w[:1]})))
refuses("a schedule in FTRL", lambda: nn.FTRL(weights(), learning_rate=RATES))


def add_primitive(name, inputs, **settings):
    """In `inputs`, "p" is a Parameter, "g" a gradient, 0.9 a tensor and "0.9" a Python float."""

    def case():
        def made(number, kind):
            values = Tensor(sample(3, low=0.5, high=1, seed=number) * (1 + number))
            if kind == "p":
                return ms.Parameter(values, f"p{number}")
            if kind == "g":
                return values
            return float(kind) if isinstance(kind, str) else Tensor(kind)

        given = [made(number, kind) for number, kind in enumerate(inputs)]
        result = getattr(ops, name)(**settings)(*given)
        first = result[0] if isinstance(result, tuple) else result
        return isinstance(result, tuple) and len(result), first.shape, given

    table.add(f"ops.{name}{settings or ''}", case)


add_primitive("ApplyGradientDescent", ["p", 0.1, "g"])
add_primitive("ApplyMomentum", ["p", "p", 0.1, "g", 0.9])
add_primitive("SGD", ["p", "g", 0.1, "p", 0.9, "p"], weight_decay=0.1, nesterov=True)
add_primitive("Adam", ["p", "p", "p", 0.9, 0.99, 0.1, 0.9, 0.99, 1e-8, "g"])
add_primitive("AdamWeightDecay", ["p", "p", "p", "0.01", "0.9", "0.9", "0.01", "0.01", "g"])
add_primitive("ApplyAdaMax", ["p", "p", "p", 0.9, 0.1, 0.9, 0.99, 1e-8, "g"])
add_primitive("ApplyAdagrad", ["p", "p", 0.1, "g"])
add_primitive("ApplyProximalAdagrad", ["p", "p", 0.1, 0.2, 0.3, "g"])
add_primitive("ApplyAdadelta", ["p", "p", "p", 0.1, 0.9, 1e-6, "g"])
add_primitive("ApplyRMSProp", ["p", "p", "p", 0.1, "g", "0.9", "0.9", "0.01"])
add_primitive("ApplyCenteredRMSProp", ["p", "p", "p", "p", "g", 0.1, 0.9, 0.5, 0.01])
add_primitive("ApplyFtrl", ["p", "p", "p", "g", 0.1, 0.0, 0.3, -0.5])

LISTS = [
    ("piecewise_constant_lr", [2, 5, 6], [0.1, 0.05, 0.01]),
    ("cosine_decay_lr", 0.0, 0.1, 9, 2, 3),
    ("warmup_lr", 0.1, 9, 2, 3),
    *[("polynomial_decay_lr", 0.1, 0.01, 11, 2, 2, 0.5, cycle) for cycle in (False, True)],
    *[
        (f"{name}_decay_lr", 0.1, 0.6, 11, 2, 2, stair)
        for name in ("exponential", "natural_exp", "inverse")
        for stair in (False, True)
    ],
]
CELLS = [
    ("CosineDecayLR", 0.01, 0.1, 4),
    ("WarmUpLR", 0.1, 4),
    *[("PolynomialDecayLR", 0.1, 0.01, 3, 2.0, cycle) for cycle in (False, True)],
    *[
        (f"{name}DecayLR", 0.1, 0.6, 3, stair)
        for name in ("Exponential", "NaturalExp", "Inverse")
        for stair in (False, True)
    ],
]
for name, *args in LISTS:
    table.add(f"{name}{tuple(args)}", lambda name=name, args=args: getattr(nn, name)(*args), 1e-9)
for name, *args in CELLS:
    table.add(
        f"{name}{tuple(args)}",
        lambda name=name, args=args: [
            getattr(nn, name)(*args)(Tensor(step, ms.int32)) for step in (0, 2, [3], 7)
        ],
        1e-6,
    )
refuses("swapped cosine limits", lambda: nn.cosine_decay_lr(0.1, 0.01, 4, 2, 2))
refuses("an int min_lr", lambda: nn.CosineDecayLR(0, 0.1, 4))
refuses("float steps", lambda: nn.ExponentialDecayLR(0.1, 0.9, 2.5))
refuses("no steps", lambda: nn.warmup_lr(0.1, 0, 2, 2))
refuses("falling milestones", lambda: nn.piecewise_constant_lr([5, 2], [0.1, 0.01]))
refuses("a milestone too few", lambda: nn.piecewise_constant_lr([5], [0.1, 0.01]))
