"""An op says all about itself, and every tool believes it."""

import ast
import json
import math
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import mslab as ms
from mslab import Tensor, debug, nn, ops
from mslab.dispatch import Op

OURS = [
    each
    for name, module in list(sys.modules.items())
    if name.startswith("mslab.ops")
    for each in vars(module).values()
    if isinstance(each, Op)
]
SETTINGS = {"alpha": 0.2, "low": -0.5, "high": 0.7, "lambd": 0.4, "thr": 0.1, "value": 3.0}
MATHS = vars(math) | {"sigmoid": lambda x: 1 / (1 + math.exp(-x)), "__builtins__": __builtins__}

cube = Op(
    "Cube",
    lambda x: x**3,
    lambda g, out, x: 3 * g * x * x,
    kind="activation",
    formula="x ** 3",
    decompose=lambda x: x * x * x,
)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(2, 2, "ones", has_bias=False)

    def construct(self, x):
        return cube(self.dense(x))


X = Tensor([[0.5, 1.5]])


def test_graph_mode_knows_a_new_op():
    gradient = ms.jit(ms.grad(Net()))
    assert [gradient(X).tolist() for _ in range(2)] == [[[24, 24]]] * 2
    assert "Cube" in str(ms.graph.stages(gradient)["traced"])


def test_the_stepper_writes_it_out():
    event = debug.record(Net(), X).ops[-1]
    assert str(debug.arithmetic(event, (0, 0))) == "Cube: 2 ^ 3 = 8"


def test_it_is_exported(tmp_path):
    ms.export(Net(), X, file_name=str(tmp_path / "net"), file_format="ONNX")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (output,) = session.run(None, {session.get_inputs()[0].name: X.asnumpy() * 2})
    assert output.tolist() == [[64, 64]]


def test_the_doctor_traces_an_overflow_to_it():
    net = Net()
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 1e-30))
    with debug.Doctor(verbose=False) as doctor:
        for _ in range(3):
            step(ops.full((4, 2), 1e13, dtype=ms.float32))
    assert "Cube" in str(doctor.report)


def test_no_two_ops_share_a_name():
    code = """
import gc, json, mslab.debug, mslab.formats.exporting.tracing
print(json.dumps([x.name for x in gc.get_objects() if type(x) is mslab.dispatch.Op]))
"""
    names = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert len(names) > 200 and sorted(names) == sorted(set(names))


@pytest.mark.parametrize(
    "op",
    dict.fromkeys(op for op in OURS if op.kind in ("elementwise", "activation")),
    ids=lambda op: op.name,
)
def test_an_op_computes_what_its_formula_and_its_parts_do(op):
    formula = ast.parse(op.formula, mode="eval")
    words = {node.id for node in ast.walk(formula) if isinstance(node, ast.Name)}
    settings = {word: SETTINGS[word] for word in words & SETTINGS.keys()}
    rng = np.random.default_rng(0)
    given = {word: rng.uniform(-8, 8, 40) for word in sorted(words & {*"abcx"})}
    if "c" in given:
        given["a"] = given["a"] > 0
    if "a ** b" in op.formula:
        given["a"] = abs(given["a"])
    tensors = [Tensor(each) for each in given.values()]
    code = compile(formula, op.name, "eval")
    rows = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
    result = op(*tensors, **settings).asnumpy()
    expected = [eval(code, MATHS | settings | row) for row in rows]
    np.testing.assert_allclose(result, expected, atol=1e-13)
    if op.decompose:
        np.testing.assert_allclose(op.decompose(*tensors, **settings).asnumpy(), result, atol=1e-9)
