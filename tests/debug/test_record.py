import random
import sys

import numpy as np
import pytest

import mslab as ms
from debug.networks import Cube, Small, Winding, normal
from mslab import Tensor, nn, ops
from mslab.debug import record

LABELS = Tensor([1, 7, 0, 3], ms.int32)


def texts(events):
    return [event.place.text for event in events]


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_values_and_gradients_are_those_of_a_real_step(mode):
    ms.set_context(mode=mode)
    net, loss, x = Small(), nn.CrossEntropyLoss(), normal(4, 1, 8, 8)
    step = ms.value_and_grad(lambda x: loss(net(x), LABELS), 0, net.trainable_params())
    value, (dx, grads) = step(x)
    recording = record(net, x, loss=loss, label=LABELS)
    np.testing.assert_allclose(recording.outputs[0].array, net(x).asnumpy(), atol=1e-6)
    np.testing.assert_allclose(recording.loss.array, value.asnumpy(), atol=1e-6)
    np.testing.assert_allclose(recording.inputs[0].grad.array, dx.asnumpy(), atol=1e-6)
    assert list(recording.gradients) == ["conv.weight", "fc.weight", "fc.bias"]
    for found, real in zip(recording.gradients.values(), grads, strict=True):
        np.testing.assert_allclose(found.array, real.asnumpy(), atol=1e-6)
    assert ("PyNative" in str(recording)) == (mode == ms.GRAPH_MODE)
    assert ms.get_context("mode") == mode


def test_it_prints_as_a_table_of_layers():
    assert str(record(Small(), normal(4, 1, 8, 8))).splitlines() == [
        "Layer   Type       Input         Output        Parameters",
        "---------------------------------------------------------",
        "Small   Small      (4, 1, 8, 8)  (4, 8)",
        "  conv  Conv2d     (4, 1, 8, 8)  (4, 2, 6, 6)          18",
        "  pool  MaxPool2d  (4, 2, 6, 6)  (4, 2, 3, 3)",
        "  fc    Dense      (4, 18)       (4, 8)               152",
        "---------------------------------------------------------",
        "170 parameters, all trainable",
    ]


def test_it_follows_the_branches_and_loops_that_ran():
    call = record(Winding(), normal(2, 3), 2).forward[0]
    assert texts(call.children) == [
        "for turn in range(turns):",
        "if turn == 0:",
        "self.cube(x)",
        "for turn in range(turns):",
        "if turn == 0:",
        "self.halve(x)",
        "ops.gelu(x)",
        "for turn in range(turns):",
        "self.body(x)",
        "self.body(x) + x",
    ]
    halve, gelu, body = call.children[5], call.children[6], call.children[8]
    assert (halve.variables["turn"], texts(halve.children)) == ("1", ["a / 2"])
    assert gelu.inputs == halve.outputs
    assert gelu.outputs == body.inputs == [body.variables["x"]]
    assert texts(body.children) == ["nn.Dense(3, 3)", "nn.Tanh()"]
    assert sys.gettrace() is None


def test_backwards_come_the_same_lines_in_reverse_and_then_the_parameters():
    x = normal(2, 3)
    recording = record(Winding(), x, 1)
    call, *parameters = recording.backward
    assert texts(call.children) == ["self.body(x) + x", "self.body(x)", "self.cube(x)"]
    add, body, cube = call.children
    # x is used twice. Each use gives its own share, and their sum arrives at the cube.
    shares = add.outputs[1].array + body.outputs[0].array
    np.testing.assert_allclose(cube.inputs[0].array, shares, rtol=1e-6)
    assert texts(cube.children) == ["5 * x", "dout * slope"]
    np.testing.assert_allclose(cube.outputs[0].array, shares * 5 * x.asnumpy(), rtol=1e-6)
    assert [(each.name, bool(each.outputs)) for each in parameters] == [
        ("body.0.weight", True),
        ("body.0.bias", True),
        ("unused.weight", False),
        ("unused.bias", False),
    ]


def test_one_tensor_given_twice_has_two_gradients():
    x = Tensor([2.0, 3.0])
    a, b = record(lambda a, b: a * a + b, x, x, sens=Tensor([1.0, 10.0])).inputs
    assert (a.grad.array.tolist(), b.grad.array.tolist()) == ([4, 60], [1, 10])


def test_an_input_given_by_keyword_counts():
    recording = record(lambda x: Winding()(turns=0, x=x), normal(2, 3))
    assert recording.calls[0].inputs == recording.inputs


def test_columns_count_characters():
    recording = record(lambda 图: 图.exp() + 图.abs(), normal(2))
    assert texts(recording.ops) == ["图.exp()", "图.abs()", "图.exp() + 图.abs()"]


class Restless(nn.Cell):
    def __init__(self, fails):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1d(3), nn.Dropout(p=0.5)
        self.noise = ops.StandardNormal(seed=3)
        self.count = ms.Parameter(Tensor(0.0), requires_grad=False)
        self.last, self.calls, self.seen, self.fails = Tensor([0.0]), 0, [], fails

    def construct(self, x):
        x[0] += 1
        self.count += 1
        self.last[0] += 1
        self.calls += 1
        self.seen.append(1)
        x = self.drop(self.norm(x)) + self.noise(x.shape) + ops.rand(x.shape, seed=5)
        if self.fails:
            raise KeyError
        return x + self.last + self.count + self.calls + np.random.rand() + random.random()


@pytest.mark.parametrize("fails", [False, True])
def test_recording_changes_nothing(fails):
    def story(recorded):
        ms.set_seed(2)
        random.seed(2)
        net, x = Restless(fails).set_train(), normal(4, 3)
        if recorded:
            assert isinstance(record(net, x).error, KeyError if fails else type(None))
        net.fails = False
        return [net(x).tolist(), net.seen, [each.tolist() for each in net.get_parameters()]]

    assert story(recorded=True) == story(recorded=False)


def test_a_whole_training_step_is_undone_too():
    net = Small()
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
    before = [each.tolist() for each in step.get_parameters()]
    recording = record(step, normal(4, 1, 8, 8), LABELS)
    assert recording.error is None
    assert "ApplyMomentum" in [op.name for op in recording.ops]
    assert [each.tolist() for each in step.get_parameters()] == before


def test_later_training_does_not_change_the_recording():
    dense = nn.Dense(2, 1, "ones")
    recording = record(dense, normal(1, 2))
    dense.weight.set_data(Tensor([[5.0, 5.0]]))
    assert recording.parameters["weight"].array.tolist() == [[1, 1]]


def test_a_run_that_raises_is_recorded_up_to_the_failure():
    recording = record(Small(features=10), normal(4, 1, 8, 8))
    assert isinstance(recording.error, ValueError)
    assert (recording.failure.path, recording.failure.inputs[0].shape) == ("fc", (4, 18))
    assert [call.failed for call in recording.calls] == [True, False, False, True]
    assert "Stopped in Dense (fc)" in str(recording)
    assert recording.backward == []


@pytest.mark.parametrize(
    ("function", "kind", "text", "shapes"),
    [
        (lambda x: (x + 1) * x.T, "op", "(x + 1) * x.T", [(2, 3), (3, 2)]),
        (lambda x: x.exp() + x.shape[5], "line", "x.shape[5]", []),
    ],
)
def test_the_failing_expression_is_found(function, kind, text, shapes):
    failure = record(function, normal(2, 3)).failure
    assert (failure.kind, failure.place.text) == (kind, text)
    assert [value.shape for value in failure.inputs] == shapes


def test_a_bprop_that_raises_keeps_the_forward_pass():
    class Broken(Cube):
        def bprop(self, x, out, dout):
            return (dout @ x,)

    recording = record(Broken(), normal(2, 3))
    assert recording.outputs[0].shape == (2, 3)
    assert recording.failure.place.text == "dout @ x"
    assert recording.failure in recording.events


def test_an_error_that_construct_catches_is_no_failure():
    def function(x):
        try:
            x = nn.Dense(7, 1)(x)
        except ValueError:
            x = x + 1
        return x.exp()

    recording = record(function, normal(2, 3))
    assert recording.error is None
    assert [op.parent for op in recording.ops[-2:]] == recording.forward * 2


def test_the_first_nan_or_infinity_is_found_in_either_pass():
    x = Tensor([0.0, 4.0])
    assert record(lambda x: x.exp(), x).first_nonfinite is None
    assert record(lambda x: (x - 1).log() * 2, x).first_nonfinite.place.text == "(x - 1).log()"
    found = record(lambda x: (2 * x).sqrt() + 1, x).first_nonfinite
    assert (found.mirrors.name, found.outputs[0].summary.inf) == ("Sqrt", 1)


def test_the_infinities_of_a_mask_are_no_fault_until_they_spread():
    later = Tensor(np.triu(np.ones((3, 3), bool), 1))
    added = Tensor(np.where(later.asnumpy(), -np.inf, 0), ms.float32)

    def first(function):
        found = record(function, normal(3, 3)).first_nonfinite
        return found and found.name

    assert first(lambda x: (x.masked_fill(later, -np.inf) / 2).softmax(-1)) is None
    assert first(lambda x: (x + added).softmax(-1)) is None
    assert first(lambda x: (x + ops.full((3, 3), -np.inf).triu(1)).softmax(-1)) is None
    assert first(lambda x: x.masked_fill(later, np.inf).amin(1)) is None
    assert first(lambda x: nn.MultiheadAttention(3, 1)(x, x, x, attn_mask=later)) is None
    assert first(lambda x: (x + added) * ~later) == "Mul"
    assert first(lambda x: x.masked_fill(later, -np.inf).sum()) == "Select"


def test_past_the_memory_limit_summaries_are_kept():
    net, x = Small(), normal(64, 1, 8, 8)
    whole, cut = record(net, x), record(net, x, memory_limit=20_000)
    assert not whole.notes
    assert "memory limit" in str(cut)
    assert cut.nbytes < whole.nbytes / 2
    full, summarised = (each.calls[1].outputs[0] for each in (whole, cut))
    assert summarised.array is None
    assert summarised.summary[:2] == (full.array.min(), full.array.max())


def test_under_a_debugger_its_trace_stays_and_the_ops_keep_their_lines():
    def debugger(*_):
        return None

    sys.settrace(debugger)
    try:
        recording = record(Winding(), normal(2, 3), 1)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(None)
    assert texts(recording.forward[0].children) == [
        "self.cube(x)",
        "self.body(x)",
        "self.body(x) + x",
    ]


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (Small, {}, r"Make one: Small\(\)"),
        (3, {}, "must be a Cell or a function"),
        (Cube(), {"loss": nn.MSELoss}, r"Make one: MSELoss\(\)"),
        (Cube(), {"label": LABELS}, "needs a loss"),
        (Cube(), {"memory_limit": "1 GB"}, "number of bytes"),
    ],
)
def test_bad_arguments(cell, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        record(cell, normal(2), **options)
