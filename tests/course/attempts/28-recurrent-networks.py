GATES = "r, z = ops.sigmoid(x_r + h_r), ops.sigmoid(x_z + h_z)\n"
CANDIDATE = GATES + "n = ops.tanh(x_n + r * h_n)\n"


def cut(stop, target):
    return (
        f"for first in range(len(series) - width {stop}):\n"
        "    inputs.append(series[first : first + width])\n"
        f"    targets.append(series[first + width {target}])"
    )


SKIP = ["train", "poems", "stepper", "forecast", "forecast-picture"]
ATTEMPTS = {
    "gru-step": [
        (CANDIDATE + "return (n + z * (h - n)).asnumpy()", "right", ""),
        (CANDIDATE + "return z * n + (1 - z) * h", "wrong", "other way round"),
        (GATES + "return z * h + (1 - z) * ops.tanh(x_n + r * h)", "wrong", "not `h` itself"),
        (CANDIDATE + "return n", "wrong", "That is the candidate"),
        (GATES + "return z * h + (1 - z) * ops.tanh(x_n + h_n)", "wrong", "not used"),
        (GATES + "return z * h + (1 - z) * ops.tanh(r * (x_n + h_n))", "wrong", "only on the old"),
    ],
    "last-states": [
        ("return ops.stack([row[n - 1] for row, n in zip(outputs, lengths)])", "right", ""),
        ("return outputs.asnumpy()[range(len(lengths)), lengths.asnumpy() - 1]", "right", ""),
        ("return outputs[:, -1]", "wrong", "after all the padding"),
        ("return outputs[ops.arange(len(lengths)), lengths]", "wrong", "one step late"),
        ("return outputs[:, lengths - 1]", "wrong", "every length"),
    ],
    "forecast-examples": [
        (
            "targets = series[width + ahead - 1 :]\n"
            "inputs = [series[n:][:width] for n in range(len(targets))]",
            "right",
            "",
        ),
        (cut("", "- 1"), "wrong", "one of the input days"),
        (cut("", ""), "wrong", "always the next day"),
        (cut("", "+ ahead - 1"), "wrong", "falls off the end"),
        (cut("- ahead", "+ ahead"), "wrong", "too late"),
        (cut("- ahead", "+ ahead - 1"), "wrong", "missing"),
    ],
}
