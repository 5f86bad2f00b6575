"""The playgrounds about language models, against planted structure and the framework's LSTM."""

from xml.etree import ElementTree

import numpy as np
import pytest

from mslab import Tensor, nn
from mslab_widgets.drawing import tag
from mslab_widgets.playground import gates, language

VOCAB = list("abcdefghijklmnopqrstuvw<")
GROUPS = {str(n): dict.fromkeys(VOCAB[6 * n : 6 * n + 6], "meaning") for n in range(4)}


def texts(parts, name):
    return ["".join(e.itertext()) for e in ElementTree.fromstring(tag("div", *parts)).iter(name)]


@pytest.fixture
def table():
    """Four clusters of directions, whose rows have all sorts of lengths."""
    rng = np.random.default_rng(0)
    return (np.eye(4, 12).repeat(6, 0) + rng.normal(0, 0.1, (24, 12))) * rng.uniform(1, 9, (24, 1))


def test_the_map_gathers_clusters_without_being_told_the_groups(table):
    atlas = language.Atlas({"t": Tensor(table)}, VOCAB, {"all": dict.fromkeys([*VOCAB, "?"], "")})
    tiles = np.array(atlas.tiles["t"])
    assert len(set(atlas.tiles["t"])) == 24
    centres = tiles.reshape(4, 6, 2).mean(1)
    nearest = np.linalg.norm(tiles[:, None] - centres, axis=2).argmin(1)
    assert nearest.tolist() == np.arange(4).repeat(6).tolist()


def test_neighbours_are_listed_by_cosine(table):
    cosines = {
        token: row @ table[23] / np.sqrt((row @ row) * (table[23] @ table[23]))
        for token, row in zip(VOCAB[:23], table, strict=False)
    }
    best = sorted(cosines, key=cosines.get, reverse=True)[:8]
    atlas = language.Atlas({"t": table}, VOCAB, GROUPS)
    cells = texts(atlas.draw("t", "<"), "td")
    assert cells[::3] == best and cells[2::3] == [f"{cosines[token]:.2f}" for token in best]
    assert "Type one token" in texts(atlas.draw("t", "ab"), "p")[0]


def test_the_map_refuses_what_it_cannot_draw(table):
    for bad in (table[1:], table * np.nan):
        with pytest.raises(ValueError, match="each of the 24 tokens"):
            language.play_embeddings({"t": bad}, VOCAB, GROUPS)
    with pytest.raises(ValueError, match="0 of those"):
        language.play_embeddings({"t": table}, VOCAB, {"none": {"?": ""}})


def test_the_temperature_reaches_the_bars_and_the_samples():
    def probabilities(texts, temperature):
        weights = np.array([1.0] * 23 + [3.0]) ** (1 / temperature)
        return [weights / weights.sum()]

    parts = language.draw_temperature(probabilities, lambda *a: [str(a)], VOCAB, "a!", 0.5, 7)
    bars = texts(parts, "text")
    assert bars[:2] == ["<", f"{9 / 32:.1%}"] and bars[-2:] == ["all others", f"{14 / 32:.1%}"]
    assert texts(parts, "p") == ["('a!', 0.5, 5, 7)", "These are not in the vocabulary: !"]


def reader(lstm):
    def embed(text):
        return Tensor(np.eye(3, dtype=np.float32)[["a<\n".index(token) for token in text]])

    return gates.Reader(lstm, embed, nn.Dense(lstm.hidden_size, 3), "a<\n")


def test_the_gates_are_those_of_the_layer():
    lstm, text = nn.LSTM(3, 5), "a<<\naa<"
    own = reader(lstm)
    outputs, (_, c) = lstm(own.embed(text)[:, None])
    np.testing.assert_allclose(own.read(text)["h"], outputs.asnumpy()[:, 0], atol=1e-5)
    assert texts(own.draw(text, 2, 30), "code")[0].endswith(f"= {c.asnumpy()[0, 0, 2]:.2f}")
    assert "first 34" in texts(own.draw("a" * 50, 0, 1), "p")[-1]
    with pytest.raises(ValueError, match="Type a text"):
        own.draw("", 0, 1)


def test_planted_counters_are_found():
    lstm = nn.LSTM(3, 3)
    w_x, *others = lstm.get_parameters()
    for each in others:
        each.set_data(Tensor(np.zeros(each.shape, np.float32)))
    weights = np.full((4, 3, 3), 20, np.float32)  # gate, unit, token: each unit adds 1 a step
    weights[1, 0] = -20  # unit 0 keeps nothing
    weights[1, 2, 2] = -20  # unit 2 forgets at a line's end
    w_x.set_data(Tensor(weights.reshape(12, 3)))
    found = reader(lstm).notable(["aaa\naaaaa\naa\n", "a\naaaa\n"])
    assert [each["unit"] for each in found.values()] == [2, 1, 0]


@pytest.mark.parametrize("layer", [nn.GRU(3, 4), nn.LSTM(3, 4, num_layers=2)])
def test_other_layers_are_sent_to_the_stepper(layer):
    with pytest.raises(ValueError, match="step_through"):
        reader(layer)
