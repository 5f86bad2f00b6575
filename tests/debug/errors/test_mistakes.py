"""Each mistake is traced to its line, alike in both modes, and the fix that is shown works."""

import linecache
import math
import re
from pathlib import Path

import pytest

import english
import mslab as ms
from mslab._base.translation import speaking
from mslab.debug import explain
from mslab.debug.errors import explanation
from mslab.debug.errors.showing import report

PRELUDE = """\
import numpy as np
import mslab as ms
import mslab.dataset as ds
from mslab import Tensor, nn, ops
from mslab.dataset import transforms, vision
ones = lambda *shape: Tensor(np.ones(shape, np.float32))
classes = lambda *shape: Tensor(np.zeros(shape, np.int32))
pictures = lambda *shape: np.random.rand(*shape).astype(np.float32)
photos = lambda count: np.random.randint(0, 256, (count, 6, 6, 3), np.uint8)
def train(net, data, loss=None):
    ms.Model(net, loss or nn.CrossEntropyLoss(), nn.SGD(net.trainable_params())).train(1, data)
"""
_, *CASES = Path(__file__).with_name("mistakes.txt").read_text(encoding="utf-8").split("\n=== ")

# For these there is only advice, and no rewritten line to try.
ADVICE_ONLY = {
    "float64_inside_the_network", "columns_in_the_wrong_order", "transform_that_fails_later",
    "image_shrinks_away", "construct_inside_init", "super_init_too_late", "layer_never_made",
    "no_such_folder", "sizes_from_a_loop", "batched_twice", "numpy_inside_construct",
    "own_weight_of_another_size", "float_for_a_size", "bprop_with_too_few_gradients",
    "layer_with_weights_as_a_function", "gradients_unpacked_flat", "no_such_column",
    "dropout_as_a_function", "other_images_than_before", "longer_sequences_than_before",
    "batch_size_fixed_and_the_layer_wrong_too", "state_made_once", "state_carried_between_batches",
    "state_without_an_axis_for_layers", "one_label_for_all_steps", "everything_frozen",
    "frozen_in_a_helper", "steps_for_a_loss_of_rows", "layer_used_twice",
    "state_or_batch_first", "states_from_a_function", "keys_not_transposed",
}  # fmt: skip


@pytest.fixture(autouse=True)
def _no_finder_may_stumble(monkeypatch):
    monkeypatch.setattr(explanation, "_STUMBLES", ())


def run(path, lines):
    """Run a program, and explain its error."""
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    linecache.clearcache()
    try:
        exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), {"__name__": "__main__"})
    except Exception as error:
        return explain(error)
    return None


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
def test_mistake(case, tmp_path, monkeypatch):
    heading, _, program = case.partition("\n")
    name, *words = heading.split(" | ")
    marked = (PRELUDE + program).splitlines()
    lines = [line.removesuffix("  # !") for line in marked]
    (at_fault,) = [number for number, line in enumerate(marked, 1) if line.endswith("# !")]
    monkeypatch.chdir(tmp_path)
    path = Path("program.py")

    found = run(path, lines)
    text = str(found)
    print(text)
    assert found.cause.line == at_fault
    assert report(found.error) is not None
    assert lines[at_fault - 1].strip() in text
    assert [word for word in words if word not in " ".join(text.split())] == []
    assert sum(math.ceil(len(line) / 100) for line in text.splitlines()) <= 25

    ms.set_context(mode=ms.GRAPH_MODE)
    in_graph_mode = run(path, lines)
    assert str(in_graph_mode) == text
    assert type(in_graph_mode.error) is type(found.error)

    assert (found.mended is None) == (name in ADVICE_ONLY)
    if found.mended:
        lines[at_fault - 1] = found.mended
        assert run(path, lines) is None


@pytest.mark.once
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
def test_in_chinese_all_but_the_code_and_the_exception_is_translated(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with speaking("zh"):
        found = run(Path("program.py"), (PRELUDE + case.partition("\n")[2]).splitlines())
        lines = str(found).splitlines()
    name, own = type(found.error).__name__, str(found.error)
    (first,) = [line for line in lines if re.match(rf"[\w.]*{name}: ", line)]
    assert not re.search("[\u4e00-\u9fff]", first)
    prose = [
        x for x in lines if x != first and x not in own and not re.match(r"    \S|     {4}", x)
    ]
    assert english.left_in("\n".join(prose)) == [], "\n".join(lines)
