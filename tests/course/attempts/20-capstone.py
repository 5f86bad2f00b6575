# Names with a leading underscore outlive an attempt, so that later ones reuse the trained network.
TRAIN = """
class Reader(nn.Cell):
    def __init__(self):
        super().__init__()
        sizes = [(3, 12), (12, 16), (16, 32)]
        self.convs = nn.CellList([nn.Conv2d(a, b, 3) for a, b in sizes])
        self.pool, self.last = nn.MaxPool2d(2, 2), nn.Dense(288, 6)

    def construct(self, x):
        for conv in self.convs:
            x = ms.ops.relu(self.pool(conv(x)))
        return self.last(x.reshape(-1, 288))

net = _good = Reader()
adam = nn.Adam(net.trainable_params(), 0.003)
Model(net, nn.CrossEntropyLoss(), adam).train(5, make_dataset(*mslab_datasets.signs(6000, 1)))
"""
SCORES = "net(ms.Tensor(prepare(photos))).asnumpy()"
READ = f"return {SCORES}.argmax(1)"
GOOD = "net = _good"
ATTEMPTS = {
    "confusion": [
        ("return np.eye(6)[labels].T @ np.eye(6)[answers]", "right", ""),
        ("return np.eye(6)[answers].T @ np.eye(6)[labels]", "wrong", "swapped"),
        ("c = np.zeros((6, 6))\nc[labels, answers] += 1\nreturn c", "wrong", "only once"),
        (
            "return [[sum((labels == i) & (answers == j)) for j in range(6)] for i in range(6)]",
            "right",
            "",
        ),
    ],
    "mirror": [
        ("return mirrored, np.where(labels < 2, 1 - labels, labels)", "right", ""),
        ("return mirrored, labels.copy()", "wrong", "points to the right"),
        ("return photos, labels", "wrong", "nothing new"),
        (
            "y = labels.copy()\ny[y == 0] = 1\ny[y == 1] = 0\nreturn mirrored, y",
            "wrong",
            "the same label",
        ),
        ("labels[labels < 2] ^= 1\nreturn mirrored, labels", "wrong", "caller's labels"),
        ("return [mirrored.copy(), np.int32([1, 0, 2, 3, 4, 5])[labels]]", "right", ""),
        ("return mirrored, np.array([1, 0, 2, 3, 4, 5])[labels]", "wrong", "`int64`"),
        ("return mirrored, [1 - n if n < 2 else n for n in labels]", "wrong", "stay an array"),
    ],
    "reader": [
        ([TRAIN, f"return list({SCORES}.argmax(-1))"], "right", "2,000 new photos"),
        ([GOOD, f"return {SCORES}"], "wrong", "six scores"),
        ([GOOD, f"return {SCORES}.argmax(0)"], "wrong", "one label for each"),
        ([GOOD, READ.replace("prepare(photos)", "prepare(photos) / 255")], "wrong", "exactly as"),
        (["net = nn.SequentialCell(nn.Dropout(p=0.5), _good).set_train()", READ], "wrong", "mode"),
        (["net = baseline", READ], "wrong", "overfits"),
        (["", "return np.zeros(len(photos), int)"], "wrong", "no better than guessing"),
        (
            ["", READ.replace("net", "_good").replace("return", "y =") + "\nreturn y * (y > 1)"],
            "wrong",
            "left and right",
        ),
        (["", READ.replace("net", "_good") + ".clip(0, 4)"], "wrong", "underfits"),
        ([GOOD, "return net(ms.Tensor(prepare(photos))).argmax(1, True)"], "right", ""),
    ],
}
