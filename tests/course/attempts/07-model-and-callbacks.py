def decay(hook, last):
    return (
        f"def {hook}(self, run_context):\n"
        "    rate = run_context.original_args().optimizer.learning_rate\n"
        f"    {last}"
    )


LOSS = "run_context.original_args().net_outputs"
KEEP = f"self.losses.append(float({LOSS}))"
ASSIGN = "ops.assign(rate, rate * self.factor)"
SKIP = ["by-hand", "monitors", "steer", "fit", "compare", "exam"]
QUICKER = {
    "train(3, training_set": "train(1, training_set",
    "train(2, train_data": "train(1, train_data",
}
LATER = "run_context.original_args().cur_epoch_num > 1"
ATTEMPTS = {
    "stop-below": [
        (
            f"if self.limit <= {LOSS}.asnumpy():\n    return\nrun_context.request_stop()",
            "right",
            "",
        ),
        (f"if float({LOSS}) < self.limit:\n    return True", "wrong", "never stopped"),
        (f"if float({LOSS}) > self.limit:\n    run_context.request_stop()", "wrong", "very first"),
        (f"if float({LOSS}) < self.limit:\n    run_context.request_stop", "wrong", "its brackets"),
    ],
    "epoch-means": [
        (
            (
                f"self.losses += [{LOSS}]",
                "n = run_context.original_args().batch_num\n"
                "self.means += [sum(self.losses[-n:]) / n]",
            ),
            "right",
            "",
        ),
        ((KEEP, "self.means.append(np.mean(self.losses))"), "wrong", "earlier epochs"),
        ((KEEP, "self.means.append(self.losses[-1])"), "wrong", "last batch"),
        ((KEEP, "self.means = np.mean(self.losses)"), "wrong", "stay a list"),
        ((KEEP, "self.means.append(self.losses)\nself.losses = []"), "wrong", "too many numbers"),
    ],
    "mend-decay": [
        (decay("epoch_end", "rate.set_data(rate * self.factor)"), "right", ""),
        (decay("on_epoch_end", ASSIGN), "wrong", "not that of a hook"),
        (decay("on_train_epoch_end", "rate = rate * self.factor"), "wrong", "never reaches"),
        (decay("on_train_step_end", ASSIGN), "wrong", "after every step"),
        (decay("on_train_epoch_begin", f"if {LATER}:\n        {ASSIGN}"), "right", ""),
        (
            decay("on_epoch_end", f"{ASSIGN}\ndef on_train_begin(self, _): pass"),
            "wrong",
            "not that of a hook",
        ),
        (decay("on_train_epoch_begin", ASSIGN), "wrong", "before the first epoch"),
    ],
}
