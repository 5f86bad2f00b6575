STEP = "step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)\n"
ADAM = "optimizer = nn.Adam(net.{}, 0.01)\n" + STEP
FREEZE = "for each in net.backbone.get_parameters():\n    each.requires_grad = False\n"
COSINES = "c = [row @ one / np.sqrt((row @ row) * (one @ one)) for row in others]\n"


def groups(backbone, head):
    slow = f"dict(params=net.backbone.trainable_params(), lr={backbone})"
    return f"return nn.SGD([dict(params=net.head.trainable_params()), {slow}], {head})"


# Without these cells there are no weights, as where a notebook is graded.
SKIP = [
    *("split", "scratch", "resnet", "load", "filters", "features", "head", "tune"),
    *("votes", "play", "lookalikes"),
]
ATTEMPTS = {
    "most-alike": [
        (COSINES + "return c.index(max(c))", "right", ""),
        (COSINES + "return Tensor(np.float32(c)).argmax()", "right", ""),
        (COSINES + "return np.argmin(c)", "wrong", "least similar"),
        (COSINES + "return max(c)", "wrong", "row's number"),
        ("return (others @ one / np.linalg.norm(others)).argmax()", "wrong", "merely large"),
        ("return ((others - one) ** 2).sum(1).argmin()", "wrong", "by distance"),
    ],
    "head-step": [
        (FREEZE + ADAM.format("trainable_params()") + "return step.set_train(False)", "right", ""),
        (ADAM.format("trainable_params()") + "return step.set_train(False)", "wrong", "weights"),
        (ADAM.format("head.trainable_params()") + "return step", "wrong", "statistics"),
        (
            "net.backbone.set_train(False)\n"
            + ADAM.format("head.trainable_params()")
            + "return step.set_train()",
            "wrong",
            "statistics",
        ),
        ("return lambda x, y: 0", "wrong", "must still learn"),
    ],
    "two-rates": [
        (groups("0.1 * rate", "rate"), "right", ""),
        (groups("rate", "rate / 10"), "wrong", "swapped"),
        ("return nn.SGD(net.trainable_params(), rate)", "wrong", "same rate"),
        ("return nn.SGD(net.head.trainable_params(), rate)", "wrong", "backbone is not trained"),
    ],
}
