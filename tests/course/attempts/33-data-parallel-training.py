def ring(line, ranks="range(n)"):
    start = "n, new = len(held), held.copy()\n"
    return f"{start}for r in {ranks}:\n    c = (r - t) % n\n    {line}\nreturn new"


def step(gradients):
    return f"loss, g = grad_fn(x, y)\noptimizer({gradients})\nreturn loss"


SKIP = ["rate", "run"]
ATTEMPTS = {
    "unequal-shares": [
        ("return np.average(grads, axis=0, weights=counts)", "right", ""),
        ("return grads.mean(0)", "wrong", "plain mean"),
        ("return counts @ grads", "wrong", "Divide by their number"),
    ],
    "ring-round": [
        (ring("new[r + 1 - n, c] += held[r, c]"), "right", ""),
        (ring("new[r + 1 - n, c] += held[r, c]").replace(".copy()", ""), "wrong", "wrote into"),
        (ring("new[r + 1 - n, c] = held[r, c]"), "wrong", "it is added"),
        (ring("new[r - 1, c] += held[r, c]"), "wrong", "wrong way round"),
        (ring("new[r + 1, c] += held[r, c]", "range(n - 1)"), "wrong", "The last rank"),
    ],
    "reduce-then-clip": [
        (step("ops.clip_by_global_norm(reducer(g))"), "right", ""),
        (step("reducer(ops.clip_by_global_norm(g, 1.0))"), "wrong", "before the average"),
        (step("reducer(g)"), "wrong", "no longer clipped"),
    ],
}
