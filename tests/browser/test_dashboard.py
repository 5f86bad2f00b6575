"""The dashboard's controls in real JupyterLab, while the cell is running."""

import json
import re
from itertools import pairwise

from browser.conftest import expect

SETUP = """
import json, os, threading, time
import numpy as np
import mslab as ms
from mslab import nn
from mslab.dataset import NumpySlicesDataset
from mslab.train import LambdaCallback, Model
from mslab_widgets import Dashboard
from mslab_widgets.dashboard import steering

steering.PATIENCE = 600  # a loaded machine may take long to draw the page
ms.set_context(mode=ms.GRAPH_MODE)
x = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
data = NumpySlicesDataset((x, x[:, :1]), shuffle=False).batch(8)
slowly = LambdaCallback(on_train_step_end=lambda _: time.sleep(0.01))

def build(rate):
    ms.set_seed(1)
    net = nn.Dense(2, 1)
    net.weight.name = "<b>$x$</b>.weight"
    return Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), rate))
"""
STEERED = """
dashboard = Dashboard("<i>calm</i>", paused=True)
build(0.01).train(100_000, data, callbacks=[dashboard, slowly])
print("marks:", [text for _, text in dashboard.history.marks])
"""
DIVERGING = "build(5.0).train(20, data, callbacks=[dashboard.named('wild')])"
# The kernel says when the page's heartbeat holds the pause, and loses patience once it is gone.
ABANDONED = """
def abandoned(how):
    def follow():
        beats = set()
        while len(beats) < 3:
            time.sleep(0.05)
            if dashboard._view and dashboard._view.steering.waiting:
                beats.add(dashboard._view.steering.heard)
        open(f"{how}.held", "w").close()
        while not os.path.exists(f"{how}.gone"):
            time.sleep(0.05)
        steering.PATIENCE = 1

    steering.PATIENCE, dashboard = 600, Dashboard(paused=True)
    threading.Thread(target=follow, daemon=True).start()
    model, plain = build(0.01), build(0.01)
    model.train(5, data, callbacks=[dashboard])
    plain.train(5, data)
    same = bool((model.predict_network.weight == plain.predict_network.weight).all())
    history = Dashboard.latest().history
    with open(f"{how}.json", "w") as file:
        json.dump([same, history.state, history.loss.steps, history.marks], file)
"""
CLASSIFIER = """
net, signs = nn.Dense(2, 2), NumpySlicesDataset((x, (x[:, 0] > 0).astype(np.int32))).batch(8)
model = Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params()), metrics={"accuracy"})
model.fit(2, signs, signs, callbacks=[Dashboard()])
"""
LEFT_OUT = """
net = nn.Dense(2, 1, bias_init=0.3)
model = Model(net, nn.MSELoss(), nn.SGD([net.weight], 0.1))
model.train(5, data, callbacks=[Dashboard(view="doctor")])
"""
BY_HAND = """
tokens = np.array([[0, 1, 2]])
with Dashboard(classes=["<b>", "猫", "c"], doctor=False).watch(net) as logger:
    for step in (1, 2, 3):
        logger.step({"judge": 1.0, "maker": step})
        logger.log_images(made=np.full((2, 8, 8), step))
        logger.log_text(said=f"<i>{step}</i>")
    logger.log_predictions(tokens, np.eye(3)[[[1, 2, 2]]], (tokens + 1) % 3)
    logger.step({"judge": 1.0, "maker": 4})
    logger.log_predictions(x, x[:, 0] + 1, x[:, 0])
"""
INTERRUPTED = "build(0.01).train(5, data, callbacks=[Dashboard(paused=True)])"


def test_the_controls_the_doctor_and_a_page_that_goes_away(lab):
    endings = ["abandoned('reload')", "Dashboard.latest()", "abandoned('close')"]
    first = SETUP + ABANDONED + STEERED
    lab.new_notebook(first, DIVERGING, INTERRUPTED, *endings, LEFT_OUT, CLASSIFIER, BY_HAND)
    page = lab.page

    def run(number):
        cell = page.locator(".jp-CodeCell").nth(number)
        cell.locator(".jp-InputPrompt").click()
        lab.run("cell")
        return cell, cell.locator(".mslab-dashboard")

    def press(name):
        board.get_by_role("button", name=name).first.click()

    cell, board = run(0)
    expect(board).to_have_attribute("data-state", "paused")
    expect(board.locator(".mslab-status")).to_contain_text("<i>calm</i>: Paused")
    expect(board.locator(".mslab-name").first).to_have_text("<b>$x$</b>")
    expect(board.locator(".mslab-plot").first).not_to_contain_text("800,000")  # the planned steps
    press("One step")
    expect(board).to_have_attribute("data-step", "2")
    page.keyboard.press("Enter")
    expect(board).to_have_attribute("data-step", "3")
    expect(cell.locator(".jp-InputPrompt")).to_contain_text("[*]")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Busy")

    press("Step through this batch")
    stepper = board.locator(".mslab-stepper")
    opening = stepper.locator(".mslab-sentence").inner_text()
    stepper.locator("[data-move=step]").click()
    expect(stepper.locator(".mslab-sentence")).not_to_have_text(opening)
    expect(stepper).not_to_contain_text(re.compile("Waiting for|cannot be shown"))

    rate = board.get_by_label("Learning rate")
    for typed, said in (("fast", "a number from 0 up"), ("0,02", "rate 0.02")):
        rate.select_text()
        rate.press_sequentially(typed)  # real keys, most of which are also JupyterLab's shortcuts
        rate.press("Enter")
        expect(board).to_contain_text(said)
    board.get_by_label("Speed").select_option("10 steps a second")
    press("Resume")
    expect(stepper).to_have_count(0)
    lab.wait_for(lambda: int(board.get_attribute("data-step")) > 8)
    board.get_by_label("Speed").select_option("full speed")
    press("Pause")
    expect(board).to_have_attribute("data-state", "paused")
    board.get_by_label("Go back to an earlier step").press("Home")
    expect(board.locator("output")).to_contain_text("step 1: loss")
    board.locator(".mslab-plot").first.hover(position={"x": 48, "y": 100})
    expect(board.locator(".mslab-tip").first).to_contain_text("step 1")
    press("Stop")
    marks = ["rate 0.02", "slow motion", "full speed", "paused", "stopped"]
    expect(cell).to_contain_text(f"marks: {marks}")
    expect(board).to_have_attribute("data-state", "stopped")
    board.get_by_label("Go back to an earlier step").press("End")
    last = int(board.get_attribute("data-step"))
    expect(board.locator(".mslab-charts > *").last).to_contain_text(f"step {last:,}")
    board.get_by_role("tab", name="Metrics").click()
    stairs = board.locator(".mslab-charts > *").last.locator(".mslab-smooth").get_attribute("d")
    corners = [each.split(",") for each in re.findall(r"[\d.]+,[\d.]+", stairs)]
    jumps = [a[0] == b[0] for a, b in pairwise(corners) if a[1] != b[1]]
    assert jumps == [True]  # one change, straight up

    cell, board = run(1)
    expect(board).to_have_attribute("data-state", "paused")
    press("Resume")
    expect(board).to_have_attribute("data-state", "finished")
    expect(board.locator(".mslab-runs button")).to_have_text(["<i>calm</i>", "wild"])
    expect(board).to_contain_text("100% NaN")
    expect(board.locator("rect.mslab-broken").first).to_be_visible()
    expect(board.get_by_label("logarithmic")).to_be_checked()  # or the calm run would be flat
    board.get_by_role("tab", name="Overview").click()
    page.keyboard.press("x")  # the notebook's key to cut a cell
    for name in ("Layers", "Gradients", "Weights", "Activations", "Metrics", "Predictions"):
        page.keyboard.press("ArrowRight")
        expect(board.get_by_role("tab", selected=True)).to_have_text(name)
        expect(board.locator(".mslab-plot text").first).to_be_visible()
        assert not re.search(r'="[^"]*NaN', board.get_by_role("tabpanel").inner_html())
    press("See why")
    expect(board.locator(".mslab-finding").first).to_contain_text("learning rate is too high")
    expect(board.locator(".mslab-source").first).to_contain_text("nn.SGD(")
    expect(board).to_contain_text("The fix helped")  # this finding needed its trial as proof
    line = board.locator(".mslab-plot .mslab-run-0 .mslab-smooth")
    expect(line).to_have_css("stroke", "rgb(0, 114, 178)")
    lab.theme("Dark")
    expect(line).to_have_css("stroke", "rgb(86, 180, 233)")
    lab.theme("Light")

    cell, board = run(6)
    expect(board).to_contain_text("never reach the optimizer")
    press("Try the fix")
    expect(board).to_contain_text("The fix helped")
    expect(board.locator(".mslab-plot .mslab-smooth")).to_have_count(2)

    cell, board = run(7)
    expect(board).to_have_attribute("data-state", "finished")
    board.get_by_role("tab", name="Predictions").click()
    expect(board).not_to_contain_text("No evaluation yet")
    board.get_by_label("Go back to an earlier step").fill("1")
    expect(board).to_contain_text("Move the Look back slider")

    cell, board = run(8)
    expect(board).to_have_attribute("data-state", "finished")
    expect(board.locator(".mslab-key span")).to_have_text(["judge", "maker"])
    board.get_by_role("tab", name="Predictions").click()
    expect(board.locator("circle:visible")).to_have_count(64)
    board.get_by_label("Go back to an earlier step").fill("3")
    expect(board.locator(".mslab-sequence").first).to_have_text(
        "input<b>猫ctrue猫c<b>predicted猫cc"
    )
    board.get_by_role("tab", name="Samples").click()
    board.get_by_label("Go back to an earlier step").fill("2")
    expect(board.locator(".mslab-texts div")).to_have_text(["<i>2</i>", "<i>1</i>"])
    expect(board.get_by_alt_text("made at step 2")).to_have_js_property("naturalWidth", 17)

    cell, board = run(2)
    expect(board).to_have_attribute("data-state", "paused")
    lab.command("notebook:interrupt-kernel")
    expect(board).to_contain_text("Interrupted after")
    expect(cell).to_contain_text("KeyboardInterrupt")

    def abandon(number, how, leave):
        expect(run(number)[1]).to_have_attribute("data-state", "paused")
        lab.wait_for((lab.folder / f"{how}.held").exists)
        leave()
        (lab.folder / f"{how}.gone").touch()
        result = lab.folder / f"{how}.json"
        lab.wait_for(lambda: result.exists() and result.stat().st_size)
        assert json.loads(result.read_text()) == [True, "finished", 40, [[1, "resumed: no page"]]]

    abandon(3, "reload", lambda: (lab.save("scratch.ipynb"), page.reload()))
    lab.wait_until_idle()
    reloaded = page.locator(".jp-CodeCell").nth(3)
    expect(reloaded.locator(".mslab-dashboard")).to_have_attribute("data-state", "finished")
    kept = lab.save("scratch.ipynb").cells[3].outputs[1].data
    assert "image/png" in kept and "step 40 of 40" in kept["text/plain"]
    expect(run(4)[1]).to_have_attribute("data-step", "40")
    abandon(5, "close", lambda: page.evaluate("jupyterapp.shell.currentWidget.dispose()"))
