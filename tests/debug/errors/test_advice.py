"""A refusal advises what fits the value that came, and plain Python's errors are left alone."""

import pickle
import re

import numpy as np
import pytest

import mslab as ms
import mslab.dataset as ds
from mslab import nn, ops
from mslab._base import facts
from mslab._base.source import Line
from mslab.debug.errors import explain, failure
from mslab.debug.errors.showing import report


class Rows:
    def __getitem__(self, index):
        return index

    def __len__(self):
        return 3


def make_data():
    pass


def train(net, data):
    ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, data)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda net: ops.ones((2, 3)).size(1), "x.shape[1]"),
        (lambda net: ops.ones((2, 3)).size(dim=0), "x.shape[0]"),
        (lambda net: net(nn.Flatten()), "Call it"),
        (lambda net: ms.value_and_grad(net, net.trainable_params()), "Parameters come third"),
        (lambda net: ms.save_checkpoint("net.ckpt", net), "save_checkpoint(net, path)"),
        (lambda net: ms.load_checkpoint(net, "net.ckpt"), "load_checkpoint(path, net)"),
        (lambda net: ds.vision.Normalize(0.5, 0.5), "(0.5,)"),
        (lambda net: ds.GeneratorDataset(Rows, ["x"]), "Rows(...)"),
        (lambda net: train(net, make_data), "make_data(...)"),
        (lambda net: train(net, make_data()), "end with a return"),
    ],
)
def test_the_advice_fits(mistake, advice):
    with pytest.raises(TypeError, match=re.escape(advice)):
        mistake(nn.Dense(2, 1))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda pair, table: pair(),
        lambda pair, table: pair.sum(),
        lambda pair, table: table["b"],
        lambda pair, table: Rows.__len__(),
        lambda pair, table: list(make_data),
    ],
)
def test_the_same_slips_without_mslab_look_as_always(mistake):
    with pytest.raises((TypeError, AttributeError, KeyError)) as caught:
        mistake((1,), {"a": 1})
    assert report(caught.value) is None


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: (ops.ones(3) * 2).relu(),
        lambda: ms.Parameter(ops.ones(3)).shap,
        lambda: ds.NumpySlicesDataset([1, 2]).bach(2),
    ],
)
def test_what_is_no_cell_gets_no_advice_for_cells(mistake):
    with pytest.raises(AttributeError) as caught:
        mistake()
    text = report(caught.value)
    assert "Did you mean" in text
    assert "__init__" not in text


def as_double(x):
    return nn.Dense(3, 2)(x.astype(ms.float64))


def handed_an_array():
    values = np.ones(3)
    return ops.relu(values)


def with_own_weight():
    weight = ms.Parameter(ops.ones((4, 5)))
    return ops.ones((2, 3)) @ weight


def with_no_rows():
    rows = 0
    return nn.Dense(3, rows)


def with_a_failing_stage():
    data = ds.NumpySlicesDataset([1, 2]).map(ds.vision.HWC2CHW())
    return list(data)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: ms.grad(as_double)(ops.ones((2, 3))), "x.astype(ms.float64)"),
        (handed_an_array, "values"),
        (with_own_weight, "ms.Parameter(ops.ones((4, 5)))"),
        (with_no_rows, "0"),
        (with_a_failing_stage, "data = ds.NumpySlicesDataset([1, 2]).map(ds.vision.HWC2CHW())"),
    ],
)
def test_the_cause_is_found_whatever_the_error_says(mistake, cause, monkeypatch):
    monkeypatch.setattr(failure, "_summary", type)  # a replay would raise it in the old words
    with pytest.raises(Exception) as caught:
        mistake()
    caught.value.args = ("出错了。",)
    place = explain(caught.value).cause
    assert (place.text[place.start : place.end] or place.text.strip()) == cause


@pytest.mark.parametrize(
    ("fact", "advice"),
    [
        ("There is no file 'a. B' in nn.Dense (0.5, ...).", " x.shape[1] gives it. Try that."),
        ("形状不对。", "请改一改。"),
        ("Nothing is advised", ""),
    ],
)
def test_a_message_parts_after_its_first_sentence_in_any_script(fact, advice):
    assert failure.fact_and_advice(fact + advice) == (fact, advice.strip())


def test_facts_survive_the_way_from_another_process():
    error = facts.wrong_type("No.", ms.float64, type("Local", (), {}))
    facts.StageNote.add(error, Line("train.py", 3), "Here.")
    copy = pickle.loads(pickle.dumps(error))
    assert facts.refuses(copy, ms.float64) and not facts.refuses(copy, ms.float32)
    assert facts.StageNote.of(copy).line == Line("train.py", 3)


def test_an_optimizer_is_not_taken_for_a_layer_that_got_tensors():
    with pytest.raises(TypeError) as caught:
        nn.Adam(nn.Dense(2, 2).trainable_params(), learning_rate="0.1")
    assert "makes a layer" not in report(caught.value)


def explained(mistake):
    with pytest.raises((TypeError, ValueError)) as caught:
        mistake(ops.ones((7, 1)), ops.ones((2, 3, 4)))
    return explain(caught.value)


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda column, x: ops.sum(x, axis=1), "is called dim."),
        (lambda column, x: ops.sum(x, 1, keep_dims=True), "is called keepdim."),
        (lambda column, x: ops.mean(x, dim=1), "is called axis."),
        (lambda column, x: ops.mean(x, 1, keepdim=True), "is called keep_dims."),
        (lambda column, x: nn.Dense(2, 3, has_bais=False), "Did you mean has_bias?"),
        (lambda column, x: ops.sum(x, 1, axis=2), "Use one of the arguments"),
        (lambda column, x: nn.Dense(2, 3, scale=2), "Use one of the arguments"),
    ],
)
def test_an_unknown_keyword_keeps_its_value(mistake, fix):
    assert fix in explained(mistake).fix


@pytest.mark.parametrize(
    ("mistake", "mended"),
    [
        (lambda column, x: column.reshape(3), "column.reshape(-1)"),
        (lambda column, x: ops.reshape(x, (5,)), "ops.reshape(x, (-1,))"),
        (lambda column, x: column.reshape(3, 1), "column.reshape(-1, 1)"),
        (lambda column, x: x.reshape(-1, 5), "x.reshape(-1, 3 * 4)"),
    ],
)
def test_a_mended_reshape_has_as_many_axes_as_were_asked_for(mistake, mended):
    assert explained(mistake).mended.strip().startswith(f"(lambda column, x: {mended},")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda column, x: column.reshape(-1, 2),
        lambda column, x: x.reshape(5, 5),
        lambda column, x: x.reshape(5, 5, 5),
    ],
)
def test_a_reshape_gets_no_advice_without_a_sign_of_what_was_meant(mistake):
    assert explained(mistake).fix == ""
