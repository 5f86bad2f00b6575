"""Inputs at the edge, such as a batch with nothing to learn from, must not spoil the weights."""

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops

pytestmark = pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])

PADDING = [[True, True, True], [False, False, True]]


@pytest.mark.parametrize(
    "make_loss",
    [
        lambda: nn.CrossEntropyLoss(ignore_index=0),
        lambda: nn.CrossEntropyLoss(ignore_index=0, label_smoothing=0.1),
        lambda: nn.CrossEntropyLoss(Tensor([0.0, 1, 1])),
        lambda: nn.CrossEntropyLoss(Tensor([0.0, 1, 1]), label_smoothing=0.1),
        lambda: nn.NLLLoss(ignore_index=0),
        lambda: nn.NLLLoss(Tensor([0.0, 1, 1])),
    ],
)
def test_training_goes_on_after_a_batch_in_which_no_sample_counts(make_loss, mode):
    ms.set_context(mode=mode)
    net, x = nn.Dense(2, 3), ops.randn(4, 2)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, make_loss()), nn.SGD(net.trainable_params()))
    for label in (1, 1, 0, 1, 0, 1):
        before = net.weight.tolist()
        loss = step(x, Tensor([label] * 4, ms.int32))
        assert bool(loss.isnan()) == (net.weight.tolist() == before) == (label == 0)
        assert net.weight.isfinite().all()


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16])
@pytest.mark.parametrize("hidden", [True, -np.inf])
def test_a_query_that_may_see_no_key_attends_to_nothing(hidden, dtype, mode):
    ms.set_context(mode=mode)
    attention = nn.MultiheadAttention(4, 2, batch_first=True, dtype=dtype)
    x, mask = ops.randn(2, 3, 4).astype(dtype), Tensor(np.where(PADDING, hidden, False))
    output, weights = attention(x, x, x, mask)
    assert not weights[0].asnumpy().any()
    assert output[0].tolist() == [attention.out_proj.bias.tolist()] * 3
    alone = attention(x[1:], x[1:], x[1:], mask[1:])[0]
    np.testing.assert_allclose(output[1:].asnumpy(), alone.asnumpy(), atol=1e-3)


def test_a_sample_of_padding_changes_no_gradient_of_a_transformer(mode):
    ms.set_context(mode=mode)
    net = nn.Transformer(4, 2, 1, 1, 8, 0.0, batch_first=True)
    x, mask, target = ops.randn(2, 3, 4), Tensor(PADDING), ops.randn(3, 4)

    def loss_of_last(x, mask):
        return (net(x, x, None, None, None, mask, mask, mask)[-1] * target).sum()

    gradients = ms.grad(loss_of_last, None, net.trainable_params())
    for both, alone in zip(gradients(x, mask), gradients(x[1:], mask[1:]), strict=True):
        np.testing.assert_allclose(both.asnumpy(), alone.asnumpy(), atol=1e-4, equal_nan=False)


@pytest.mark.parametrize(
    "loss",
    [
        lambda x: nn.CosineEmbeddingLoss()(x, ops.ones((2, 2)), Tensor([1, -1])),
        lambda x: nn.FocalLoss(gamma=0.5)(x + Tensor([100.0, 0]), Tensor([[0], [0]])),
        lambda x: nn.TripletMarginLoss(eps=0.0)(x, x * 2, x + 0.1),
        lambda x: nn.BCELoss()(x.half(), ops.zeros((2, 2), ms.float16)),
        lambda x: nn.Norm(1)(x),
    ],
)
def test_no_length_or_no_doubt_gives_finite_gradients(loss, mode):
    ms.set_context(mode=mode)
    value, slope = ms.value_and_grad(loss)(ops.zeros((2, 2)))
    assert value.isfinite().all() and slope.isfinite().all()


def test_a_gradient_to_start_from_is_never_broadcast(mode):
    ms.set_context(mode=mode)
    x = ops.ones((2, 3))
    backward = ops.GradOperation(sens_param=True)(ops.square)
    assert backward(x, x * 2).tolist() == [[4] * 3] * 2
    with pytest.raises(ValueError, match=r"sens has shape \(1, 3\), but the output has \(2, 3\)"):
        backward(x, x[:1])
    with pytest.raises(ValueError, match=r"needs the shapes \[\(2, 3\)\], not \[\(3,\)\]"):
        ms.jvp(ops.square, x, x[0])


def test_a_float16_cell_trains_its_own_float32_weights(mode):
    class Scale(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight, self.norm = ms.Parameter(ops.ones((2, 2))), nn.BatchNorm1d(2)

        def construct(self, x):
            return self.norm(x) @ self.weight

    ms.set_context(mode=mode)
    net, x = Scale().to_float(ms.float16).set_train(), Tensor([[1000.0, 0], [-1000, 0]])
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD([net.weight], 0.5))
    losses = [step(x, ops.zeros((2, 2))).item() for _ in range(3)]
    assert losses == pytest.approx([1, 0.25, 0.0625], 1e-2)
    assert (net(x).dtype, net.weight.dtype) == (ms.float16, ms.float32)
    assert net.norm.moving_variance.isfinite().all()
