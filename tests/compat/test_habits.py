"""Habits of real programs for which MindSpore 2.10 on a CPU cannot be the oracle."""

from types import ModuleType

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, nn, ops
from mslab.compat import tables
from mslab.compat.paths import full_name

X = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


def test_both_keywords_of_an_input_work():
    x = Tensor(X)
    for result in (ops.transpose(x, dims=(1, 0)), ops.transpose(input=x, input_perm=(1, 0))):
        np.testing.assert_array_equal(result.asnumpy(), X.T)


def test_clip_by_norm_takes_each_slices_own_length():
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    assert lengths.min() < 1 < lengths.max()
    clipped = nn.ClipByNorm(1)(Tensor(X), Tensor([1.0]))
    np.testing.assert_allclose(clipped.asnumpy(), X / np.maximum(lengths, 1), rtol=1e-6)


def test_the_padding_row_of_an_embedding_is_read_but_not_trained():
    ids = Tensor([[2, 0, 2]])
    rows, gradient = ms.value_and_grad(lambda table: ops.embedding(ids, table, -3))(Tensor(X))
    np.testing.assert_array_equal(rows.asnumpy(), X[[[2, 0, 2]]])
    assert gradient[:, 0].tolist() == [0, 0, 2]
    with pytest.raises(NotImplementedError, match="max_norm"):
        ops.embedding(ids, Tensor(X), max_norm=1.0)


def test_padding_stays_hidden_beside_a_float_mask():
    x, masks = Tensor(X), {"attn_mask": ops.ones((3, 3))}
    _, weights = nn.MultiheadAttention(4, 2)(x, x, x, Tensor([False, True, False]), **masks)
    assert weights[:, 1].tolist() == [0, 0, 0]


def test_the_factors_of_svd_give_the_matrix_back():
    s, u, v = ops.svd(Tensor(X))
    np.testing.assert_allclose((u * s @ v.T).asnumpy(), X, atol=1e-5)
    with pytest.raises(NotImplementedError, match="svd"):
        ms.grad(lambda x: ops.svd(x)[0])(Tensor(X))


def test_the_old_bilinear_resizing():
    ramp = Tensor([[[[0.0, 2.0]]]])
    assert nn.ResizeBilinear()(ramp, scale_factor=2).tolist() == [[[[0, 1, 2, 2]] * 2]]
    assert ops.ResizeBilinear((1, 3), align_corners=True)(ramp).tolist() == [[[[0, 1, 2]]]]


@pytest.mark.parametrize("path", sorted(set(tables.SHARED.values())))
def test_dir_offers_no_imported_helpers(path):
    module = __import__(full_name(path), fromlist=["_"])
    offered = {name: getattr(module, name) for name in dir(module)}
    homes = {
        name: value.__name__
        if isinstance(value, ModuleType)
        else getattr(value, "__module__", "mslab")
        for name, value in offered.items()
    }
    assert offered
    assert [name for name, home in homes.items() if not home.startswith("mslab")] == []


def test_gumbel_softmax_draws_classes_by_their_probabilities():
    ms.set_seed(0)
    drawn = ops.gumbel_softmax(Tensor([[0.1, 0.9]] * 4000).log(), hard=True).asnumpy()
    assert set(drawn.flat) == {0, 1}
    np.testing.assert_allclose(drawn.mean(0), [0.1, 0.9], atol=0.02)


def test_multilabel_margin_by_its_formula():
    target = [[3, 0, -1, 1], [-1, 2, 2, 2], [1, 2, 0, -1]]
    right = [row[: row.index(-1)] for row in target]
    expected = [
        sum(max(0, 1 - x[j] + x[i]) for j in classes for i in range(4) if i not in classes) / 4
        for x, classes in zip(X, right, strict=True)
    ]
    losses = nn.MultilabelMarginLoss("none")(Tensor(X), Tensor(target, ms.int32))
    np.testing.assert_allclose(losses.asnumpy(), expected, rtol=1e-5)


def test_a_target_that_cannot_be_spelt_costs_nothing_with_zero_infinity():
    loss = nn.CTCLoss(zero_infinity=True)
    value, gradient = ms.value_and_grad(loss)(Tensor(X[:2, None]), Tensor([[1, 1]]), (2,), (2,))
    assert value.item() == 0
    assert not gradient.asnumpy().any()


def test_normalize_pad_adds_a_last_channel():
    padded = ms.dataset.vision.NormalizePad([1], [2])(np.full((1, 2, 1), 5, np.float32))
    assert padded.tolist() == [[[2, 0], [2, 0]]]


@pytest.mark.parametrize("is_single", [True, False])
def test_mix_up_blends_images_and_labels_alike(is_single):
    ms.set_seed(0)
    mix, labels = ms.dataset.vision.MixUp(3, 1.0, is_single), np.eye(3)
    mix(X[::-1].reshape(3, 1, 2, 2), labels[::-1])
    images, shares = mix(X.reshape(3, 1, 2, 2), labels)
    assert 0 < shares[0, 0] < 1
    assert shares[0, 2 if is_single else 1] == 0
    np.testing.assert_allclose(images.reshape(3, 4), shares @ X, atol=1e-6)


@pytest.mark.parametrize(("padding", "size"), [("valid", (2, 2)), ("same", (3, 6))])
def test_unfold_gives_what_a_convolution_would_weigh(padding, size):
    """MindSpore cannot run it on a CPU. Its channels go by row, column and then input channel."""
    random = np.random.default_rng(0)
    x, weight = (ms.Tensor(random.random(s), ms.float32) for s in [(2, 3, 5, 6), (1, 3, 2, 3)])
    patches = ms.nn.Unfold([1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], padding)(x)
    assert patches.shape == (2, 18, *size)
    weighed = (patches * weight.permute(0, 2, 3, 1).reshape(18, 1, 1)).sum(1, keepdims=True)
    expected = ms.ops.conv2d(x, weight, stride=(2, 1), pad_mode=padding, dilation=(1, 2))
    np.testing.assert_allclose(weighed.asnumpy(), expected.asnumpy(), rtol=1e-5)
    with pytest.raises(ValueError, match=r"ksizes must be \(1, rows, columns, 1\)"):
        ms.nn.Unfold(3, 1, 1)(x)


def test_set_data_on_a_parameters_data_names_the_way_out():
    with pytest.raises(AttributeError, match=r"write weight\.set_data"):
        nn.Dense(1, 1).weight.data.set_data(Tensor([[1.0]]))
