"""Losses against finite differences and NumPy, and the errors that they give."""

import numpy as np
import pytest

import mslab as ms
from gradients import assert_gradients
from mslab import Tensor, nn, ops

random = np.random.default_rng(0)
X, Y, Z = random.normal(size=(3, 3, 4)).astype(np.float32)
P, Q = random.uniform(0.1, 0.9, (2, 3, 4)).astype(np.float32)
CLASSES = np.array([2, 0, 3], np.int32)
SOFT = Q.astype(np.float64) / Q.astype(np.float64).sum(1, keepdims=True)
WEIGHT = Tensor([0.5, 1.0, 2.0, 3.0])
SIGNS = Tensor(np.sign(Y), ms.float64)

DIFFERENTIABLE = {
    "one-hot": (lambda x: ops.SoftmaxCrossEntropyWithLogits()(x, Tensor(SOFT)), X),
    "class numbers": (ops.cross_entropy, X, CLASSES),
    "options": (lambda x, y: ops.cross_entropy(x, y, WEIGHT, 0, "none", 0.2), X, CLASSES),
    "probabilities": (lambda x, y: ops.cross_entropy(x, y, WEIGHT, label_smoothing=0.1), X, Q),
    "pixels": (ops.cross_entropy, X.reshape(1, 4, 3), CLASSES[None]),
    "nll": (lambda x, y: ops.nll_loss(x, y, WEIGHT, 3, label_smoothing=0.1), X, CLASSES),
    "mse": (ops.mse_loss, X[:, :1], Y[:, 0]),
    "l1": (ops.l1_loss, X, Y),
    "smooth l1": (ops.smooth_l1_loss, X, Y),
    "huber": (lambda x, y: ops.huber_loss(x, y, delta=0.5), X, Y),
    "gaussian": (ops.gaussian_nll_loss, X, Y, P),
    "bce": (ops.binary_cross_entropy, P, Q, Z),
    "bce with logits": (ops.binary_cross_entropy_with_logits, X, Q, Z, P[0]),
    "bce with logits of 0": (ops.SigmoidCrossEntropyWithLogits(), 0 * X, Q),
    "soft margin": (lambda x: ops.soft_margin_loss(x, SIGNS), X),
    "kl": (lambda x: ops.kl_div(x, Tensor(SOFT), "batchmean"), X),
    "hinge": (lambda x: ops.hinge_embedding_loss(x, SIGNS), X),
    "ranking": (lambda x, y: ops.margin_ranking_loss(x, y, SIGNS), X, Z),
    "cosine": (ops.cosine_embedding_loss, X, Z, np.array([1, -1, -1])),
    "multi margin": (lambda x, y: ops.multi_margin_loss(x, y, 2), X, CLASSES),
    "triplet": (nn.TripletMarginLoss(swap=True), X, Y, Z),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_match_finite_differences(name):
    assert_gradients(*DIFFERENTIABLE[name])


@pytest.mark.parametrize("name", ["one-hot", "class numbers", "bce", "bce with logits of 0"])
def test_second_derivatives_match_finite_differences(name):
    assert_gradients(*DIFFERENTIABLE[name], order=2)


def test_losses_that_mindspore_lacks_on_the_cpu_follow_their_formulas():
    signs = np.sign(Y)
    soft = nn.SoftMarginLoss("none")(Tensor(X), Tensor(signs))
    np.testing.assert_allclose(soft.asnumpy(), np.log1p(np.exp(-signs * X)), 1e-5)

    near, far, other = (np.linalg.norm(d, 3, axis=1) for d in (X - Y, X - Z, Y - Z))
    loss = nn.TripletMarginLoss(3, True, reduction="none", margin=0.5)(*map(Tensor, (X, Y, Z)))
    expected = np.maximum(near - np.minimum(far, other) + 0.5, 0)
    np.testing.assert_allclose(loss.asnumpy(), expected, 1e-4)


def test_focal_loss_weighs_each_class_outside_its_power():
    p = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    right = p[range(3), CLASSES]
    loss = nn.FocalLoss(WEIGHT, reduction="none")(Tensor(X), Tensor(CLASSES[:, None]))
    expected = -WEIGHT.asnumpy()[CLASSES] * (1 - right) ** 2 * np.log(right)
    np.testing.assert_allclose(loss.asnumpy(), expected, 1e-5)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_ignored_labels_may_first_appear_in_a_later_batch(mode):
    ms.set_context(mode=mode)
    loss = nn.CrossEntropyLoss()
    for _ in range(3):
        loss(Tensor(X), Tensor(CLASSES))
    padded = loss(Tensor(X), Tensor([2, 0, -100], ms.int32))
    assert float(padded) == pytest.approx(float(loss(Tensor(X[:2]), Tensor(CLASSES[:2]))))


def test_an_ignored_sample_counts_for_nothing_even_if_its_loss_is_infinite():
    logits = Tensor([[-np.inf, 0.0, 0.0]] * 2)
    loss, grad = ms.value_and_grad(nn.CrossEntropyLoss(ignore_index=0))(
        logits, Tensor([0, 1], ms.int32)
    )
    assert float(loss) == pytest.approx(np.log(2))
    assert grad.tolist() == [[0, 0, 0], [0, -0.5, 0.5]]


SPARSE = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
ONE_HOT = np.eye(4, dtype=np.float32)[CLASSES]


@pytest.mark.parametrize(
    ("loss", "logits", "labels", "error", "advice"),
    [
        (SPARSE, X, np.float32(CLASSES), TypeError, r"Float32.*TypeCast\(mindspore.int32\)"),
        (SPARSE, X, np.uint32(CLASSES), TypeError, "UInt32.*TypeCast"),
        (SPARSE, X, ONE_HOT, TypeError, "one-hot.*sparse=False"),
        (SPARSE, X, CLASSES[:, None], ValueError, r"reshape\(\(3,\)\)"),
        (SPARSE, X, CLASSES[:2], ValueError, "number of samples"),
        (SPARSE, X, CLASSES + 1, ValueError, "label is 4.*4 outputs"),
        (SPARSE, CLASSES, X, TypeError, "output comes first"),
        (SPARSE, X[0], CLASSES[0], ValueError, "batch axis"),
        (nn.SoftmaxCrossEntropyWithLogits(), X, CLASSES, TypeError, "sparse=True"),
        (nn.CrossEntropyLoss(), X, np.int64(CLASSES), TypeError, "int32.*Int64"),
        (nn.CrossEntropyLoss(), X, CLASSES + 1, RuntimeError, "label is 4.*4 outputs"),
        (nn.CrossEntropyLoss(), X, CLASSES - 1, RuntimeError, "label is -1.*ignore_index"),
        (nn.CrossEntropyLoss(WEIGHT[:3]), X, CLASSES, ValueError, "each of the 4 classes"),
        (nn.BCELoss(), X, Q, RuntimeError, "Sigmoid"),
        (nn.BCEWithLogitsLoss(), X[:, :1], Q[:, 0], ValueError, r"reshape\(\(3, 1\)\)"),
        (nn.MSELoss(), X, Y[:, :2], ValueError, r"\(3, 4\).*\(3, 2\).*last layer"),
    ],
)
def test_errors_name_the_way_out(loss, logits, labels, error, advice):
    with pytest.raises(error, match=advice):
        loss(Tensor(logits), Tensor(labels))


def test_a_construct_without_return_is_named():
    with pytest.raises(TypeError, match="return"):
        SPARSE(None, Tensor(CLASSES))
