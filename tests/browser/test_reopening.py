"""What is left of the widgets after a reload, a restart, an export, and on another's computer."""

import re
import sys
from pathlib import Path

import nbformat.sign
import pytest

from browser.conftest import Lab, expect, jupyter

SETUP = """
import numpy as np
from mslab import Tensor, nn, set_seed
from mslab.dataset import NumpySlicesDataset
from mslab.train import Model
from mslab_widgets import *

set_seed(1)
x = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
net, data = nn.Dense(2, 1), NumpySlicesDataset((x, x[:, :1])).batch(8)
model = Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
model.train(5, data, callbacks=[dashboard := Dashboard("第一次")])
for score in range(30):
    dashboard.log(score=score)
"""
CELLS = [
    SETUP,
    "play_slicing()\nprint('in between')\nplay_initializers()",
    "step_through(net, Tensor(x))",
    "step_through(nn.Tanh(), Tensor(x), reference=nn.ReLU())",
]
VIEWS = 5
RELEASED = Path(__file__).with_name("saved-by-0.1.json")  # a notebook with four views
# The JupyterLab of somebody who knows nothing of the course.
PLAIN = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", "--allow-root"]
PLAIN += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
PLAIN += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
PLAIN += ["--LanguageServerManager.autodetect=False"]
PICTURE = ".jp-RenderedImage img:visible"


def looks_whole(page, lines=VIEWS):
    expect(page.locator(PICTURE)).to_have_count(VIEWS)
    expect(page.get_by_text("This is a saved picture").filter(visible=True)).to_have_count(lines)
    assert page.locator(PICTURE).evaluate_all("all => all.every(img => img.naturalWidth > 400)")
    text = page.locator("body").inner_text()
    assert "Doctor: no problems found" in text and "in between" in text
    assert not re.search("Error displaying|Loading widget|<style|<img|<div|base64|=>", text)


def saved_words(lab):
    return lab.save("scratch.ipynb").cells[1].outputs[1].data["text/plain"]


def slice_anew(lab, index, shape):
    """Once the hand rests, the hidden picture follows."""
    picture = lab.page.locator(".jp-CodeCell").nth(1).locator(".jp-RenderedImage img").first
    before = picture.get_attribute("src")
    lab.page.get_by_label("slice").fill(index)
    expect(picture).not_to_have_attribute("src", before)
    assert f"the result has shape {shape}" in saved_words(lab)


def test_every_view_leaves_its_last_picture_and_a_line(lab):
    page = lab.page
    page.set_viewport_size({"width": 1280, "height": 3600})  # JupyterLab draws what is in sight
    lab.new_notebook(*CELLS)
    lab.run()
    expect(page.locator(".mslab-live")).to_have_count(VIEWS)
    expect(page.locator(f"{PICTURE}, .mslab-line:visible")).to_have_count(0)
    for kind, width in {"dashboard": 1000, "playground": 960, "stepper": 1100}.items():
        expect(page.locator(f".mslab-{kind}").first).to_have_css("max-width", f"{width}px")
    slice_anew(lab, "x[1]", "(3, 4)")

    assert (
        "score 29"
        in nbformat.read(lab.folder / "scratch.ipynb", 4).cells[0].outputs[1].data["text/plain"]
    )

    page.reload()
    expect(page.locator(".mslab-live")).to_have_count(VIEWS)
    expect(page.locator(f"{PICTURE}, .mslab-line:visible")).to_have_count(0)
    slice_anew(lab, "x[:, 0]", "(2, 4)")

    exported = lab.export()
    looks_whole(exported, lines=0)
    exported.close()

    lab.restart_kernel()
    looks_whole(page)
    expect(page.locator(".mslab-live")).to_have_count(0)

    old = nbformat.read(RELEASED, 4)
    nbformat.sign.NotebookNotary(data_dir=str(lab.home / "data")).sign(old)
    nbformat.write(old, lab.folder / "old.ipynb")
    lab.open("old.ipynb", kernel=False)
    expect(page.locator(PICTURE)).to_have_count(4)
    expect(page.get_by_text("This is a saved picture")).to_have_count(4)
    expect(page.locator(".jupyter-widgets")).to_have_count(0)
    assert lab.export().locator(PICTURE).count() == 4

    mine = nbformat.read(lab.folder / "scratch.ipynb", 4)
    home = lab.scratch / "plain"
    (home / "data").mkdir(parents=True)
    nbformat.sign.NotebookNotary(data_dir=str(home / "data")).sign(mine)
    mine.cells[0].source += "# changed elsewhere, so that it is not trusted"
    nbformat.write(mine, lab.folder / "handed-in.ipynb")
    with (
        jupyter(PLAIN, home, lab.folder) as server,
        page.context.browser.new_context(viewport=page.viewport_size) as context,
    ):
        plain = Lab(context, home, lab.folder, server.wait())
        plain.load("scratch.ipynb")
        page = plain.page
        lost = page.locator(".jp-OutputArea-output.jupyter-widgets")  # ipywidgets has given up
        expect(lost).to_have_count(VIEWS)
        looks_whole(page)

        plain.open("handed-in.ipynb", kernel=False)
        expect(page.get_by_text("changed elsewhere")).to_be_attached()
        looks_whole(page)
        expect(page.locator(".mslab-line")).to_have_count(0)  # no script has run


@pytest.mark.slow
def test_diagrams_formulas_and_chinese_show_in_a_lesson_and_diagrams_in_its_export(lab):
    lesson = nbformat.read(lab.folder / "00-first-network.ipynb", 4)
    lesson.cells = [cell for cell in lesson.cells if "new parameter" in cell.source]
    lesson.cells[0].source = "猫 ![](spy.png)\n\n" + lesson.cells[0].source
    (lab.folder / "moved").mkdir()
    nbformat.write(lesson, lab.folder / "moved/lesson.ipynb")
    lab.open("moved/lesson.ipynb", kernel=False)
    expect(lab.page.locator("mjx-container")).to_be_visible()
    for page in (lab.page, lab.export()):
        page.wait_for_function("document.querySelector('img[alt^=The]')?.naturalWidth === 680")
        fonts = "getComputedStyle(document.querySelector('.jp-RenderedMarkdown p')).fontFamily"
        assert "mslab Han" in page.evaluate(fonts)
        assert page.evaluate(
            """async () => (await document.fonts.load('9px "mslab Han"', '猫')).length"""
        )
    assert "spy.png" not in page.content()
    page.close()
