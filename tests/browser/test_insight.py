"""The viewer in Chromium: as a page of its own, and inside a notebook in real JupyterLab."""

import json
import re
import shutil
from pathlib import Path

import pytest

from browser.conftest import expect
from widgets.insight.samples import (
    MARKUP,
    RECORDED,
    LeNet5,
    append,
    event,
    residual,
    serving,
    train,
    write,
)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    base = tmp_path_factory.mktemp("recorded")
    train(base / "lenet", LeNet5(), rate=0.1)
    train(base / "slow", residual(), shape=(5,), wait=0.05)
    shutil.copytree(RECORDED / "residual", base / "real")
    return base


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with serving(folder) as address:
        yield folder, address


@pytest.fixture
def folder(server):
    yield server[0]
    for run in server[0].iterdir():
        shutil.rmtree(run)


@pytest.fixture
def visit(browser, server):
    """Opens the page, which must then raise no error and ask no other server for anything."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        own = (server[1].partition("?")[0], "blob:")
        page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        yield lambda view="": page.goto(f"{server[1]}#{view}") and page
        assert faults == []


def drag(page, place, start, end):
    box = place.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 60)
    page.mouse.up()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).first.click()
    return Path(download.value.path()).read_text(encoding="utf-8-sig")


def test_an_empty_folder_fills_and_a_run_is_followed(visit, folder):
    page = visit()
    expect(page.locator("pre")).to_contain_text(
        f'SummaryCollector(summary_dir="{folder.as_posix()}'
    )
    name = "&lt;i&gt;"  # Windows allows no angle brackets in a folder's name
    path = write(folder / name, [event(step, loss=step, **{MARKUP: 1}) for step in range(1, 101)])
    expect(page.locator("tbody th")).to_have_text(name)
    expect(page.get_by_label(f"Sort by {MARKUP}")).to_be_visible()
    append(path, event(101, loss=1)[:-1] + b"?" + event(102, loss=0.125))
    expect(page.locator("td.mslab-result").first).to_have_text("0.125")
    expect(page.get_by_role("alert")).to_contain_text("That record was skipped")

    page.get_by_role("tab", name="Scalars").click()
    expect(page.locator(".mslab-chart-head strong")).to_have_text(["loss/auto", MARKUP])
    chart, lines = page.locator(".mslab-plot").first, downloaded(page, "CSV").splitlines()
    assert (len(lines), lines[-1]) == (102, f"{name},102,1000000102.000,0.125")
    curve = chart.locator("g .mslab-smooth")
    before = curve.get_attribute("d")
    page.get_by_label("Smoothing").fill("0.95")
    expect(curve).not_to_have_attribute("d", before)
    drag(page, chart, 0.5, 0.6)
    expect(curve).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){9,13}$"))
    expect(page.locator(".mslab-plot").last).to_contain_text("100")  # which is not zoomed
    page.get_by_label("logarithmic").check()

    page.reload()
    expect(curve).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){9,13}$"))
    expect(page.get_by_label("Smoothing")).to_have_value("0.95")
    assert downloaded(page, "CSV").splitlines() == lines
    page.get_by_role("button", name="Show all steps").click()
    expect(chart.locator("[text-anchor=end]")).to_have_text(["0.1", "1", "10", "100"])

    page.get_by_role("tab", name="Runs").click()
    drag(page, page.locator("[role=tabpanel]:has(table) .mslab-plot"), 0.5, 0.6)
    expect(page.get_by_role("button", name="Show all steps")).to_be_visible()
    page.get_by_label("Tag").select_option(MARKUP)
    expect(page.get_by_role("button", name="Show all steps")).to_be_hidden()
    expect(curve).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){99}$"))


def test_the_views_of_recorded_runs(visit, folder, recorded):
    shutil.copytree(recorded, folder, dirs_exist_ok=True)
    page = visit()
    for order in (["real", "slow", "lenet"], ["lenet", "slow", "real"]):
        page.get_by_label("Sort by learning rate").click()
        expect(page.locator("tbody th")).to_have_text(order)
    page.get_by_label("Show slow").uncheck()
    expect(page.locator(".mslab-plot g .mslab-smooth")).to_have_count(2)
    page.reload()
    expect(page.locator("tbody th")).to_have_text(order)
    expect(page.get_by_label("Show slow")).not_to_be_checked()
    expect(page.locator(".mslab-plot g .mslab-smooth")).to_have_count(2)

    page.get_by_role("tab", name="Histograms").click()
    page.get_by_label("Run", exact=True).select_option("lenet")
    page.get_by_label("Filter layers").fill("conv")
    expect(page.locator("path.mslab-now")).to_have_count(2)
    page.get_by_label("What to show").select_option("weights")
    page.get_by_label("Layer", exact=True).select_option("fc3.bias")
    expect(page.locator(".mslab-plot").first).to_contain_text("each layer on its own scale")
    expect(page.locator(".mslab-ridge").first).to_be_visible()

    page.get_by_role("tab", name="Images").click()
    expect(page.locator(".mslab-images img")).to_be_visible()
    page.get_by_label("Step").fill("0")
    expect(page.get_by_alt_text("input_data/auto at step 1")).to_have_js_property("complete", True)

    page.get_by_role("tab", name="Profile").click()
    page.get_by_label("Run", exact=True).select_option("slow")
    verdict = json.loads(next(folder.glob("slow/profiler/profile.*")).read_text())["verdict"]
    expect(page.locator(".mslab-bottleneck")).to_have_text(verdict)
    expect(page.locator(".mslab-slowest").first).to_contain_text("samples.py:")
    expect(page.locator("rect.mslab-phase-data").first).to_be_visible()
    assert json.loads(downloaded(page, "Chrome trace"))["traceEvents"]


def test_the_graph(visit, folder, recorded):
    shutil.copytree(recorded, folder, dirs_exist_ok=True)
    page = visit("graph")
    details, stage = page.locator(".mslab-details"), page.locator(".mslab-graph-stage")
    page.get_by_label("Run", exact=True).select_option("lenet")
    first = page.get_by_role("button", name="conv1 Conv2d")
    first.click()
    expect(details).to_contain_text("conv1.weight (6, 1, 5, 5)")
    expect(details).to_contain_text("self.conv1(x)")

    dense = page.get_by_role("button", name="fc1 Dense")
    for count in (1, 0):
        dense.locator(".mslab-toggle").click()
        expect(page.get_by_role("button", name="BiasAdd")).to_have_count(count)

    before = first.bounding_box()
    drag(page, stage, 0.1, 0.2)
    moved = first.bounding_box()["x"] - before["x"]
    assert moved == pytest.approx(stage.bounding_box()["width"] / 10, abs=2)
    page.mouse.wheel(0, -120)
    page.get_by_label("Zoom in").click()
    assert first.bounding_box()["width"] > 1.2 * before["width"]

    page.get_by_label("Run", exact=True).select_option("real")
    expect(page.get_by_role("button", name="Add", exact=True)).to_have_count(2)
    page.get_by_role("button", name="Close all").click()
    expect(page.locator(".mslab-open")).to_have_count(0)
    page.get_by_label("Search cells and ops").fill("norm")
    expect(details.locator("strong")).to_have_text("_backbone.1.norm")
    page.keyboard.press("Enter")
    expect(details.locator("strong")).to_have_text("_backbone.2.norm")
    expect(stage.locator(".mslab-box.mslab-chosen")).to_be_in_viewport()


def test_the_views_inside_a_notebook(lab, recorded):
    """With no port of its own, it works wherever the notebook does, as under JupyterHub."""
    page = lab.page
    lab.new_notebook(
        "from mslab import nn, ops\nfrom mslab_widgets import show_graph, show_runs\n"
        f"show_runs({str(recorded)!r})\n"
        "show_graph(nn.SequentialCell(nn.Dense(2, 3), nn.Tanh()), ops.ones((4, 2)))"
    )
    lab.run()
    expect(page.locator(".mslab-insight")).to_have_count(2)
    runs, graph = page.locator(".mslab-insight").all()
    expect(runs.locator("tbody th")).to_have_count(3)
    runs.get_by_label("Show slow").uncheck()
    runs.get_by_role("tab", name="Profile").click()
    expect(runs.locator(".mslab-bottleneck")).to_be_visible()
    graph.get_by_role("button", name="Open all").click()
    expect(graph.get_by_role("button", name="MatMul")).to_be_visible()
    stand_ins = page.locator(".jp-OutputArea .jp-RenderedImage img:visible")
    expect(stand_ins).to_have_count(0)

    assert sum("image/png" in each.data for each in lab.save("scratch.ipynb").cells[0].outputs) == 2
    lab.load("scratch.ipynb")  # a reload, with the same kernel
    expect(runs.locator(".mslab-bottleneck")).to_be_visible()
    runs.get_by_role("tab", name="Runs").click()
    expect(runs.get_by_label("Show slow")).not_to_be_checked()
