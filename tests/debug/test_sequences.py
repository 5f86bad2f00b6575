"""What a recording says of sequences, against the same worked out with NumPy or cell by cell."""

import numpy as np
import pytest

import mslab as ms
from debug.networks import IDS, WORDS, Small, Writer, normal
from mslab import Tensor, nn, ops
from mslab.debug import Tokens, attention_in, likeliest, record, recurrences_in

FIRST, SECOND = ["小猫", "坐", "在", "垫子", "上"], ["<b>", "␣", "。", "小猫", "坐"]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def labels(tokens, value, *index):
    return tokens.along(value, np.arange(value.size).reshape(value.shape)[index])


def unrolled(x):
    h, states = x[:, 0] * 0, []
    for t in reversed(range(5)):
        states.insert(0, h := (h + x[:, t]).tanh())
    return ops.stack(states, 1)


@pytest.mark.parametrize(
    ("then", "index", "expected"),
    [
        (lambda x: x, np.s_[1, :, 0], SECOND),
        (lambda x: x, np.s_[1, 0, :], None),  # as many features as tokens
        (lambda x: x.transpose(2, 1, 0), np.s_[3, :, 0], FIRST),
        (lambda x: nn.Dense(5, 5)(x.view(-1, 5)), np.s_[:, 1], FIRST + SECOND),
        (lambda x: nn.LayerNorm((5,))(x)[:, 1:].flip((1,)), np.s_[0, :, 0], FIRST[:0:-1]),
        (lambda x: ops.cat([x[:, :1] * 0 + 1, x], 1).sum(2), np.s_[0, 1:], FIRST),
        (lambda x: x.mean(1), np.s_[0, :], None),
        (lambda x: x @ x.swapaxes(1, 2), np.s_[1, 0, :], SECOND),
        (lambda x: x.swapaxes(1, 2) @ x, np.s_[1, 0, :], None),
        (lambda x: nn.GRU(5, 2, 2, True, True, 0.0, True)(x)[0], np.s_[1, :, 3], SECOND),
        (unrolled, np.s_[1, :, 0], SECOND),
    ],
)
def test_tokens_are_followed_through_the_ops(then, index, expected):
    recording = record(lambda ids: then(nn.Embedding(8, 5)(ids)), IDS)
    tokens, output = Tokens(recording, WORDS), recording.outputs[0]
    assert labels(tokens, output, *index) == labels(tokens, output.grad, *index) == expected


def test_time_may_come_first_and_other_integers_are_no_tokens():
    def read(lengths, ids):
        return nn.GRU(4, 2)(nn.Embedding(8, 4)(ids), seq_length=lengths[0])[0]

    recording = record(read, Tensor([[5, 5]]), IDS.T)
    tokens = Tokens(recording, WORDS)
    assert (tokens.samples, labels(tokens, recording.outputs[0], np.s_[:], 1, 0)) == (2, SECOND)


@pytest.mark.parametrize(
    "vocab",
    ["abcdefgh", dict(enumerate("abcdefgh")), {"d": 3}, lambda n: chr(97 + n), (list("abcd"),)],
)
def test_a_vocabulary_may_take_many_forms(vocab):
    assert Tokens(record(nn.Embedding(8, 2), IDS), vocab).name(3) == "d"


def test_a_vocabulary_that_cannot_serve_is_refused():
    with pytest.raises(ValueError, match="no input holds any"):
        Tokens(record(Small(), normal(1, 1, 8, 8)), WORDS)
    with pytest.raises(TypeError, match="but got int"):
        Tokens(record(nn.Embedding(8, 2), IDS), 8)
    with pytest.raises(ValueError, match="a vocab for each input"):
        Tokens(record(nn.Embedding(8, 2), IDS), [1, 2, 3])


LATER = np.triu(np.ones((3, 3), bool), 1)


def with_einsum(q, k):
    scores = ops.einsum("bkd,bqd->bqk", k, q) / 2 + Tensor(LATER * -1e9, ms.float32)
    return ops.einsum("bqk,bkd->bqd", ops.dropout(scores.softmax(-1), 0.5), k)


def with_own_softmax(q, k):
    powers = (ops.bmm(q, k.swapaxes(1, 2)) * 0.5).masked_fill(Tensor(LATER), -np.inf).exp()
    return powers / powers.sum(-1, keepdims=True) @ k


def built_in(q, k):
    layer = nn.MultiheadAttention(4, 1, batch_first=True)
    layer.in_proj_weight.set_data(ops.eye(4).tile((3, 1)))
    return layer(q, k, k, attn_mask=Tensor(LATER))


@pytest.mark.parametrize("attend", [with_einsum, with_own_softmax, built_in])
def test_attention_is_known_by_its_ops(attend):
    q, k = normal(2, 2, 3, 4).asnumpy()
    (found,) = attention_in(record(attend, Tensor(q), Tensor(k)))
    weights = softmax(np.where(LATER, -np.inf, q @ k.swapaxes(1, 2) / 2))
    np.testing.assert_allclose(found.weights.array.reshape(2, 3, 3), weights, atol=1e-6)
    assert (found.hidden == LATER).all()
    working = found.arithmetic((1, 0, 2, 1) if attend is built_in else (1, 2, 1))
    np.testing.assert_allclose(working.factors, [q[1, 2], k[1, 1]], atol=1e-6)
    results = working.lines[0].result, working.lines[-1].result
    assert results == pytest.approx((q[1, 2] @ k[1, 1], weights[1, 2, 1]), abs=1e-6)


def test_other_softmaxes_are_no_attention():
    first, second = nn.Dense(4, 4), nn.Dense(4, 4)
    assert not attention_in(record(lambda x: second(first(x).softmax(-1)), normal(4, 4)))
    assert not attention_in(record(lambda x: (x @ x.T).softmax(-1), normal(4, 4)))


@pytest.mark.parametrize(
    "shaped",
    [lambda x: x, lambda x: x.softmax(1), lambda x: x.swapaxes(1, 2).reshape(-1, 8)],
)
def test_the_likeliest_next_tokens(shaped):
    net = Writer()
    recording = record(lambda ids: shaped(net(ids)), IDS, loss=lambda x, y: x.sum(), label=IDS)
    found, shares = likeliest(Tokens(recording, WORDS), 1), softmax(net(IDS).asnumpy()[1].T)
    assert [each.token for each in found] == SECOND
    assert [each.best[0][0] for each in found] == shares.argmax(1).tolist()
    assert found[2].label == (7, pytest.approx(shares[2, 7], rel=1e-4))


def test_the_gradient_through_time_is_that_of_the_steps_one_by_one():
    layer, cell, x = nn.LSTM(3, 2), nn.LSTMCell(3, 2), normal(6, 2, 3)
    for ours, theirs in zip(cell.get_parameters(), layer.get_parameters(), strict=True):
        ours.set_data(theirs.value())

    def stepwise(nudges):
        h = c = ops.zeros((2, 2))
        for step, nudge in zip(x, nudges, strict=True):
            h, c = cell(step, (h, c))
            h = h + nudge
        return h.sum()

    (found,) = recurrences_in(record(lambda x: layer(x)[0][-1].sum(), x))
    expected = ms.grad(stepwise)(ops.zeros((6, 2, 2))).asnumpy()
    np.testing.assert_allclose(found.gradients["hidden state"], expected, atol=1e-6)
    (loop,) = recurrences_in(record(stepwise, ops.zeros((6, 2, 2))))
    np.testing.assert_allclose(loop.gradients["hidden state"], expected, atol=1e-6)
    i, f, g, _ = found.gates.values()
    c = found.states["cell state"]
    np.testing.assert_allclose(c[1:], f[1:] * c[:-1] + i[1:] * g[1:], atol=1e-6)


def test_a_tied_table_is_kept_once_and_its_gradient_leaves_room_for_the_others():
    embed = nn.Embedding(300, 100)
    recording = record(lambda ids: embed(ids) @ embed.embedding_table.T, IDS, memory_limit=190_000)
    table = embed.embedding_table.asnumpy().copy()
    ops.assign(embed.embedding_table, ops.zeros((300, 100)))  # as training would go on
    (turned,) = (op.outputs[0] for op in recording.ops if op.name == "Transpose")
    np.testing.assert_array_equal(turned.array, table.T)
    assert recording.calls[0].outputs[0].grad.array is not None
    assert recording.nbytes <= 190_000
