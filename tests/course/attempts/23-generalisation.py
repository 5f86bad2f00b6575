def waiting(limit="patience", reset="0", result="best"):
    return f"""
best = waited = 0
for n in range(1, len(losses)):
    if losses[n] < losses[best]:
        best, waited = n, {reset}
    else:
        waited += 1
    if waited >= {limit}:
        break
return {result}"""


def split(training, validation="pictures[-count:]"):
    return f"rest = pictures[:-count]\ntraining, validation = {training}, {validation}"


BOTH = "np.vstack([np.flip(rest, 3), rest])"
CLIMB = "list(np.linspace(peak / warm, peak, warm))"
SKIP = ["playground", "stop", "decay", "dropout", "together", "all-data", "test"]
QUICKER = {"STEPS = 1000": "STEPS = 2"}
ATTEMPTS = {
    "best-epoch": [
        (waiting(), "right", ""),
        (waiting(limit="patience + 1"), "wrong", "too long"),
        (waiting(reset="waited"), "wrong", "starts again"),
        (waiting(result="n"), "wrong", "where the training stops"),
        (waiting(result="losses[best]"), "wrong", "Return its position"),
        ("return np.argmin(losses)", "wrong", "whole list"),
    ],
    "split-and-mirror": [
        (split(BOTH), "right", ""),
        (split(f"Tensor({BOTH})", "list(pictures[-count:])"), "right", ""),
        (split("np.vstack([rest, pictures[..., ::-1]])"), "wrong", "seen the exam"),
        (split("pictures"), "wrong", "not new"),
        (split("rest"), "wrong", "twice"),
        (split("np.vstack([rest, rest[:, :, ::-1]])"), "wrong", "upside down"),
        (split(BOTH, "pictures[-count:, ..., ::-1]"), "wrong", "not augmented"),
    ],
    "warm-cosine": [
        (f"return np.array({CLIMB} + cosine(peak, steps - warm))", "right", ""),
        (f"return {CLIMB} + cosine(peak, steps)", "wrong", "too long"),
        (f"return {CLIMB} + cosine(peak, steps)[warm:]", "wrong", "already begun"),
        (
            "return [peak * t / warm for t in range(warm)] + cosine(peak, steps - warm)",
            "wrong",
            "wasted",
        ),
    ],
}
