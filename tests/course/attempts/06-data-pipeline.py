def listed(*transforms):
    measures = "mean, std = float(images.mean()), float(images.std())"
    return f"{measures}\nreturn [{', '.join(transforms)}]"


RESCALE, FIRST = "vision.Rescale(1 / 255, 0)", "vision.HWC2CHW()"
NORMALIZE = "vision.Normalize((mean,), (std,))"
SCALED = f"data.map({RESCALE}, 'image')"
SKIP = ["prepared", "own-function", "stages", "too-much"]
ATTEMPTS = {
    "count-steps": [
        (
            "last = rows - batch_size + 1 if drop_remainder else rows\n"
            "return epochs * len(range(0, last, batch_size))",
            "right",
            "",
        ),
        ("return rows // batch_size * epochs", "wrong", "which is a step too"),
        ("return (rows // batch_size + (not drop_remainder)) * epochs", "wrong", "No rows are"),
        ("return rows / batch_size * epochs", "wrong", "no part of a step"),
        ("return rows // batch_size", "wrong", "one epoch"),
        (
            "return epochs * (np.floor if drop_remainder else np.ceil)(rows / batch_size)",
            "right",
            "",
        ),
        (
            "return epochs * (round if drop_remainder else np.ceil)(rows / batch_size)",
            "wrong",
            "nearly full",
        ),
    ],
    "standardize": [
        (listed(NORMALIZE, FIRST), "right", ""),
        (listed(RESCALE, NORMALIZE, FIRST), "wrong", "your mean and deviation do not"),
        (listed(NORMALIZE), "wrong", "still last"),
        ("return prepare[1:]", "wrong", "MNIST's numbers"),
        (listed(NORMALIZE, FIRST).replace("[", "(").replace("]", ")"), "right", ""),
        (listed("lambda x: (x - mean) / std", FIRST), "right", ""),
        (listed("vision.Resize((32, 32))", NORMALIZE, FIRST), "wrong", "Leave `Resize` out"),
        (listed(NORMALIZE, "vision.HWC2CHW"), "wrong", "cannot apply"),
    ],
    "mend-pipeline": [
        (
            "return data.shuffle(10000).batch(batch_size).map(lambda x: x / 255, 'image')",
            "right",
            "",
        ),
        ("return data.shuffle(len(labels)).batch(batch_size)", "wrong", "still reach 255"),
        (f"return {SCALED}.batch(batch_size).shuffle(10000)", "wrong", "holds neighbours"),
        (f"return {SCALED}.shuffle(4).batch(batch_size)", "wrong", "buffer is too small"),
        (f"return {SCALED}.shuffle(9999).batch(batch_size, drop_remainder=True)", "right", ""),
        (
            f"return {SCALED}.shuffle(9999).project(['label', 'image']).batch(batch_size)",
            "right",
            "",
        ),
        (f"return {SCALED}.shuffle(9999)", "wrong", "in batches"),
        (
            "return data.map(lambda x: x / 2, 'image').shuffle(9999).batch(batch_size)",
            "wrong",
            "127.5 times",
        ),
    ],
}
