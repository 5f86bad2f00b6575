"""What each view answers, and what a saved notebook keeps of it."""

import base64
import csv
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from mslab import Tensor
from mslab.debug.monitor.histogram import Histogram
from mslab.debug.runs import Run, Scalars
from mslab.debug.runs.values import regrouped
from mslab.train import SummaryRecord
from mslab_widgets import show_runs
from mslab_widgets.insight import curves, saved_picture
from mslab_widgets.insight.site import VIEWS, Site, to_json
from widgets.insight.samples import MARKUP, RECORDED, LeNet5, append, event, residual, train, write


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("runs")
    train(base / "lenet", LeNet5())
    train(base / "slow", residual(), shape=(5,), wait=0.05)
    return base


def ask(site, **request):
    return json.loads(to_json(site.answer(request)), parse_constant=pytest.fail)


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_of_every_run_answers_and_can_be_kept(base, view):
    for site in (Site(base), Site(RECORDED)):
        site.read_all()
        replies = [site.answer({"view": view, "run": name}) for name in site.runs]
        assert "trouble" not in to_json(replies)
        assert all(map(saved_picture.words, replies))
        saved = saved_picture.bundle(replies[1])
        picture = Image.open(io.BytesIO(base64.b64decode(saved["image/png"])))
        assert picture.convert("L").getextrema()[0] < 128  # something is drawn


@pytest.mark.parametrize("smoothing", [0, 0.01, 0.6, 0.999])
def test_smoothing_is_the_plain_moving_average(smoothing):
    values = np.random.default_rng(0).normal(size=3000).astype(np.float32)
    values[[5, 900]], values[7] = (np.nan, np.inf), 3e38 * (smoothing > 0.9)
    total, weight, wanted = 0, 0, []
    for value in values.tolist():
        if np.isfinite(value):
            total, weight = smoothing * total + value, smoothing * weight + 1
        wanted.append(total / weight if np.isfinite(value) else np.nan)
    np.testing.assert_allclose(curves.smoothed(values, smoothing), wanted, 1e-9, 1e-12)


def test_thinning_keeps_a_spike_and_zooming_brings_back_each_point():
    step, value = np.arange(100_000), np.ones(100_000)
    value[54_321], value[70_000] = 9, np.nan
    whole = curves.line(Scalars(step, value, step), 0.6, 0, 100_000, 600)
    assert len(whole["step"]) <= 600
    assert (whole["high"].max(), whole["broken"].sum()) == (9, 1)
    near = curves.line(Scalars(step, value, step), 0.6, 54_320, 54_322, 600)
    assert near["high"].tolist() == [1, 9, 1]


def test_csv_has_every_point_and_no_formula(tmp_path):
    write(tmp_path / "=1,2", [event(step, loss=step / 10) for step in range(1000)])
    file = ask(Site(tmp_path), download="loss/auto")
    head, *rows = csv.reader(io.StringIO(file["text"].removeprefix("\ufeff")))
    assert (file["name"], head) == ("loss_auto.csv", ["run", "step", "wall_time", "value"])
    assert (len(rows), rows[3]) == (1000, ["'=1,2", "3", "1000000003.000", "0.3"])


def test_a_page_is_told_only_of_changes(tmp_path):
    path, site = write(tmp_path, [event(1, loss=1)]), Site(tmp_path)
    seen = ask(site)["stamp"]
    assert ask(site, seen=seen) == {"same": True}
    append(path, event(2, loss=np.nan))
    reply = ask(site, seen=seen)
    assert reply["runs"][0]["results"] == {"loss": "NaN"}
    assert reply["data"]["charts"][0]["lines"][0]["smooth"] == [1, None]


def test_recorded_buckets_come_out_like_the_dashboards_bins(tmp_path):
    values = np.random.default_rng(0).normal(0, 1e-6, 4000).astype(np.float32)
    with SummaryRecord(str(tmp_path)) as record:
        record.add_value("histogram", "tiny", Tensor(values))
        record.record(1)
    found, wanted = regrouped(Run(tmp_path).histogram("tiny")), Histogram.of([values])
    assert found.total == 4000
    assert found.rms == pytest.approx(wanted.rms, rel=0.03)
    assert np.abs(found.counts - wanted.counts).sum() < 400


def test_histograms_of_any_layer_at_any_step(base):
    wish = {"family": "weights", "layer": "fc2.bias", "step": 2, "filter": "FC"}
    data = ask(Site(base), view="histograms", run="lenet", wish=wish)["data"]
    assert [row["name"][:3] for row in data["rows"]] == ["fc1", "fc1", "fc2", "fc2", "fc3", "fc3"]
    assert dict(data["ridges"])[2]["value"] == Run(base / "lenet").histogram("fc2.bias/auto", 2).rms


def test_a_filter_that_finds_no_image_can_be_undone(base):
    data = ask(Site(base), view="images", run="lenet", wish={"filter": "nothing"})["data"]
    assert data["pictures"] == [] and "empty" not in data  # which would hide the filter


def test_opened_cells_do_not_carry_over_to_another_run(base):
    site = Site(base)
    data = ask(site, view="graph", run="slow", wish={"run": "lenet", "open": []})["data"]
    assert data["open"] == ask(site, view="graph", run="slow")["data"]["open"] != []


def test_the_profile_has_layers_and_a_timeline(base):
    data = ask(Site(base), view="profile", run="lenet", wish={"step": 3})["data"]
    conv = next(each["phases"] for each in data["layers"] if each["layer"] == "conv2")
    recorded = Run(base / "lenet").profile()["ops"]
    assert conv["backward"] == pytest.approx(
        sum(op["seconds"] for op in recorded if (op["layer"], op["phase"]) == ("conv2", "backward"))
    )
    assert [bar["name"] for bar in data["timeline"]["bars"]].count("Conv2D") == 2


@pytest.mark.parametrize(
    "bad", [{"view": "nothing"}, {"chosen": 3}, {"run": []}, {"wish": 3}, {"wish": {"zoom": "x"}}]
)
def test_a_bad_request_gets_a_message(base, bad):
    reply = ask(Site(base), **bad)
    assert reply.get("trouble") or reply["data"]["trouble"]


def test_show_runs_prints_a_table_outside_a_notebook(base, tmp_path, capsys):
    show_runs(base)
    assert re.search(r"lenet +LeNet5 .* Momentum +0.01 ", capsys.readouterr().out)
    show_runs(tmp_path)
    assert "There are no runs" in capsys.readouterr().out
    with pytest.raises(ValueError, match="The runs there: lenet, slow"):
        show_runs(base, run="Lenet")
    with pytest.raises(ValueError, match="view must be one of"):
        show_runs(base, "scalar")


def test_a_kept_view_shows_tags_as_text(tmp_path, monkeypatch):
    write(tmp_path, [event(1, **{MARKUP: 1})])
    monkeypatch.setattr(saved_picture.raster, "picture", lambda svg, words: svg)
    saved = saved_picture.bundle(Site(tmp_path).answer({}))
    assert "&lt;b&gt;&amp;amp;" in saved and "<b>" not in saved
