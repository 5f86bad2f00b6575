SKIP = ["play-noising", "play-points", "play-digits", "copies"]
QUICKER = {"STEPS = 5000": "STEPS = 2"}
SHARES = "a, b = shares(t)\n"
GAPS = "gaps = np.linalg.norm(x - a * data, axis=1) ** 2\n"
AVERAGE = "return np.average(data, axis=0, weights=np.exp({}))"
ATTEMPTS = {
    "clean-from-noise": [
        ("return x / shares(t)[0] - noise * ops.tan(t * math.pi / 2)", "right", ""),
        ("return x - noise", "wrong", "only the share"),
        (SHARES + "return x - b * noise", "wrong", "still shrunk"),
        (SHARES + "return (x - a * noise) / b", "wrong", "swapped"),
    ],
    "put-back": [
        (SHARES + "return ops.where(known > 0, a * picture + b * noise, x)", "right", ""),
        ("return known * picture + (1 - known) * x", "wrong", "are clean"),
        ("return known * x + (1 - known) * mix(picture, noise, t)", "wrong", "swapped"),
        ("return mix(known * picture + (1 - known) * x, noise, t)", "wrong", "second time"),
    ],
    "perfect-guess": [
        (GAPS + AVERAGE.format("-gaps / 2 / b / b"), "right", ""),
        (GAPS + AVERAGE.format("gaps / 2 / b / b"), "wrong", "minus"),
        (GAPS + AVERAGE.format("-gaps / 2 * b**2"), "wrong", "brackets"),
        (GAPS + "return np.exp(-gaps / 2 / b / b) @ data", "wrong", "Divide by the sum"),
    ],
}
