BACK = "back = np.arange(length)[:, None] - np.arange(length)\n"
HIDE = "scores = scores.masked_fill(padding, {})\n"
QUICKER = {"STEPS = 500": "STEPS = 2"}
ATTEMPTS = {
    "query-for": [
        ("return keys.asnumpy()[wanted] * 1e4", "right", ""),
        ("return keys[wanted]", "wrong", "not by enough"),
        ("return -100 * keys[wanted]", "wrong", "wrong way"),
        ("return 100 * keys", "wrong", "two numbers"),
    ],
    "window-mask": [
        (BACK + "return (back < 0) | (back > reach)", "right", ""),
        (
            "return Tensor([[not i - reach <= j <= i for j in range(length)] "
            "for i in range(length)])",
            "right",
            "",
        ),
        (BACK + "return (back >= 0) & (back <= reach)", "wrong", "means hidden"),
        (BACK + "return (back < 0) | (back >= reach)", "wrong", "one too short"),
        (BACK + "return (back > 0) | (back < -reach)", "wrong", "Rows are queries"),
        (BACK + "return abs(back) > reach", "wrong", "both sides"),
    ],
    "summarise": [
        (HIDE.format("float('-inf')") + "weights = ops.softmax(scores)", "right", ""),
        (
            "weights = ops.exp(scores) * ~padding\n"
            "weights = weights / weights.sum(axis=1, keepdims=True)",
            "right",
            "",
        ),
        (HIDE.format(-1e9) + "weights = ops.softmax(scores, 0)", "wrong", "across the batch"),
        (HIDE.format(0.0) + "weights = ops.softmax(scores, 1)", "wrong", "still gets weight"),
        ("weights = ops.softmax(scores).masked_fill(padding, 0.0)", "wrong", "after the softmax"),
    ],
}
