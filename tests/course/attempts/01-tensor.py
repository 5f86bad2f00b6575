SHAPE = "reshape(images, 1, rows, columns)"
ATTEMPTS = {
    "to-batch": [
        ("return Tensor(pixels[:, None] / 255).astype(ms.float32)", "right", ""),
        (f"return Tensor(pixels / 255).{SHAPE}", "wrong", "float64"),
        (f"return pixels.{SHAPE} / 255", "wrong", "still a NumPy array"),
        (f"return Tensor(pixels, ms.float32).{SHAPE}", "wrong", "up to 255"),
        ("return Tensor(pixels, ms.float32) / 255", "wrong", "is missing"),
        (f"return Tensor(pixels / pixels.max(), ms.float32).{SHAPE}", "wrong", "of this batch"),
    ],
    "centre-rows": [
        ("return (x.T - x.sum(axis=1) / x.shape[1]).T", "right", ""),
        ("return x - x.mean(axis=0)", "wrong", "down the columns"),
        ("return x - x.mean(axis=1)", "wrong", "lined up with the columns"),
        ("return x - x.mean()", "wrong", "whole matrix"),
    ],
    "mean-error": [
        ("return float((truth.reshape(-1, 1) - predictions).abs().mean())", "right", ""),
        ("return (predictions - truth.reshape(1, -1)).abs().mean()", "wrong", "still meets a row"),
        ("return (predictions.reshape(-1) - truth).mean()", "wrong", "cancel out"),
        ("return (predictions[0] - truth).abs().mean()", "wrong", "Every house"),
    ],
}
