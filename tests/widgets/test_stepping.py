"""What the stepper's page is told, without a browser."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mslab as ms
from debug.networks import IDS, WORDS, Cube, Small, Winding, Writer, normal
from mslab import Tensor, nn, ops
from mslab.debug import RecordedTensor, compare, record
from mslab_widgets import step_through
from mslab_widgets.common import view
from mslab_widgets.stepping import show as stepper_view
from mslab_widgets.stepping.pictures import picture
from mslab_widgets.stepping.requests import Stepping
from mslab_widgets.stepping.saved_picture import overview

LABELS = Tensor([1, 7, 0, 3], ms.int32)


def small(**options):
    recording = record(Small(), normal(4, 1, 8, 8), loss=nn.CrossEntropyLoss(), label=LABELS)
    return Stepping(recording, **options)


def cards(reply):
    return [card for column in reply["columns"] for card in column["cards"]]


def numbers(card, buffers, part="values"):
    dtype = {"values": "<f8", "where": "<i4", "lit": "?"}[part]
    return np.frombuffer(buffers[card["picture"][part]], dtype).reshape(card["picture"]["size"])


def walk(stepping, *moves):
    stops, at, titles = stepping.answer({})[0]["outline"]["stops"], 0, []
    for move in moves:
        at = stops[at][move]
        titles.append(stepping.answer({"at": at})[0]["title"])
    return titles


def test_step_passes_over_the_insides_of_built_in_layers_and_into_enters_them():
    assert walk(small(), *["step"] * 6) == ["conv", "ReLU", "pool", "Reshape", "fc", "loss"]
    assert walk(small(), *["step"] * 5, "into", "step", "back", "back")[4:] == [
        *["fc", "MatMul", "BiasAdd", "MatMul", "fc"]
    ]
    assert walk(small(), "step", "step", "back") == ["conv", "ReLU", "conv"]


def test_step_enters_the_learners_cells_and_over_and_out_skip_them():
    stepping = Stepping(record(Winding(), normal(2, 3), 1))
    assert walk(stepping, *["step"] * 4)[2:] == ["cube", "Pow"]
    assert walk(stepping, *["step"] * 3, "over", "step", "step", "out")[4:] == [
        "body",
        "body.0",
        "Add",
    ]


def test_pictures_hold_the_chosen_sample_and_channel():
    stepping = small(classes=list("abcdefgh"))
    reply, buffers = stepping.answer({"at": 1, "sample": 2, "channel": 1})
    assert [card["title"] for card in cards(reply)] == ["Input `x`", "conv.weight", "Output"]
    real = stepping.recording.calls[1].outputs[0].array
    np.testing.assert_array_equal(numbers(cards(reply)[2], buffers), real[2, 1:2])
    reply, buffers = stepping.answer({"at": 0, "sample": 1})
    bars = cards(reply)[1]
    assert (bars["picture"]["labels"], bars["picture"]["right"]) == (list("abcdefgh"), 7)
    np.testing.assert_array_equal(
        numbers(bars, buffers).ravel(), stepping.recording.outputs[0].array[1]
    )


def test_picking_an_output_lights_its_window():
    flat = int(np.ravel_multi_index((3, 1, 2, 4), (4, 2, 6, 6)))
    reply, buffers = small().answer({"at": 1, "pick": [0, flat]})
    assert reply["working"]["element"] == "output[3, 1, 2, 4]"
    where, lit = (numbers(cards(reply)[0], buffers, part) for part in ("where", "lit"))
    np.testing.assert_array_equal(where[lit], np.arange(256).reshape(4, 8, 8)[3, 2:5, 4:7].ravel())


def test_sequences_are_shown_by_token_head_and_step():
    recording = record(Writer(), IDS, loss=nn.CrossEntropyLoss(), label=IDS)
    stepping, first = Stepping(recording, vocab=WORDS), ["小猫", "坐", "在", "垫子", "上"]
    reply, buffers = stepping.answer({"at": 0, "head": 1})
    guesses, attention, recurrence = reply["panels"]
    assert [row["head"] for row in guesses["table"]] == first
    assert attention["cards"][0]["picture"]["rows"] == first
    weights = stepping.attention[0].weights.array
    np.testing.assert_array_equal(numbers(attention["cards"][0], buffers)[0], weights[0, 1])

    cell = int(np.ravel_multi_index((1, 0, 3, 2), weights.shape))
    working = stepping.answer({"at": 0, "sample": 1, "pick": ["attention", cell]})[0]["working"]
    assert [card["title"] for card in working["cards"][:2]] == ["Query 3: 小猫", "Key 2: 。"]
    working = stepping.answer({"at": 0, "pick": recurrence["moves"][1]["pick"]})[0]["working"]
    assert (working["element"], working["lines"][1]["name"]) == ("h[0, 0, 0]", "forget gate")

    at = stepping.stops.numbers[recording.calls[1]]
    reply, _ = stepping.answer({"at": at, "pick": [0, 3 * 8]})
    assert cards(reply)[-1]["picture"]["rows"] == first
    assert "垫子" in reply["working"]["note"]


def looped(ids):
    x, step, h = nn.Embedding(8, 2)(ids), nn.GRUCell(2, 2), ops.zeros((2, 2))
    for t in range(ids.shape[1]):
        h = step(x[:, t], h)
    return h


def test_a_loop_over_a_cell_is_shown_through_time():
    stepping = Stepping(record(looped, IDS), vocab=WORDS)
    (panel,) = stepping.answer({"at": stepping.stops.forward_count})[0]["panels"]
    assert panel["cards"][1]["picture"]["labels"] == WORDS[1:6]


def odd_tensors(x):
    empty, whole, wide = x[:0] + 1, x.argmax(1), x.astype(ms.float16).reshape(1, 1, 2, 1, 3)
    both = (x > 0, x.sum())
    parts = x.split(1, 1)
    x[0] = float("nan")
    return {"a": empty, "b": [whole, wide * 1e9], "c": both, "d": parts}


@pytest.mark.parametrize(
    "recorded",
    [
        lambda: small().recording,
        lambda: record(Winding(), normal(2, 3), 2),
        lambda: record(Small(5), normal(4, 1, 8, 8)),
        lambda: record(Small(), normal(64, 1, 8, 8), memory_limit=0),
        lambda: record(Small(), np.zeros((4, 1, 8, 8))),
        lambda: record(Small()),
        lambda: record(Small(), normal(4, 1, 8, 8), loss=nn.MSELoss()),
        lambda: record(odd_tensors, normal(2, 3)),
        lambda: record(nn.BatchNorm2d(3).set_train(), normal(2, 3, 4, 4)),
        lambda: record(nn.LSTM(3, 2), normal(2, 2, 3)),
        lambda: record(nn.Embedding(9, 4), LABELS),
        lambda: record(Writer(), IDS, loss=nn.CrossEntropyLoss(), label=IDS),
        lambda: record(looped, IDS[:, :3]),
        lambda: record(Writer(), IDS[:1, :1], memory_limit=0),
        lambda: record(nn.TransformerEncoderLayer(4, 2, 4), normal(3, 2, 4)),
        lambda: record(eval("lambda x: x + 1"), normal(3)),
        lambda: record(lambda: None),
    ],
)
def test_every_stop_can_be_shown_and_every_output_picked(recorded):
    stepping = Stepping(recorded())
    opening, _ = stepping.answer({})
    json.dumps(opening, allow_nan=False)
    for at, event in enumerate(stepping.stops.events):
        request = {
            "at": at,
            "sample": 99,
            "channel": 99,
            "variable": next(iter(event.variables), ""),
        }
        reply, buffers = stepping.answer(request)
        assert reply["title"]
        json.dumps(reply, allow_nan=False)
        for card in cards(reply) + [x for each in reply["panels"] for x in each.get("cards", ())]:
            if "output" in card:
                flat = int(numbers(card, buffers, "where").max())
                picked, _ = stepping.answer(request | {"pick": [card["output"], flat]})
                assert picked["working"]["lines"] or picked["working"]["note"]
                json.dumps(picked, allow_nan=False)
    assert overview(stepping).keys() == {"image/png", "text/plain"}


@given(st.lists(st.sampled_from([1, 2, 7, 70, 600]), max_size=5), st.booleans(), st.data())
def test_a_picture_is_small_and_shows_what_is_lit(shape, weight, data):
    while np.prod(shape) > 2e6:
        shape.pop()
    value = RecordedTensor(np.zeros(shape, np.int8))
    value.name = "weight" if weight else None
    lit = data.draw(st.integers(0, value.size - 1))
    where = picture(value, 1, data.draw(st.sampled_from([None, 1])), np.array([lit])).where
    assert lit in where
    assert where.max() < value.size
    assert where.size <= 512 * 512


def test_it_opens_at_an_error_and_explains_it():
    reply, _ = Stepping(record(Small(5), normal(4, 1, 8, 8))).answer({})
    assert reply["title"] == "fc"
    assert reply["error"].startswith("ValueError")
    assert "How the shape arose" in reply["error"]
    assert reply["outline"]["flags"][0]["to"]["at"] == reply["at"]


def test_the_nan_flag_leads_to_the_sample_that_has_it():
    x = Tensor(np.arange(4.0, -1, -1).reshape(5, 1, 1, 1), ms.float32)
    stepping = Stepping(record(lambda x: (x + 0).log() * 2, x))
    reply, buffers = stepping.answer(stepping.flags[0]["to"])
    assert (reply["title"], numbers(cards(reply)[1], buffers).item()) == ("Log", -np.inf)


def three(middle):
    return nn.SequentialCell(nn.Dense(3, 3), middle, nn.Dense(3, 2))


class TrueCube(nn.Cell):
    def construct(self, x):
        return x**3


@pytest.mark.parametrize(
    ("cell", "reference", "title", "what"),
    [
        (lambda: three(nn.ReLU()), lambda: three(nn.Tanh()), "1", "Output"),
        (lambda: three(Cube()), lambda: three(TrueCube()), "1", "Gradient that leaves"),
        (nn.ReLU, lambda: np.tanh, "ReLU", "Output"),
        (Cube, lambda: lambda x: x**3, "Cube", "Gradient that leaves"),
    ],
)
def test_side_by_side_opens_where_the_two_part(cell, reference, title, what):
    comparison = compare(cell(), reference(), normal(4, 3))
    stepping = Stepping(comparison)
    reply, buffers = stepping.answer({})
    assert (reply["title"], reply["outline"]["flags"][0]["kind"]) == (title, "parting")
    assert cards(reply)[-3]["title"].startswith(what)
    ours, theirs, gap = (numbers(card, buffers)[0] for card in cards(reply)[-3:])
    np.testing.assert_allclose(ours, comparison.first.ours)
    np.testing.assert_allclose(theirs, comparison.first.theirs)
    np.testing.assert_allclose(gap, ours - theirs, atol=1e-6)
    for at in range(len(stepping.stops.events)):
        json.dumps(stepping.answer({"at": at})[0], allow_nan=False)
    assert "first differ" in overview(stepping)["text/plain"]


def test_a_reference_takes_no_loss():
    with pytest.raises(ValueError, match="leave out loss"):
        step_through(Cube(), normal(2), reference=Cube(), loss=nn.MSELoss())


def test_the_overview_shows_names_as_text():
    cell = nn.SequentialCell(nn.ReLU())
    cell.insert_child_to_cell("<b>", nn.Tanh())
    assert "image/png" in overview(Stepping(record(cell, normal(2, 3))))  # or it would not parse


def test_outside_a_notebook_it_prints_the_table(capsys):
    step_through(Small(), normal(4, 1, 8, 8))
    assert "170 parameters" in capsys.readouterr().out
    with pytest.raises(ValueError, match=r"2 names, but the output has shape \(4, 8\)"):
        step_through(Small(), normal(4, 1, 8, 8), classes=["cat", "dog"])


def test_old_steppers_give_their_memory_back(monkeypatch):
    monkeypatch.setitem(view._open, "stepping/stepper.js", opened := {})
    monkeypatch.setattr(stepper_view, "_MOST_BYTES", 2.5 * small().recording.nbytes)
    shown = [small() for _ in range(4)]
    for stepping in shown:
        stepper_view.show(stepping)
    assert [each._answer.__self__ for each in opened] == shown[2:]
