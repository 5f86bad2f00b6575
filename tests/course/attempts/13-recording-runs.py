def curve(start=1, tag='"loss"', value="Tensor(loss)", record="        r.record(step)"):
    return (
        f"with SummaryRecord(folder) as r:\n    for step, loss in enumerate(losses, {start}):\n"
        f"        r.add_value('scalar', {tag}, {value})\n{record}"
    )


HIDDEN = "h = self.relu(self.first(x))\n"
SUBTRACT = "def subtract(image):\n    return "

SKIP = ["record", "view", "graph", "histograms", "numbers", "own", "own-view", "profile"]
SKIP += ["profile-view", "faster", "faster-view"]
ATTEMPTS = {
    "save-curve": [
        (curve(value="Tensor([loss], ms.float64)"), "right", ""),
        (curve(start=0), "wrong", "begin at 0"),
        (curve(record=""), "wrong", "only keeps a value ready"),
        (curve(record="    r.record(step)"), "wrong", "only one point"),
        (curve(record="        r.record(1)"), "wrong", "only one point"),
        (curve(tag="f'loss{step}'"), "wrong", "One curve is one tag"),
        (curve(value="loss"), "error", "Tensor(value)"),
        (
            curve().replace("with SummaryRecord(folder) as r:", "if r := SummaryRecord(folder):")
            + "\nr.close()",
            "right",
            "",
        ),
        (
            curve().replace("with SummaryRecord(folder) as r:", "if r := SummaryRecord(folder):"),
            "right",
            "",
        ),
    ],
    "skip-block": [
        ("return self.second(ops.relu(self.first(x))) + x", "right", ""),
        (HIDDEN + "return x + self.first(h)", "wrong", "used twice"),
        (HIDDEN + "return h + self.second(h)", "wrong", "starts too late"),
        (HIDDEN + "return h + self.first(h)", "wrong", "Both mistakes"),
        (HIDDEN + "return self.second(h)", "wrong", "is gone"),
        (HIDDEN + "return self.relu(x + self.second(h))", "wrong", "ReLU too many"),
    ],
    "centred": [
        ("subtract = lambda image, average=find_average(): image - average", "right", ""),
        (SUBTRACT + "-find_average() + image", "wrong", "again and again"),
        (SUBTRACT + "image", "wrong", "nothing is subtracted"),
        (SUBTRACT + "image - image.mean()", "wrong", "own mean"),
        (
            "import functools\nonce = functools.cache(find_average)\n"
            + SUBTRACT
            + "image - once()",
            "right",
            "",
        ),
        ("one = find_average().mean()\n" + SUBTRACT + "image - one", "wrong", "one number"),
    ],
}
