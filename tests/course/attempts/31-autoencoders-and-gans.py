SKIP = ["walk-plain", "walk-vae", "two-terms", "ring", "duel", "players", "clothes", "copies"]
QUICKER = {"EPOCHS = 20": "EPOCHS = 1"}
GAPS = "gaps = np.linalg.norm(fakes[:, None] - centres, axis=2)\n"
ATTEMPTS = {
    "latent-walk": [
        ("return [start + n / (count - 1) * (end - start) for n in range(count)]", "right", ""),
        ("return Tensor(np.linspace(start, end, count), ms.float32)", "right", ""),
        ("return [start + n / count * (end - start) for n in range(count)]", "wrong", "short"),
        ("return np.linspace(end, start, count)", "wrong", "backwards"),
        ("return start + np.linspace(0, 1, count)[:, None] * end", "wrong", "shares of `end`"),
    ],
    "draw-codes": [
        ("return middle + ops.sqrt(ops.exp(log_variance)) * ops.randn(*middle.shape)", "right", ""),
        ("return middle + ops.exp(log_variance) * ops.randn_like(middle)", "wrong", "variance"),
        ("return middle + ops.exp(log_variance / 2) * ops.rand_like(middle)", "wrong", "below"),
        ("return middle + ops.exp(log_variance / 2) * ops.randn(2)", "wrong", "same code"),
        ("return ops.exp(log_variance / 2) * ops.randn_like(middle)", "wrong", "around"),
    ],
    "modes-reached": [
        (GAPS + "return (gaps < radius).any(axis=0).sum()", "right", ""),
        (GAPS + "return (gaps < radius).sum()", "wrong", "counted the fakes"),
        (GAPS + "return (gaps**2 < radius).any(axis=0).sum()", "wrong", "too far"),
        (GAPS + "return (gaps > radius).all(axis=0).sum()", "wrong", "missed"),
    ],
}
