BOTH = "got, wanted = layer(x).asnumpy(), reference_norm(x.asnumpy(), 2)\n"
CLOSE = BOTH + "return np.allclose(got, wanted, atol=1e-4)"
RANDOM = "x = ops.randn(2, 4, 3, 3)\n"
FIND = """
got, expected = layer(Tensor(batch)).asnumpy(), reference(batch)
bad = np.flatnonzero(abs(got - expected) > 1e-3)[:1]
if bad.size:
    return """
QUICKER = {".take(60)": ".take(2)"}
ATTEMPTS = {
    "mend-the-scale": [
        ("v = initializer(rule, size)\nreturn Parameter(v) if learned else v", "right", ""),
        ("return Parameter(initializer(rule, size))", "wrong", "now trained"),
        ("return initializer(rule, size)", "wrong", "must be a Parameter"),
        (
            "return Parameter(initializer(rule, size)) if learned else ops.ones(size)",
            "wrong",
            "shift starts at 1",
        ),
    ],
    "missing-test": [
        (RANDOM + BOTH + "return abs(got - wanted).max() < 1e-3", "right", ""),
        ("x = ops.ones((2, 4, 3, 3))\n" + CLOSE, "wrong", "all zeros passed"),
        ("x = ops.randn(1, 4, 3, 3)\n" + CLOSE, "wrong", "two different images"),
        (RANDOM + BOTH + "return (got == wanted).all()", "wrong", "rounds differently"),
        ("return False", "wrong", "sound layer"),
    ],
    "minimal-report": [
        (FIND + "batch[bad], expected[bad], got[bad]", "right", ""),
        (FIND + "batch, expected, got", "wrong", "whole batch"),
        (FIND + "batch[bad], got[bad], expected[bad]", "wrong", "from the reference"),
        (FIND + "batch[bad[0]], expected[bad], got[bad]", "wrong", "batch axis"),
    ],
}
