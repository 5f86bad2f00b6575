"""Each pass by itself, and what a learner sees of them."""

import numpy as np
import pytest

import mslab as ms
from mslab import Parameter, Tensor, nn, ops
from mslab.graph import plan
from mslab.graph.capture import capture
from mslab.graph.fusion import fuse
from mslab.graph.layout import choose_layouts
from mslab.graph.passes import fold_constants, remove_dead_code, share_subexpressions
from mslab.graph.plan import Plan
from mslab.graph.reuse import reuse_buffers
from mslab.kernels import machine
from mslab.nested import tensors_in


def after(improve, function, *shapes):
    """The names of the ops that are left, once the graph is shown to compute the same."""
    inputs = tuple(Tensor(np.random.randn(*shape), ms.float32) for shape in shapes)
    expected, traced = capture(function, inputs, {})
    assert traced.obstacle is None
    graph = improve(traced.graph)
    results = Plan(reuse_buffers(choose_layouts(graph))).run([x.asnumpy() for x in inputs])
    for result, tensor in zip(results, tensors_in(expected), strict=True):
        np.testing.assert_allclose(result, tensor.asnumpy(), 1e-5, 1e-5)
    return graph


def names(graph):
    return [node.op.name for node in graph.nodes]


def test_constants_are_folded_but_weights_and_random_numbers_are_not():
    weight = Parameter(Tensor([2.0]))

    def function(x):
        ops.rand(3)
        return x * (ops.ones(3) * 2 + Tensor([1.0])).sqrt() + weight.exp()

    left = names(after(fold_constants, function, (3,)))
    assert left[1:] == ["Mul", "Exp", "Add"]  # after the random op


def test_equal_work_is_shared_but_not_across_a_change_of_state():
    weight = Parameter(Tensor([2.0]))

    def function(x):
        ops.assign(weight, 1)
        first = x * weight + x.exp() + x.exp()
        ops.assign(weight, 5)
        return first + x * weight + x * 1 + x * 2

    left = names(after(share_subexpressions, function, (3,)))
    assert (left.count("Exp"), left.count("Mul")) == (1, 4)


def test_dead_code_goes_but_effects_stay():
    def function(x):
        x.exp().sum()
        ops.print_(x.cos())
        return x.sin()

    assert names(after(remove_dead_code, function, (3,))) == ["Cos", "Print", "Sin"]


def test_fusion_joins_products_with_bias_and_relu_and_pools_before_the_relu():
    net = nn.SequentialCell(
        nn.Conv2d(1, 2, 3, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2),
        nn.Flatten(), nn.Dense(8, 3), nn.ReLU(),
    )  # fmt: skip
    left = names(after(fuse, ms.value_and_grad(net, 0, net.trainable_params()), (8, 1, 4, 4)))
    assert {"Conv2D+BiasAdd", "ReLU+MaxPool", "MatMul+BiasAdd+ReLU"} <= set(left)
    assert not {"ReLU", "BiasAdd"} & set(left)
    assert left[left.index("MaxPoolGrad") - 1] == "ReluGrad"


@pytest.mark.parametrize("learnt_input", [False, True])
def test_a_gradient_joins_adam_unless_an_earlier_update_would_change_it(learnt_input):
    def trained(wrap):
        ms.set_seed(1)
        dense, table = nn.Dense(70, 9), Parameter(ops.randn(8 * 70), name="table")
        weights = [table] * learnt_input + dense.trainable_params()
        adam = nn.Adam(weights, 0.5, eps=1.0)

        def loss(x):
            return dense(table.reshape(8, 70) if learnt_input else x).square().sum()

        step = wrap(lambda x: adam(ms.grad(loss, None, weights)(x)))
        for _ in range(3):
            step(ops.randn(8, 70))
        return step, dense.weight.asnumpy()

    (step, fused), (_, plain) = trained(ms.jit), trained(lambda function: function)
    np.testing.assert_allclose(fused, plain, 1e-4, 1e-5)
    assert ("MatMul+Adam" in names(ms.graph.stages(step)["fusion"])) != learnt_input


def test_fusion_keeps_a_value_that_is_needed_elsewhere():
    dense, pool = nn.Dense(3, 3), nn.MaxPool2d(2, 2)

    def function(x, image):
        hidden, active = dense(x), ops.relu(image)
        return ops.relu(hidden), hidden, pool(active), active

    assert names(after(fuse, function, (8, 3), (2, 1, 4, 4))) == [
        "MatMul+BiasAdd",
        "ReLU",
        "MaxPool",
        "ReLU",
    ]


def test_layout_rearranges_a_batch_once_and_flattening_is_free():
    net = nn.SequentialCell(nn.Conv2d(2, 2, 3), nn.MaxPool2d(2, 2), nn.Flatten(), nn.Dense(8, 3))
    graph = after(choose_layouts, net, (8, 2, 4, 4))
    kernels = [job.kernel for jobs in graph.jobs.values() for job in jobs]
    assert kernels == (
        ["copy", "multiply", "pool", "multiply", "bias_add"] if machine.NATIVE else []
    )


def test_a_long_chain_needs_two_buffers():
    net = nn.SequentialCell([nn.Tanh() for _ in range(10)])
    graph = after(lambda graph: reuse_buffers(choose_layouts(graph)), net, (100,))
    assert len(graph.buffers) == 11 and len(set(graph.buffers.values())) == 2


def test_each_stage_prints_with_source_lines_backwards_too():
    def function(x):
        y = x.sin()
        return y * 3

    gradient = ms.jit(ms.grad(function))
    gradient(Tensor([1.0]))
    stages = ms.graph.stages(gradient)
    assert list(stages) == [
        "traced", "constant folding", "common subexpressions", "dead code", "fusion", "layout",
        "buffer reuse",
    ]  # fmt: skip
    assert "Sin(" in str(stages["traced"]) and "Sin(" not in str(stages["dead code"])
    cosine = next(line for line in str(stages["buffer reuse"]).splitlines() if "Cos(" in line)
    assert cosine.endswith(f"test_passes.py:{function.__code__.co_firstlineno + 1}  y = x.sin()")


def test_save_graphs_writes_a_file_for_each_stage(tmp_path):
    ms.set_context(mode=ms.GRAPH_MODE, save_graphs=True, save_graphs_path=str(tmp_path / "图 s"))
    nn.Dense(2, 2)(ops.ones((4, 2)))
    files = sorted((tmp_path / "图 s").iterdir())
    assert len(files) == 7 and files[4].name.endswith("Dense_4_fusion.ir")
    assert "MatMul+BiasAdd" in files[4].read_text(encoding="utf-8")


def test_asking_for_a_graph_that_does_not_exist_says_why():
    branching = ms.jit(lambda x: x if x else -x)
    with pytest.raises(ValueError, match="no graph yet"):
        ms.graph.stages(branching)
    branching(Tensor(1))
    with pytest.raises(ValueError, match="reads a tensor's value"):
        ms.graph.stages(branching)


@pytest.mark.parametrize("batch", [1, 3, 8, 300])
@pytest.mark.parametrize("widths", [(40, 1, 2), (33, 64, 3), (8, 37, 4, 70, 5)], ids=str)
def test_fusion_changes_no_bit(widths, batch, monkeypatch):
    """Which ops are fused depends on who else uses their results: a dashboard, say."""

    def train():
        ms.set_seed(1)
        pairs = zip(widths, widths[1:], strict=False)  # noqa: RUF007
        net = nn.SequentialCell([nn.Dense(a, b, activation="relu") for a, b in pairs])
        optimizer = nn.Adam(net.trainable_params(), 0.01, weight_decay=0.1)
        step = ms.jit(nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer))
        for _ in range(3):
            step(ops.randn(batch, widths[0]), ops.randn(batch, widths[-1]))
        state = [each.asnumpy().tobytes() for each in optimizer.get_parameters()]
        return state, str(ms.graph.stages(step)["fusion"])

    fused, listing = train()
    monkeypatch.setitem(plan.PASSES, "fusion", lambda graph: graph)
    apart, plain_listing = train()
    assert fused == apart and "MatMul+Adam" in listing and "+Adam" not in plain_listing
