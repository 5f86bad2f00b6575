"""What was kept of a parameter stays as it was when the parameter is given other values.

MindSpore 2.10 gives the same for each pair of `KEEP` and `REPLACE`.
"""

import numpy as np
import pytest

import mslab as ms
from mslab import Parameter, Tensor, nn, ops

KEEP = {
    "asnumpy": lambda p: p.asnumpy(),
    "data": lambda p: p.data,
    "slice": lambda p: p[0:1],
    "reshape": lambda p: p.reshape(-1),
    "transpose": lambda p: p.T,
    "stop_gradient": ops.stop_gradient,
}
REPLACE = {
    "set_data": lambda net, new: net.weight.set_data(new),
    "assign_value": lambda net, new: net.weight.assign_value(new),
    "load": lambda net, new: ms.load_param_into_net(net, {"weight": Parameter(new, "weight")}),
    "load_state_dict": lambda net, new: net.load_state_dict({"weight": new}),
    "data": lambda net, new: setattr(net.weight, "data", new),
    "attribute": lambda net, new: setattr(net, "weight", new),
}


@pytest.mark.parametrize("replace", REPLACE)
@pytest.mark.parametrize("keep", KEEP)
def test_what_was_kept_stays_and_what_was_given_is_not_shared(keep, replace):
    net, new = nn.Dense(1, 1, "ones", has_bias=False), ops.zeros((1, 1))
    kept = KEEP[keep](net.weight)
    REPLACE[replace](net, new)
    ops.assign_add(net.weight, 5)
    assert (kept.item(), net.weight.item(), new.item()) == (1, 5, 0)


def test_assign_value_of_a_plain_tensor_leaves_its_views_and_its_whole_alone():
    whole = Tensor([1.0, 2.0])
    part, kept = whole[:1], whole.asnumpy()
    assert part.assign_value(Tensor([7.0])).tolist() == [7]
    assert whole.assign_value(Tensor([3, 4, 5])).dtype == ms.int64 and kept.tolist() == [1, 2]


@pytest.mark.parametrize("wrap", [lambda function: function, ms.jit], ids=["plain", "jit"])
def test_a_gradient_uses_the_values_that_the_forward_pass_saw(wrap):
    weight = Parameter(Tensor([[2.0]]))

    def function(x):
        early = x @ weight.T
        weight.set_data(weight + 1)
        return early + 10 * x * weight

    gradients = wrap(ms.grad(function, 0, weight))
    for value in (2, 3, 4):
        by_input, by_weight = gradients(Tensor([[5.0]]))
        assert (by_input.item(), by_weight.item()) == (value + 10 * (value + 1), 55)


def test_a_pull_back_outlives_set_data():
    weight = Parameter(Tensor(2.0))
    _, pull_back = ms.vjp(lambda x: x * weight * weight, Tensor(3.0), weights=weight)
    weight.set_data(100.0)
    np.testing.assert_array_equal(pull_back(Tensor(1.0)), [[4], [12]])


def test_a_method_that_works_in_place_does_not_cut_floats_down_to_ints():
    counts = Tensor([1, 2, 3])
    with pytest.raises(TypeError, match=r"Write x = x.div\("):
        counts.div_(2)
    assert counts.mul_(2).tolist() == [2, 4, 6]
