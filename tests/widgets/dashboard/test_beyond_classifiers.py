"""Sequences, regression, several losses, logged samples, and names in Chinese."""

import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest

import mslab as ms
from mslab import nn, ops
from mslab.dataset import NumpySlicesDataset
from mslab.debug import TrainingRecorder
from mslab.debug.monitor.evaluation import Classification, evaluate
from mslab.train import Model
from mslab_widgets import Dashboard
from mslab_widgets.dashboard import saved_picture
from mslab_widgets.dashboard.frame import dumps, frame
from mslab_widgets.dashboard.predictions import predictions, samples_at, sheet

TEXT = ((np.arange(16)[:, None] + np.arange(6)) % 7).astype(np.int32)
X, Y = TEXT[:, :-1], TEXT[:, 1:]
WORDS = list("床前明月光 \n")


def words_in(dashboard, view, classes=()):
    picture = ElementTree.fromstring(saved_picture.drawing(dashboard, view, classes).svg())
    assert not any("n" in each.get("d", "") for each in picture)  # no nan, no inf
    return list(picture.itertext())


def next_word():
    return nn.SequentialCell(nn.Embedding(7, 4), nn.Dense(4, 7))


class Flattening(nn.LossBase):
    def __init__(self):
        super().__init__()
        self.loss = nn.CrossEntropyLoss(ignore_index=0)

    def construct(self, scores, labels):
        return self.loss(scores.reshape(-1, 7), labels.reshape(-1))


@pytest.mark.parametrize(
    ("loss", "chance"),
    [
        (nn.CrossEntropyLoss(), math.log(7)),  # with the reshaping in the loop
        (Flattening(), math.log(7)),
        (lambda scores, y: 2 * ops.cross_entropy(scores.swapaxes(1, 2), y), 2 * math.log(7)),
        (lambda scores, y: (scores.sum(2) - y).abs().mean(), None),
    ],
)
def test_guessing_counts_the_classes_and_not_the_time(loss, chance):
    with TrainingRecorder().watch(next_word(), loss_fn=loss) as recorder:
        recorder.step(2.0, ms.Tensor(X), ms.Tensor(Y))
    assert (recorder.history.chance, recorder.history.notes) == (pytest.approx(chance), [])


def test_a_sequence_model_is_scored_without_its_padding():
    net, data, dashboard = next_word(), NumpySlicesDataset((X, Y)).batch(8), Dashboard(doctor=False)
    model = Model(net, Flattening(), nn.Adam(net.trainable_params(), 0.1), metrics={"loss"})
    model.fit(1, data, data, callbacks=dashboard)
    right = (net(ms.Tensor(X)).asnumpy().argmax(2) == Y) & (Y != 0)
    evaluation = dashboard.history.evaluation
    assert evaluation.right.tolist() == right.sum(0).tolist()
    assert evaluation.accuracy == right.sum() / (Y != 0).sum() < 1
    assert f"{right.sum()} of {(Y != 0).sum()} tokens right" in words_in(dashboard, "predictions")


def test_sequences_may_come_in_any_layout_and_of_any_length():
    scores = np.eye(7)[Y]
    scores[3, 2] = np.eye(7)[1]
    flat = scores.reshape(-1, 7)
    for layout in [(scores, Y), (scores.swapaxes(1, 2), Y), (flat, Y), (flat, Y.ravel())]:
        evaluation = evaluate(None, X, *layout)
        assert evaluation.right.tolist() == [16, 16, 15, 16, 16]
    (card,) = predictions(evaluation, WORDS)["mistakes"]
    assert [*map("".join, card["rows"].values())] == ["月光␣↵床", "光␣↵床前", "光␣前床前"]
    assert card["wrong"] == [False, False, True, False, False]

    evaluate(evaluation, TEXT, np.eye(7)[TEXT], TEXT)  # tags, whose names are not the inputs'
    assert evaluation.counted.tolist() == [32] * 5 + [16]
    assert predictions(evaluation, WORDS)["mistakes"][0]["rows"]["input"] == list("34560")
    assert isinstance(evaluate(None, X, scores[:, 0], Y[:, :1]), Classification)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_regression_is_set_against_guessing(columns):
    rng, dashboard = np.random.default_rng(0), Dashboard()
    labels = 1e9 + np.sort(rng.normal(size=(2000, columns)), 0)
    outputs = labels + rng.normal(size=labels.shape) / 10
    for rows in np.split(np.arange(2000), 4):
        dashboard.log_predictions(labels[rows], outputs[rows], labels[rows])
    evaluation, misses = dashboard.history.evaluation, np.abs(outputs - labels)
    assert dashboard.history.metrics["rmse"][0] == pytest.approx(np.sqrt((misses**2).mean()))
    assert evaluation.spread == pytest.approx(np.sqrt(labels.var(0).mean()))
    assert len(evaluation.points) == 500 and abs(evaluation.points[:, 0].mean() - 1e9) < 0.2
    worst = np.sort(misses[:, 0])[:-9:-1].tolist() if columns == 1 else []
    assert [each.loss for each in evaluation.mistakes] == worst

    dashboard.log_predictions(None, outputs * np.nan, labels)
    json.loads(dumps(predictions(evaluation, [])), parse_constant=pytest.fail)
    assert any("error NaN" in each for each in words_in(dashboard, "predictions"))
    assert evaluate(None, None, outputs[:, [0, 0]], np.ones((2000, 2))) is None  # two yeses


def test_a_gan_logs_its_losses_images_and_texts(tmp_path):
    images = np.linspace(-1, 1, 40 * 64).reshape(40, 64)
    with Dashboard(doctor=False).watch(nn.Dense(2, 1)) as dashboard:
        for step in range(1, 51):
            dashboard.step({"judge": ms.Tensor(1.0), "maker": step if step < 50 else math.nan})
            dashboard.log_images(made=ms.Tensor(images * step))
            dashboard.log_text(said=f"<b>{step}</b>" + "long " * 500)
        with pytest.raises(ValueError, match="same losses"):
            dashboard.step(1.0)
    history, arrays = dashboard.history, dashboard.history.arrays()
    assert arrays["loss/low"].tolist() == arrays["losses/judge/low"].tolist() == [1] * 50
    assert arrays["losses/maker/low"][:49].tolist() == list(range(1, 50))
    assert frame(history)["status"].endswith("smoothed judge 1 · maker NaN")
    assert arrays["samples/made/step"][[0, -1]].tolist() == [1, 50]
    assert len(history.samples["made"]) == 20 and len(history.samples["said"][50]) == 2001
    tiles = sheet(history.samples["made"][50])  # the tenth image is the second of the second row
    np.testing.assert_allclose(tiles[9:17, 9:17, 0].ravel(), np.arange(576, 640) / 8.03, atol=0.6)
    assert samples_at(history, 1)["made"]["note"] == "Black is -1, and white 0.6."
    words = words_in(dashboard, "samples")
    assert {"judge", "maker", "made, at step 50"} < set(words) and "<b>50</b>" in "".join(words)
    dashboard.save(tmp_path / "gan.pdf", "samples")
    assert b"/Image" in (tmp_path / "gan.pdf").read_bytes()

    for error, said, attempt in [
        (ValueError, "For one image", lambda: dashboard.log_images(made=np.ones((28, 28)))),
        (ValueError, "batch of images", lambda: dashboard.log_images(made="cat.png")),
        (TypeError, "string", lambda: dashboard.log_text(said=X)),
        (ValueError, "8 names", lambda: dashboard.log_text(**dict.fromkeys("abcdefg", ""))),
    ]:
        with pytest.raises(error, match=said):
            attempt()


@pytest.fixture
def animals():
    dashboard = Dashboard(classes=["猫", "鸟"], view="predictions")
    dashboard.log_predictions(None, np.eye(2), np.arange(2))
    return dashboard


def test_a_pdf_has_its_chinese_characters(animals, tmp_path):
    animals.save(tmp_path / "run.pdf")
    content = (tmp_path / "run.pdf").read_bytes()
    assert b"mslab-Han" in content and b"LastResort" not in content
