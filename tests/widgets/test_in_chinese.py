"""What the views and reports say in Chinese, as far as Python says it."""

import re

import numpy as np
import pytest

import english
from debug.networks import IDS, WORDS, Cube, Small, Writer, normal
from mslab import Tensor, nn, ops
from mslab._base.columns import width
from mslab._base.translation import speaking
from mslab.cloud import job_command, storage_command
from mslab.cloud.commands import print_table
from mslab.dataset import NumpySlicesDataset
from mslab.debug import check_gradients, compare, record
from mslab.train import Model
from mslab_widgets import Dashboard
from mslab_widgets.common import frontend
from mslab_widgets.common.typeset import typeset
from mslab_widgets.dashboard import saved_picture
from mslab_widgets.insight.saved_picture import bundle
from mslab_widgets.insight.site import VIEWS, Site
from mslab_widgets.stepping.requests import Stepping
from widgets.insight.samples import train


@pytest.fixture(autouse=True)
def _chinese():
    with speaking("zh"):
        yield


def texts(reply):
    if isinstance(reply, dict):
        reply = [*reply.values()]
    if isinstance(reply, list | tuple):
        return [text for each in reply for text in texts(each)]
    return [reply] if isinstance(reply, str) else []


def test_every_stop_of_the_stepper():
    loss = nn.CrossEntropyLoss()
    small = record(Small(), normal(2, 1, 8, 8), loss=loss, label=Tensor([1, 7]).int())
    writer = record(Writer(), IDS, loss=loss, label=IDS)
    for stepping in (Stepping(small), Stepping(writer, vocab=WORDS)):
        events = stepping.stops.events
        picks = [(0, 0) if each.outputs else None for each in events]
        replies = [stepping.answer({"at": at, "pick": pick})[0] for at, pick in enumerate(picks)]
        said = set(texts(replies)) - {"b if a else c"}  # which is a formula
        assert english.left_in("\n".join(said)) == []


def test_an_op_keeps_its_name():
    stepping = Stepping(record(ops.log, Tensor([2.0])))
    working = stepping.answer({"at": 0, "pick": (0, 0)})[0]["working"]
    assert [line["name"] for line in working["lines"]] == ["Log"]


def test_reports_of_checks():
    x = normal(4, 3)
    nets = nn.SequentialCell(nn.Tanh(), nn.ReLU()), nn.SequentialCell(nn.Tanh(), nn.Sigmoid())
    for report in (compare(*nets, x), check_gradients(Cube(), x), check_gradients(nn.Tanh(), x)):
        assert english.left_in(str(report)) == []


def test_saved_pictures_of_the_dashboard():
    net, dashboard = Small(), Dashboard(doctor=False)
    data = NumpySlicesDataset((normal(8, 1, 8, 8).asnumpy(), np.arange(8, dtype=np.int32))).batch(4)
    model = Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params()), metrics={"accuracy"})
    model.fit(1, data, data, callbacks=[dashboard])
    for view in saved_picture.VIEWS:
        svg = saved_picture.drawing(dashboard, view).svg()
        assert "已完成" in svg
        assert english.left_in(svg) == []


def test_saved_pictures_of_the_viewer(tmp_path):
    train(tmp_path / "one", Small(), shape=(1, 8, 8))
    site = Site(tmp_path)
    site.read_all()
    for view in VIEWS:
        reply = site.answer({"view": view})
        assert "trouble" not in reply["data"]
        assert english.left_in(bundle(reply)["text/plain"]) == []


def test_columns_line_up(capsys):
    head, rule, *rows = str(record(Small(), normal(2, 1, 8, 8))).splitlines()
    assert head.endswith("参数")
    assert width(head) == width(rule) == width(rows[1])
    print_table([["状态", "|"], ["job-1", "|"], ["运行中", "|"]])
    assert {*map(width, capsys.readouterr().out.splitlines())} == {9}


@pytest.mark.parametrize("command", [job_command, storage_command])
def test_a_commands_help(command, capsys):
    with pytest.raises(SystemExit):
        command.main(["--help"])
    own = [line for line in capsys.readouterr().out.splitlines() if "--help" not in line]
    assert english.left_in("\n".join(own)) == []


def test_no_line_of_a_picture_starts_with_a_closing_mark():
    for shift in range(3):
        svg = typeset(f"<p>{'数' * shift}{'梯度。' * 60}</p>")
        starts = re.findall(r"<text[^>]*><tspan[^>]*>(.)", svg)
        assert len(starts) == 3
        assert "。" not in starts


def test_a_script_carries_only_its_own_language():
    assert "走一步" in frontend.script("dashboard/dashboard.js")
    with speaking("en"):
        assert "走一步" not in frontend.script("dashboard/dashboard.js")
