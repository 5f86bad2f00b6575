# Names with a leading underscore outlive an attempt, so that later ones reuse the trained network.
TOOLS = """
def _fit(net, copies, epochs, most_turn=np.pi, people=9):
    moves, labels, _ = mslab_datasets.gestures(people, seed=0)
    rng = np.random.default_rng(0)
    steps = np.tile(moves @ [1, 1j], (copies, 1))
    steps *= np.exp(1j * rng.uniform(-most_turn, most_turn, (len(steps), 1)))
    steps *= rng.uniform(0.5, 1.6, (len(steps), 1))
    moves = np.float32(np.dstack([steps.real, steps.imag]))
    data = make_dataset(moves, np.tile(labels, copies))
    adam = nn.Adam(net.trainable_params(), np.linspace(0.006, 0, epochs * len(data)).tolist())
    Model(net, nn.CrossEntropyLoss(), adam).train(epochs, data)
    return net

class Strided(nn.Cell):
    def __init__(self):
        super().__init__()
        sizes = [(2, 1), (32, 2), (32, 2), (32, 1)]
        self.convs = nn.CellList([nn.Conv1d(inputs, 32, 5, stride) for inputs, stride in sizes])
        self.head = nn.Dense(32, 8)

    def construct(self, x):
        x = x.swapaxes(1, 2)
        for conv in self.convs:
            x = ms.ops.relu(conv(x))
        return self.head(x.mean(2))

net = _good = _fit(Strided(), 4, 4, people=70)  # more people, to be sure of the goal
"""
DENSE = "nn.SequentialCell(nn.Flatten(), nn.Dense(128, 256), nn.ReLU(), nn.Dense(256, 8))"
SCORES = "net(Tensor(moves)).asnumpy()"
ANSWER = f"return {SCORES}.argmax(1)"
GOOD = "net = _good"
PLACES = "place = np.unique(persons, return_inverse=True)[1]\n"
SUMS = "sums = (real[:, None] @ states)[:, 0]\n"
STEPS = "z = (moves @ [1, 1j]) * np.exp({}1j * angles)[:, None]\nz = np.dstack([z.real, z.imag])\n"
QUICKER = {"model.fit(15,": "model.fit(1,", "callbacks=[Dashboard()]": "callbacks=None"}
SKIP = ["paths"]
ATTEMPTS = {
    "folds": [
        (PLACES + "return place % k == np.arange(k)[:, None]", "right", ""),
        ("return [np.arange(len(persons)) % k == n for n in range(k)]", "wrong", "both sides"),
        (PLACES + "return [place == n for n in range(k)]", "wrong", "never held back"),
        (PLACES + "return [np.flatnonzero(place % k == n) for n in range(k)]", "wrong", "`True`"),
        (PLACES + "return [np.minimum(place, k - 1) == n for n in range(k)]", "wrong", "uneven"),
    ],
    "average": [
        (SUMS + "return sums / real.sum(1, keepdims=True)", "right", ""),
        (SUMS + "return sums / real.shape[1]", "wrong", "all the steps"),
        (SUMS + "return sums / real.sum()", "wrong", "whole batch"),
        ("return states.sum(1) / real.sum(1)[:, None]", "wrong", "still add up"),
        (SUMS + "return sums.asnumpy() / real.asnumpy().sum(1)[:, None]", "wrong", "no gradient"),
    ],
    "turn": [
        (STEPS.format("") + "return np.float32(z)", "right", ""),
        (STEPS.format("-") + "return np.float32(z)", "wrong", "clockwise"),
        (STEPS.format("") + "return z", "wrong", "`float64`"),
        (STEPS.format("") + "moves[:] = z\nreturn moves", "wrong", "caller's"),
    ],
    "recognise": [
        ([TOOLS, f"return list({SCORES}.argmax(-1))"], "right", "50 new people"),
        ([GOOD, f"return {SCORES}"], "wrong", "eight scores"),
        (
            ["net = nn.SequentialCell(nn.Dropout(p=0.5), _good).set_train()", ANSWER],
            "wrong",
            "mode",
        ),
        (["", "return np.zeros(len(moves), int)"], "wrong", "guessing"),
        ([GOOD, ANSWER + ".clip(1)"], "wrong", "two circles"),
        ([GOOD, ANSWER + ".clip(0, 6)"], "wrong", "underfits"),
        ([f"net = _fit({DENSE}, 1, 20, most_turn=0)", ANSWER], "wrong", "grip: it"),
        ([f"net = _fit({DENSE}, 12, 6)", ANSWER], "wrong", "share their weights"),
    ],
}
