def cross_entropy(sums, last="-np.log(p).mean()"):
    return f"e = np.exp(scores)\np = (e / {sums})[np.arange(len(labels)), labels]\nreturn {last}"


def loop(network, before, inside):
    return (
        f"step = lambda: nn.TrainOneStepCell(nn.WithLossCell({network}, nn.CrossEntropyLoss()), "
        f"nn.Momentum(net.trainable_params(), 0.1, 0.9))\n{before}\n"
        f"for _ in range(steps):\n    {inside}(x, y)"
    )


ROWS = "e.sum(axis=1, keepdims=True)"
NEW = "new = momentum * velocity + gradient\n"
TWICE = "nn.SequentialCell([net, nn.Softmax()])"
BY_HAND = """
optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
for _ in range(steps):
    optimizer(nn.WithGradCell(net, nn.CrossEntropyLoss())(x, y))
"""
SKIP = ["cross-entropy", "rates", "race", "one-step", "boundary"]
ATTEMPTS = {
    "my-cross-entropy": [
        (
            "return np.mean([np.log(np.exp(s).sum()) - s[n] for s, n in zip(scores, labels)])",
            "right",
            "",
        ),
        (cross_entropy("e.sum(axis=0)"), "wrong", "over the batch axis"),
        (cross_entropy("e.sum(axis=1)"), "wrong", "keepdims"),
        (cross_entropy(ROWS, "np.log(p).mean()"), "wrong", "minus sign"),
        (cross_entropy(ROWS, "-np.log(p).sum()"), "wrong", "added up"),
        ("return -np.log(scores[np.arange(len(labels)), labels] - 99).mean()", "wrong", "`nan`"),
    ],
    "momentum-step": [
        (
            "velocity *= momentum\nvelocity += gradient\nw -= learning_rate * velocity\n"
            "return [w, velocity]",
            "right",
            "",
        ),
        (NEW + "return w - learning_rate * velocity, new", "wrong", "old velocity"),
        (NEW + "return w + learning_rate * new, new", "wrong", "uphill"),
        (NEW + "return w - learning_rate * new", "wrong", "Return both"),
        (NEW + "return np.array([w - learning_rate * new, new])", "right", ""),
        (NEW + "return new, w - learning_rate * new", "wrong", "Return `w` first"),
    ],
    "mend-training": [
        (BY_HAND, "right", ""),
        (loop(TWICE, "once = step()", "once"), "wrong", "softmax is applied twice"),
        (loop("net", "", "step()"), "wrong", "a new optimizer"),
        (BY_HAND.replace("Momentum", "SGD"), "right", ""),
        (BY_HAND.replace("Momentum", "SGD").replace(", 0.9", ""), "wrong", "Plain SGD"),
        (BY_HAND.replace("range(steps)", "range(1, steps)"), "wrong", "exactly `steps`"),
    ],
}
