def convolution(update="+=", total="sum"):
    return f"""
dx, dk, (h, w) = ops.zeros_like(x), ops.zeros_like(k), dout.shape
for a in range(k.shape[0]):
    for b in range(k.shape[1]):
        dx[a:a + h, b:b + w] {update} dout * k[a][b]
        dk[a, b] = (x[a:a + h, b:b + w] * dout).{total}()
return dx, dk"""


BY_WINDOWS = """
dx, dk, (h, w) = np.zeros(x.shape), 0, k.shape
for i, j in np.ndindex(out.shape):
    dx[i:i + h, j:j + w] += (dout[i, j] * k).asnumpy()
    dk = dk + dout[i, j] * x[i:i + h, j:j + w]
return Tensor(dx, ms.float32), dk"""
SKIP = [
    "dense-playground",
    "norm-playground",
    "shortcut-playground",
    "stepper",
    "shortcut-stepper",
    "train",
]
ATTEMPTS = {
    "scale-and-shift": [
        ("return gamma * dout, (x.T @ dout).diagonal(), ops.sum(dout, 0)", "right", ""),
        ("return dout * gamma, dout * x, dout", "wrong", "Those are the shares"),
        ("return dout * gamma, (dout * x).mean(0), dout.mean(0)", "wrong", "not averaged"),
        ("return dout * gamma, (dout * x).sum(0), dout.sum(1)", "wrong", "over the columns"),
        ("return dout, (dout * x).sum(0), dout.sum(0)", "wrong", "that is its rate"),
        ("return dout * gamma", "wrong", "tuple of three"),
    ],
    "shortcut": [
        ("dx, dw = dout @ (w + ops.eye(len(w))), (x.T @ dout).T", "right", ""),
        ("dx, dw = dout @ w, dout.T @ x", "wrong", "two paths"),
        ("dx, dw = 1 + dout @ w, dout.T @ x", "wrong", "rate times `dout`"),
        ("dx, dw = dout + dout @ w, x.T @ dout", "wrong", "transposed"),
    ],
    "convolution-backwards": [
        (BY_WINDOWS, "right", ""),
        (convolution(), "right", ""),
        (convolution(update="="), "wrong", "overwrites"),
        (convolution(total="mean"), "wrong", "not averaged"),
    ],
}
