"""A subclass may use any private name that MindSpore's class leaves free."""

import dis
import inspect
from itertools import pairwise

import pytest

import mslab as ms
from mslab import Tensor, nn, ops

# The private names of mslab's classes that the same classes have in MindSpore 2.10.
TAKEN = """
    _abc_impl _auto_prefix _cells _params _parameters _grad_sparse_indices_deduplicate
    _is_dynamic_lr_or_weight_decay _set_base_target _param _loss_fn _network _backbone
    _drop_overflow_update _loss_scale _initialize _kwargs _convert_data _indexes _config _directory
    _prefix _per_print_times _amp_level _backbone_is_train _boost_level _build_eval_network
    _build_train_network _eval_indexes _eval_network _keep_bn_fp32 _loss_scale_manager
    _loss_scale_manager_set _metric_fns _optimizer _parallel_mode _train _train_network
"""
BASES = nn.Cell, ms.Callback, ms.Model, nn.Metric, ms.initializer.Initializer
CLASSES = {
    name: kind
    for module in (nn, ms.train, ms.amp, ms.initializer)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, (*BASES, ms.amp.LossScaleManager))
} | {"Primitive": ops.Primitive}


def members(kind):
    """What a class defines, and what its methods assign to."""
    methods = [each for each in vars(kind).values() if inspect.isfunction(each)]
    steps = [step for method in methods for step in dis.get_instructions(method)]
    stores = [now for then, now in pairwise(steps) if "self" in str(then.argval)]
    return {*vars(kind), *(step.argval for step in stores if step.opname == "STORE_ATTR")}


def test_our_own_private_names_are_mangled_or_begin_with_mslab():
    ours = {
        base for kind in CLASSES.values() for base in kind.__mro__ if "mslab" in base.__module__
    }
    clashing = [
        f"{kind.__name__}.{name}"
        for kind in ours
        for name in members(kind).difference(TAKEN.split())
        if name.startswith("_") and "__" not in name and not name.startswith("_mslab_")
    ]
    assert len(ours) > 150 and sorted(clashing) == []


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_a_network_and_an_optimizer_may_use_the_obvious_names(mode):
    class Net(nn.Dense):
        def __init__(self):
            super().__init__(1, 1, "ones", has_bias=False)
            self._hooks, self._compiled, self._called, self._buffers = [len], "yes", 0, 3

        def _forward(self, x):
            return super().construct(x) + 1

        _cast = None

        def construct(self, x):
            return self._forward(x) * 10

    class Plain(nn.Momentum):
        _prepare = _state = _checked = None

    ms.set_context(mode=mode)
    net = Net()
    optimizer = Plain(net.trainable_params(), 0.01, 0.0)
    optimizer.step, optimizer._observers = nn.ReLU(), [print]
    step = nn.TrainOneStepCell(net, optimizer)
    assert [step(Tensor([[1.0]])).item() for _ in range(3)] == pytest.approx([20, 19, 18])
    assert list(net.state_dict()) == ["weight"] and isinstance(optimizer.step, nn.ReLU)
