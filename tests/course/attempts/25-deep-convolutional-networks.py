def looping(step):
    return f"r = j = 1\nfor k, s in layers:\n    {step}\nreturn r"


def line(spread="(norm.moving_variance + norm.eps) ** 0.5", b="norm.beta - a * norm.moving_mean"):
    return f"a = norm.gamma / ({spread})\nreturn [a.asnumpy(), ({b}).asnumpy()]"


def block(shortcut="conv(inputs, outputs, 1, 2)", out="ops.relu(self.branch(x) + self.skip(x))"):
    return [f"self.skip = {shortcut}", f"return {out}"]


BACKWARDS = "r = 1\nfor k, s in layers[::-1]:\n    r = (r - 1) * s + k\nreturn r"
SKIP = ["deeper", "race", "lesion", "field", "filters", "features"]
QUICKER = {
    "train(bare_net, 1)": "",
    "train(resnet, EPOCHS, [Dashboard()], weight_decay=0.002)": "",
    "*load('test')": "valid_x[:2], valid_y[:2]",
}
ATTEMPTS = {
    "receptive-field": [
        (BACKWARDS, "right", ""),
        (looping("j *= s; r += (k - 1) * j"), "wrong", "after the field"),
        (looping("r += k - 1"), "wrong", "left out"),
        (looping("r += (k - 1) * j; j = s"), "wrong", "not only the latest"),
        (looping("r += k * j; j *= s"), "wrong", "size - 1"),
    ],
    "batchnorm-as-a-line": [
        (line(), "right", ""),
        (line(spread="norm.moving_variance + norm.eps"), "wrong", "root of the variance"),
        (line(spread="norm.moving_variance ** 0.5"), "wrong", "hardly varies"),
        (line(b="norm.beta"), "wrong", "a part of `b`"),
        (line(b="norm.beta - norm.moving_mean"), "wrong", "before the scaling"),
    ],
    "halving-block": [
        (
            block("nn.SequentialCell(conv(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs))"),
            "right",
            "",
        ),
        (
            block("nn.SequentialCell(nn.AvgPool2d(2, 2), nn.Conv2d(inputs, outputs, 1))"),
            "right",
            "",
        ),
        (block("nn.Identity()"), "wrong", "shapes do not fit"),
        (block("conv(inputs, outputs, 1)"), "wrong", "shapes do not fit"),
        (block(out="ops.relu(self.branch(x))"), "wrong", "nothing of the input"),
        (block(out="ops.relu(self.branch(x)) + self.skip(x)"), "wrong", "one ReLU"),
    ],
}
