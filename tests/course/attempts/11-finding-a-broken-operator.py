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
        ("return np.full(size, float(rule == 'ones'))", "wrong", "needs a Tensor"),
    ],
    "missing-test": [
        (RANDOM + BOTH + "return abs(got - wanted).max() < 1e-3", "right", ""),
        ("x = ops.ones((2, 4, 3, 3))\n" + CLOSE, "wrong", "all zeros passed"),
        ("x = ops.randn(1, 4, 3, 3)\n" + CLOSE, "wrong", "two different images"),
        (RANDOM + BOTH + "return (got == wanted).all()", "wrong", "rounds differently"),
        ("return False", "wrong", "sound layer"),
        (
            RANDOM + "wanted = Tensor(reference_norm(x.asnumpy(), layer.num_groups))\n"
            "return (layer(x) - wanted).abs().max() < 1e-3",
            "right",
            "",
        ),
        (RANDOM + "return compare(layer, lambda x: reference_norm(x, 2), x)", "right", ""),
        ("x = ops.randn(2, 6, 3, 3)\n" + CLOSE, "wrong", "has 4 channels"),
        ("return layer(np.ones((2, 4, 3, 3)))", "wrong", "takes a Tensor"),
    ],
    "minimal-report": [
        (FIND + "batch[bad], expected[bad], got[bad]", "right", ""),
        (FIND + "batch, expected, got", "wrong", "whole batch"),
        (FIND + "batch[bad], got[bad], expected[bad]", "wrong", "from the reference"),
        (FIND + "batch[bad[0]], expected[bad], got[bad]", "wrong", "batch axis"),
        (FIND + "[batch[bad], expected[bad], Tensor(got[bad])]", "right", ""),
        (FIND + "batch[bad], expected[bad], expected[bad]", "wrong", "comes from the layer"),
    ],
}
