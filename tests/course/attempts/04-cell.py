FACTOR = "self.k = Parameter(Tensor(start))"


def layers(container, inputs):
    return f"self.features = {container}([conv, nn.ReLU(), pool])\nself.fc = nn.Dense({inputs}, 10)"


def own(making, result):
    """The whole cell, written without `features` and `fc`."""
    return {
        "class SmallNet(nn.Cell):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        conv, pool = nn.Conv2d(1, 4, 5, pad_mode='valid'), nn.MaxPool2d(2, 2)\n"
        f"        {making}\n"
        f"    def construct(self, x):\n        return {result}"
    }


HEAD = "nn.Flatten(), nn.Dense(576, 10)"
BY_NAME = "self.last(self.pool(ops.relu(self.conv(x))).reshape(len(x), -1))"
ATTEMPTS = {
    "leaky": [
        (
            ("self.k = Parameter(Tensor([start]))", "return ops.relu(x) - self.k * ops.relu(-x)"),
            "right",
            "",
        ),
        (
            ("self.k = Tensor(start)", "return ops.where(x > 0, x, self.k * x)"),
            "wrong",
            "nothing to learn",
        ),
        ((FACTOR, "return self.k * x"), "wrong", "every element"),
        ((FACTOR, "return ops.where(x < 0, x, self.k * x)"), "wrong", "swapped"),
        ((FACTOR, "return ops.where(x > 0, x, float(self.k) * x)"), "wrong", "no gradient"),
        (("self.k = Parameter(Tensor(-start))", "return ops.maximum(x, -self.k * x)"), "right", ""),
        (("self.k = nn.PReLU(w=start)", "return self.k(x)"), "right", ""),
        (
            ("self.k = Parameter(Tensor(0.9))", "return ops.maximum(x, self.k * x)"),
            "wrong",
            "begin at `start`",
        ),
    ],
    "cube": [
        ("return (3 * x * x * dout,)", "right", ""),
        ("return (3 * x**2,)", "wrong", "Multiply it by `dout`"),
        ("return dout * 3 * x**2", "wrong", "the comma"),
        ("return (dout * 3 * out**2,)", "wrong", "not on `out`"),
        ("return (3 * out / x * dout,)", "right", ""),
        ("return [dout * 3 * x**2]", "wrong", "not a list"),
        ("return (dout * x**2,)", "wrong", "3 is missing"),
    ],
    "mend-small-net": [
        (layers("nn.SequentialCell", 576), "right", ""),
        (layers("list", 576), "wrong", "plain list"),
        (layers("nn.CellList", 784), "wrong", "sides of 14"),
        (layers("nn.CellList", 144), "wrong", "4 channels"),
        (
            own("self.conv, self.pool, self.last = conv, pool, nn.Dense(576, 10)", BY_NAME),
            "right",
            "",
        ),
        (
            own(
                f"self.all = nn.SequentialCell(conv, pool, nn.ReLU(), {HEAD})",
                "self.all(x)",
            ),
            "right",
            "",
        ),
        (
            own("self.conv, self.pool, self.last = conv, pool, nn.Dense(784, 10)", BY_NAME),
            "wrong",
            "sides of 14",
        ),
        (
            own("self.conv, self.pool, self.last = conv, pool, nn.Dense(576, 9)", BY_NAME),
            "wrong",
            "ten scores",
        ),
        (
            own(
                f"self.all = nn.SequentialCell(conv, pool, {HEAD})",
                "self.all(x)",
            ),
            "wrong",
            "the ReLU",
        ),
        (layers("list", 576) + "\nself.conv = conv", "right", ""),
        (layers("tuple", 576) + "\nself.spare = nn.Conv2d(1, 4, 5)", "wrong", "plain list"),
        (layers("nn.CellList", 576) + "\nconv.weight.requires_grad = False", "wrong", "frozen"),
        (
            layers("nn.CellList", 784) + "\nself.features[0] = nn.Conv2d(1, 4, 5)",
            "wrong",
            "as they were",
        ),
    ],
}
