"""Ops that steer a program, and the promise that every op can be replayed by a compiled graph."""

import numpy as np
import pytest

import mslab as ms
from mslab import Tensor, ops
from mslab.nested import tensors_in
from oracle.cases import arrays, maths, numpy_like
from oracle.expressions import lines, parse


@pytest.mark.parametrize("expression", lines(maths.SMOOTH + arrays.SMOOTH + numpy_like.SMOOTH))
def test_a_compiled_op_follows_new_values(expression):
    function, inputs = parse(expression)
    compiled = ms.jit(function)
    compiled(*map(Tensor, inputs))
    others = [
        Tensor(np.flip(array)) if array.dtype.kind != "i" else Tensor(array) for array in inputs
    ]
    pairs = zip(tensors_in(compiled(*others)), tensors_in(function(*others)), strict=True)
    for found, expected in pairs:
        np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), 1e-5, 1e-6, strict=True)


def test_a_compiled_graph_prints_and_draws_anew_at_every_run(capsys):
    @ms.jit
    def noisy(x):
        ops.Print()(x)
        return x + ops.randn(1)

    assert len({noisy(Tensor(1.0)).item() for _ in range(3)}) == 3
    assert capsys.readouterr().out == "Tensor(shape=[], dtype=Float32, value= 1)\n" * 3


def test_hyper_map_in_reverse_keeps_the_order_of_its_results():
    visited = []
    result = ops.HyperMap(reverse=True)(lambda n: visited.append(n) or -n, (1, (2, 3)))
    assert (result, visited) == ((-1, (-2, -3)), [3, 2, 1])


def test_hyper_map_refuses_sequences_of_different_lengths():
    with pytest.raises(ValueError, match=r"\[2, 1\]"):
        ops.HyperMap()(ops.add, (1, 2), (1,))


def test_a_multitype_function_names_the_types_it_knows():
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Number")(abs)
    scale.register("Tensor")(ops.abs)
    with pytest.raises(ValueError, match=r"no body for \['str'\].*Number"):
        scale("a")
    with pytest.raises(RuntimeError, match="'Tensr' is not a type name"):
        scale.register("Tensr")


def test_ordering_ops_leave_the_written_order_alone():
    p = ms.Parameter(Tensor(1.0), "p")
    first, second = ops.AssignAdd()(p, 2), ops.AssignSub()(p, Tensor(0.5))
    ops.ControlDepend()(first, second)
    assert ops.depend(p, second).item() == 2.5
