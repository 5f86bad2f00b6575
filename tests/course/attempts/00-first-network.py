FLAT = "self.flatten(x)"
OTHER_LAYERS = """
class SmallNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(
            nn.Flatten(), nn.Dense(1024, 20, has_bias=False), nn.ReLU(), nn.Dense(20, {scores})
        )

    def construct(self, x):
        return self.body(x)
"""
QUICKER = {"model.train(10,": "model.train(1,"}
ATTEMPTS = {
    "accuracy": [
        (
            "return sum(np.argmax(s) == y for s, y in zip(scores, labels)) / len(labels)",
            "right",
            "",
        ),
        ("return ms.Tensor(scores.argmax(-1) == labels).astype(ms.float32).mean()", "right", ""),
        ("return 0.7", "wrong", "should give"),
        ("return 'most'", "wrong", "gave `'most'`"),
        ("np.mean(scores.argmax(1) == labels)", "wrong", "with `return`"),
        ("return np.sum(scores.argmax(1) == labels)", "wrong", "counted"),
        ("return 100 * np.mean(scores.argmax(1) == labels)", "wrong", "percentage"),
        ("return np.mean(scores.argmax(0) == labels)", "wrong", "down the columns"),
        ("return np.mean(scores.argmax() == labels)", "wrong", "Without an axis"),
        ("return np.mean(scores.max(1) == labels)", "wrong", "highest score itself"),
        ("return np.sum(scores.argmax(1) == labels) // len(labels)", "wrong", "rounds down"),
        ("return np.sum(scores.argmax(1) == labels) / 10", "wrong", "ten digits"),
        ("return scores.argmax(1) == labels", "wrong", "shape (10,)"),
        ("return score.argmax(1)", "error", "name 'score' is not defined"),
    ],
    "small-net": [
        ({OTHER_LAYERS.format(scores=10)}, "right", ""),
        ({OTHER_LAYERS.format(scores=9)}, "wrong", "ten scores"),
        ("return self.output(ms.ops.relu(self.hidden(x.reshape(-1, 1024))))", "right", ""),
        (f"return self.output(self.hidden({FLAT}))", "wrong", "act as one"),
        (f"return self.relu(self.output(self.relu(self.hidden({FLAT}))))", "wrong", "negative"),
        (f"return self.relu(self.hidden({FLAT}))", "wrong", "stopped at the hidden"),
        ("return self.output(self.relu(self.hidden(x)))", "error", "In construct"),
    ],
    "prepare": [
        ("return np.moveaxis(images, -1, 1).astype(np.float32) * (1 / 255)", "right", ""),
        ("return (images // 255).transpose(0, 3, 1, 2)", "wrong", "rounds down"),
        ("return (images / 255).transpose(0, 3, 2, 1)", "wrong", "mirrored"),
        ("return (images / 255).transpose(0, 3, 1, 2).astype(np.float16)", "right", ""),
        ("return (images / images.max()).transpose(0, 3, 1, 2)", "wrong", "largest pixel"),
        ("return images.transpose(0, 3, 1, 2)", "wrong", "above 1"),
        ("n, h, w, c = images.shape\nreturn images.reshape(n, c, h, w) / 255", "wrong", "pours"),
    ],
}
