AXES = """
added = g.ndim - len(shape)
axes = tuple(n for n, size in enumerate((1,) * added + shape) if size == 1)
"""
QUICKER = {"range(40)": "range(2)"}
ATTEMPTS = {
    "divide": [
        (["return g * (1 / b)", "return -g * out / b"], "right", ""),
        (["return 1 / b", "return -a / b**2"], "wrong", "rate alone"),
        (["return g / b", "return g * a / b**2"], "wrong", "sign"),
    ],
    "sum-of-shares": [
        ("grads[x] = grads[x] + share if x in grads else share", "right", ""),
        ("grads.setdefault(x, share)", "wrong", "first share"),
        ("grads[x] = grads.get(x, 1) * share", "wrong", "multiplied"),
        ("grads[x] += share", "error", "KeyError"),
        ("grads[x] = grads.get(x, 1.0) + share", "wrong", "starts at 1"),
    ],
    "unbroadcast": [
        (AXES + "return g.sum(axes).reshape(shape)", "right", ""),
        (AXES + "return g.mean(axes).reshape(shape)", "wrong", "averaged"),
        (AXES + "return g.sum(axes)", "wrong", "keepdims"),
        (AXES + "return g.sum(axes[:added])", "wrong", "stretched"),
        ("return g", "wrong", "added on the left"),
        (AXES + "return Tensor(g).sum(axes).reshape(shape) if axes else g.tolist()", "right", ""),
    ],
}
