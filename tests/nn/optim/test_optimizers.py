"""What the recorded cases cannot show: where MindSpore's CPU build fails, and our own promises."""

import copy

import numpy as np
import pytest

import mslab as ms
from mslab import Parameter, Tensor, nn, ops
from mslab.listeners import Listener, listening
from mslab.nn.optim import adaptive, basic

G = np.array([1.0, -9.0], np.float32)
OPTIMIZERS = {
    name: getattr(nn, name)
    for name in dir(nn)
    if getattr(getattr(nn, name), "__module__", None) in (adaptive.__name__, basic.__name__)
    if name not in ("Momentum", "Lamb")
} | {"Momentum": lambda p: nn.Momentum(p, 0.1, 0.9), "Lamb": lambda p: nn.Lamb(p, 0.1)}


def weight(name="w", values=(1.0, 1.0)):
    return Parameter(Tensor(values), name)


def after(optimizer, *gradients):
    for g in gradients:
        optimizer(tuple(Tensor(g) for _ in optimizer.parameters))
    return optimizer.parameters[0].asnumpy().copy()


class Ops(Listener):
    def __init__(self):
        self.names = []

    def after(self, step):
        self.names.append(step.op.name)


def test_nesterov_momentum_is_sgd_with_nesterov():
    ours = after(nn.Momentum([weight()], 0.1, 0.9, use_nesterov=True), G, -2 * G, G)
    np.testing.assert_allclose(
        ours, after(nn.SGD([weight()], 0.1, 0.9, nesterov=True), G, -2 * G, G)
    )


def test_momentum_primitive_honours_its_settings():
    rule = ops.ApplyMomentum(use_nesterov=True, gradient_scale=2.0)
    moved = rule(weight(), weight("v", (0.0, 0.0)), 0.1, Tensor(G), momentum=0.5)
    np.testing.assert_allclose(moved.asnumpy(), 1 - 0.1 * 3 * G, 1e-6)


def test_adagrad_can_keep_its_accumulator():
    np.testing.assert_allclose(after(nn.Adagrad([weight()], 4.0, 1.0, False), G, G), 1 - G)


def test_ftrl_shrinks_weights_of_either_sign_towards_zero():
    plain = after(nn.FTRL([weight()], 1.0, 1.0), G)
    shrunk = after(nn.FTRL([weight()], 1.0, 1.0, l1=0.5), G)
    np.testing.assert_allclose(shrunk, plain - np.sign(plain) * 0.5 / np.sqrt(1 + G**2), 1e-5)
    assert after(nn.FTRL([weight()], 1.0, 1.0, l1=1.0), G)[0] == 0


def test_lamb_follows_its_formula():
    w, m, v = np.array([3.0, 4.0]), 0, 0
    gradients = [G, G[::-1].copy(), -G]
    for t, g in enumerate(gradients, 1):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        ratio = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-6) + 0.2 * w
        w = w - 0.1 * np.linalg.norm(w) * ratio / np.linalg.norm(ratio)
    optimizer = nn.Lamb([weight(values=(3.0, 4.0))], 0.1, weight_decay=0.2)
    np.testing.assert_allclose(after(optimizer, *gradients), w, 1e-5)
    assert after(nn.Lamb([weight(values=(0.0, 0.0))], 0.1), G) == pytest.approx([-0.1, 0.1], 1e-4)


def test_gradient_centralization_takes_away_each_rows_mean():
    group = {"params": [weight(values=np.zeros((2, 2), np.float32))], "grad_centralization": True}
    assert after(nn.SGD([group], 1.0), [[1.0, 3.0], [0.0, 8.0]]).tolist() == [[1, -1], [4, -4]]


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
@pytest.mark.parametrize(
    "change",
    [
        lambda optimizer: ops.assign(optimizer.learning_rate, Tensor(2.0)),
        lambda optimizer: optimizer.learning_rate.set_data(2.0),
        lambda optimizer: setattr(optimizer, "learning_rate", Tensor(2.0)),
    ],
)
def test_a_changed_rate_counts_from_the_next_step(mode, change):
    ms.set_context(mode=mode)
    optimizer = nn.SGD([weight()], 1.0)
    after(optimizer, G, G, G)
    change(optimizer)
    np.testing.assert_allclose(after(optimizer, G), 1 - 5 * G)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_step_changes_no_attribute_and_both_modes_agree(name):
    eager, compiled = (OPTIMIZERS[name]([weight(), weight("b")]) for _ in range(2))
    attributes = dict(vars(eager))
    expected = after(eager, G, -G, 2 * G, G)
    assert all(value is attributes[key] for key, value in vars(eager).items())
    ms.set_context(mode=ms.GRAPH_MODE)
    np.testing.assert_allclose(after(compiled, G, -G, 2 * G, G), expected, 1e-6)
    assert compiled.global_step.item() == 4
    assert ms.graph.stages(compiled)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_resumes_exactly_from_a_checkpoint_or_a_copy(name, tmp_path):
    first, resumed = (OPTIMIZERS[name]([weight()]) for _ in range(2))
    after(first, G, -2 * G)
    ms.save_checkpoint(first, str(tmp_path / "state.ckpt"))
    ms.load_checkpoint(str(tmp_path / "state.ckpt"), resumed)
    copied = copy.deepcopy(first)
    assert after(first, G).tolist() == after(resumed, G).tolist() == after(copied, G).tolist()


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_scalar_and_empty_parameters_keep_their_dtype(name, dtype):
    values = np.array(1, dtype), np.ones((0, 2), dtype)
    optimizer = OPTIMIZERS[name]([weight(f"w{x.ndim}", x) for x in values])
    optimizer(tuple(map(Tensor, values)))
    scalar = optimizer.parameters[0].asnumpy()
    assert scalar < 1
    assert scalar.dtype == dtype


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda p: nn.Momentum(p, 0.1, 0.9, 0.01), ["CountStep", *["ApplyMomentum"] * 2]),
        (
            lambda p: nn.SGD(p, 0.1, 0.9, weight_decay=0.01),
            ["BeginSGDStep", *["ApplyMomentum"] * 2],
        ),
        (lambda p: nn.Adam(p, weight_decay=0.01), ["AdamRate", "Adam", "Adam"]),
    ],
)
def test_a_common_step_is_one_small_op_and_then_kernels(make, expected):
    optimizer = make([weight(), weight("b")])
    with listening(seen := Ops()):
        optimizer((Tensor(G), Tensor(G)))
    assert seen.names == expected


def test_sgd_marks_its_velocity_as_used_only_with_momentum():
    plain, heavy = (nn.SGD([weight(), weight("none", np.ones(0))], 0.1, m) for m in (0.0, 0.9))
    for optimizer in (plain, heavy):
        optimizer((Tensor(G), Tensor(np.ones(0))))
    assert (plain.stat[0].tolist(), heavy.stat[0].tolist()) == ([1, 1], [0, 0])


@pytest.mark.parametrize(
    ("mistake", "error", "advice"),
    [
        (lambda: nn.SGD([weight()], lr=0.1), TypeError, "Write learning_rate"),
        (lambda: nn.Adam([weight()], betas=(0.9, 0.99)), KeyError, "beta1 and beta2"),
        (lambda: nn.Momentum([weight()], 0.1, 1), TypeError, "Write 1.0"),
        (lambda: nn.SGD([]), ValueError, "CellList"),
        (lambda: nn.SGD(nn.Dense(1, 1)), TypeError, r"trainable_params\(\)"),
        (lambda: nn.SGD([weight()]).step(), AttributeError, r"optimizer\(grads\)"),
        (lambda: nn.SGD([weight()])([Tensor(G)]), RuntimeError, r"tuple\(grads\)"),
        (lambda: nn.SGD([weight()])(Tensor(1.0)), RuntimeError, "value_and_grad"),
        (lambda: nn.SGD([weight()])((Tensor(G),) * 2), RuntimeError, "1 parameters.*2 gradients"),
        (lambda: after(nn.SGD([weight()]), [1.0]), ValueError, r"w has shape \(2,\).*\(1,\)"),
        (lambda: after(nn.SGD([weight()]), np.ones(2)), TypeError, "Float64.*mindspore.float32"),
        (lambda: after(nn.SGD([weight()], [0.1]), G, G), RuntimeError, "per step, not per epoch"),
        (lambda: ops.ApplyAdagrad()(weight(), weight(), Tensor(G), 0.1), ValueError, "lr must be"),
    ],
)
def test_errors_name_the_way_out(mistake, error, advice):
    with pytest.raises(error, match=advice):
        mistake()


def test_a_refused_step_changes_nothing():
    optimizer = nn.Adam([weight(), weight("b")])
    before = [each.tolist() for each in optimizer.get_parameters()]
    with pytest.raises(ValueError, match="b has shape"):
        optimizer((Tensor(G), Tensor([1.0])))
    assert [each.tolist() for each in optimizer.get_parameters()] == before
