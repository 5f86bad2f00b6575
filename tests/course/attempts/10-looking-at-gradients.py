NORM = "norm = float(np.linalg.norm(np.concatenate([g.asnumpy().ravel() for g in grads])))\n"
CLIP = "self.optimizer(ops.clip_by_global_norm(grads, self.limit))\n"


def patient(activation="nn.ReLU", x="inputs", rate=0.01, init="'he_uniform'"):
    return f"net, x, learning_rate = deep_net({activation}, {init}), {x}, {rate}"


SCALING = """
class Scale(nn.Cell):
    def construct(self, x):
        return x / 255
net = nn.SequentialCell(Scale(), net)"""
SKIP = ["norms", "through-model", "doctor", "clinic", "examination"]
ATTEMPTS = {
    "clip-together": [
        (NORM + "return tuple([g * min(1, limit / norm) for g in grads])", "right", ""),
        (NORM + "return tuple(g * limit / norm for g in grads)", "wrong", "stretched"),
        (NORM + "return [g * min(1, limit / norm) for g in grads]", "wrong", "Return a tuple"),
        ("return grads", "wrong", "Nothing was clipped"),
        (
            NORM + "return tuple(g.asnumpy() * min(1, limit / norm) for g in grads)",
            "wrong",
            "one Tensor",
        ),
        ("return ops.clip_by_global_norm(grads, limit)", "wrong", "MindSpore's own"),
    ],
    "careful-step": [
        (CLIP + "return loss", "right", ""),
        (CLIP + "return ops.minimum(loss, self.limit)", "wrong", "loss is capped"),
        ("self.optimizer(grads)\nreturn loss", "wrong", "unclipped"),
        ("self.optimizer(ops.clip_by_global_norm(grads))\nreturn loss", "wrong", "norm of 1"),
    ],
    "cure": [
        (patient("nn.Tanh", "pixels / 127.5 - 1", 0.005), "right", ""),
        (patient(x="pixels"), "wrong", "not scaled"),
        (patient("nn.Sigmoid"), "wrong", "vanish"),
        (patient(init="Normal(0.5)"), "wrong", "explode"),
        (patient(rate=0.00001), "wrong", "too low"),
        (patient(rate=1.0), "wrong", "too high"),
        (patient(x="Tensor(inputs)", rate="[0.01] * 200"), "right", ""),
        (patient(x="pixels") + SCALING, "right", ""),
        (patient(x="inputs.astype(float)"), "wrong", "cannot be trained"),
    ],
}
