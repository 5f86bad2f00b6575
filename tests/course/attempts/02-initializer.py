def dense(weights, biases="'zeros'"):
    return f"return nn.Dense(inputs, outputs, {weights}, {biases})"


ROW = "prices.reshape(1, -1)"
SKIP = ["nine", "race"]
ATTEMPTS = {
    "he-by-hand": [
        (
            dense("Tensor(np.random.randn(outputs, inputs) * np.sqrt(2 / inputs), ms.float32)"),
            "right",
            "",
        ),
        (dense("init.Normal(2 / inputs)"), "wrong", "square root is missing"),
        (dense("init.Normal(inputs**-0.5)"), "wrong", "makes up for ReLU"),
        (dense("init.Normal((2 / outputs) ** 0.5)"), "wrong", "by the outputs"),
        (dense("init.Normal((2 / inputs) ** 0.5)", None), "wrong", "still random"),
        (dense("'he_normal'", "has_bias=False, activation='relu'"), "right", ""),
        (dense("None"), "wrong", "spread evenly"),
        (dense("'he_uniform'"), "wrong", "spread evenly"),
        (dense("init.Normal(0, (2 / inputs) ** 0.5)"), "wrong", "spread first"),
        (
            dense("Tensor(np.random.randn(outputs, inputs) * (2 / inputs) ** 0.5)"),
            "wrong",
            "float32",
        ),
    ],
    "till": [
        ("return nn.Dense(prices.size, 1, Tensor([prices.tolist()]), has_bias=False)", "right", ""),
        (f"return nn.Dense(len(prices), 1, Tensor({ROW}), 'zeros')", "wrong", "float64"),
        (f"return nn.Dense(len(prices), 1, Tensor({ROW}, ms.float32))", "wrong", "buys nothing"),
        ("return nn.Dense(len(prices), 1, Tensor(prices, ms.float32))", "error", "shape"),
        ("return nn.Dense(1, len(prices), bias_init='zeros')", "wrong", "sizes are wrong"),
        ("return nn.Dense(len(prices), 1, bias_init='zeros')", "wrong", "must be the prices"),
    ],
    "deep-network": [
        ("start = 'he_uniform'", "right", ""),
        ("start = init.Normal((2 / width) ** 0.5)", "right", ""),
        ("start = init.Normal(0.13)", "wrong", "explodes"),
        ("start = 'normal'", "wrong", "vanishes"),
        ("start = 'xavier_uniform'", "wrong", "suit Tanh"),
        ("start = init.Constant(1 / width)", "wrong", "copies"),
        ("start = init.Normal(0.1, 0.1)", "wrong", "their mean"),
        ("start = init.Orthogonal(2**0.5)", "right", ""),
        ("start = init.Identity()", "wrong", "exactly 0"),
    ],
}
