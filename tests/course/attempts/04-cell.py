FACTOR = "self.k = Parameter(Tensor(start))"


def layers(container, inputs):
    return f"self.features = {container}([conv, nn.ReLU(), pool])\nself.fc = nn.Dense({inputs}, 10)"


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
    ],
    "cube": [
        ("return (3 * x * x * dout,)", "right", ""),
        ("return (3 * x**2,)", "wrong", "Multiply it by `dout`"),
        ("return dout * 3 * x**2", "wrong", "the comma"),
        ("return (dout * 3 * out**2,)", "wrong", "not on `out`"),
    ],
    "mend-small-net": [
        (layers("nn.SequentialCell", 576), "right", ""),
        (layers("list", 576), "wrong", "plain list"),
        (layers("nn.CellList", 784), "wrong", "sides of 14"),
        (layers("nn.CellList", 144), "wrong", "4 channels"),
    ],
}
