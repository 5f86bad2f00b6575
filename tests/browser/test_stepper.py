"""The stepper as a learner meets it, in real JupyterLab."""

import re
from pathlib import Path

from browser.conftest import expect

NETWORKS = (Path(__file__).parents[1] / "debug" / "networks.py").read_text(encoding="utf-8")
CELLS = [
    NETWORKS[: NETWORKS.index("class Cube")]
    + "from mslab_widgets import step_through\nx = normal(4, 1, 8, 8)",
    "step_through(Small(), x, loss=nn.CrossEntropyLoss(), label=Tensor([1, 7, 0, 3], ms.int32),\n"
    "             classes=['<b>cat</b>', *'bcdefgh'])",
    "step_through(Small(features=5), x)",
    "step_through(lambda x: (x.abs() - 1).log() * 2, x)",
    "step_through(nn.SequentialCell(nn.Tanh(), nn.ReLU(), nn.Tanh()), x,\n"
    "             reference=nn.SequentialCell(nn.Tanh(), nn.Sigmoid(), nn.Tanh()))",
    "step_through(Writer(), IDS, loss=nn.CrossEntropyLoss(), label=IDS, vocab=WORDS)",
]
PAINTED = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(v => v > 200)"


def test_stepping_forwards_and_backwards(lab):
    page = lab.page
    lab.new_notebook(*CELLS)
    lab.run()
    expect(page.locator(".mslab-stepper")).to_have_count(5)
    stepper, failed, nan, beside, writer = page.locator(".mslab-stepper").all()
    title, mark = stepper.locator(".mslab-title > b"), stepper.locator("mark")

    def press(key, name):
        page.keyboard.press(key)
        expect(title).to_have_text(name)

    expect(stepper.locator(".mslab-class").first).to_have_text("<b>cat</b>")
    stepper.get_by_role("button", name="Step ▸").click()
    expect(title).to_have_text("conv")
    expect(mark).to_have_text("self.conv(x)")
    expect(stepper.locator(".mslab-variables")).to_contain_text("(4, 1, 8, 8)")
    assert stepper.locator("canvas").first.evaluate(PAINTED)

    stepper.locator("[data-choice=sample]").select_option("2")
    stepper.locator("[data-choice=channel]").select_option("1")
    expect(stepper.locator("figcaption").last).to_have_text("sample 2, channel 1")
    stepper.locator(".mslab-pickable td").nth(8).click()
    expect(stepper.locator(".mslab-working")).to_contain_text("output[2, 1, 1, 2]")
    expect(stepper.locator(".mslab-window td")).to_have_count(18)

    press("ArrowRight", "ReLU")  # the keys belong to the stepper, and not to the notebook
    expect(mark).to_have_text("ops.relu(self.conv(x))")
    press("ArrowLeft", "conv")
    press("ArrowDown", "Conv2D")
    press("ArrowUp", "ReLU")
    press("n", "pool")
    stepper.get_by_text("return self.fc(x)").click()
    expect(title).to_have_text("fc")
    stepper.locator(".mslab-variables button").click()
    expect(stepper.locator(".mslab-aside")).to_contain_text("(4, 18)")

    stepper.locator(".mslab-timeline").get_by_text("backward").click()
    expect(title).to_have_text("loss")
    press("ArrowRight", "Small")
    press("ArrowRight", "fc")
    expect(stepper).to_contain_text(re.compile("arrives.*leaves, for x.*Gradient of fc.weight"))
    slider = stepper.get_by_role("slider")
    slider.fill(slider.get_attribute("max"))
    expect(title).to_have_text("fc.bias")

    expect(failed.locator("mark")).to_have_text("self.fc(x)")
    expect(failed.locator(".mslab-error")).to_contain_text("in_channels=5")
    nan.get_by_role("button", name="Go there").click()
    expect(nan.locator("mark")).to_have_text("(x.abs() - 1).log()")
    expect(nan.locator(".mslab-facts").last).to_contain_text("NaN")
    expect(beside.locator("mark")).to_have_text("nn.ReLU()")
    expect(beside.locator(".mslab-card-title").nth(2)).to_have_text("Reference")

    expect(writer.locator(".mslab-guesses tr").nth(3)).to_contain_text("垫子 →")
    _, attention, recurrence = writer.locator(".mslab-panel").all()
    attention.locator("[data-choice=head]").select_option("1")
    expect(attention.locator(".mslab-card-title").first).to_have_text("Head 1")
    attention.locator("tr").nth(4).locator("td").nth(1).click()
    expect(writer.locator(".mslab-working")).to_contain_text(re.compile("Query 3: 垫子.*Key 1: 坐"))
    for step in range(2):
        recurrence.get_by_role("button", name="Next step").click()
        expect(writer.locator(".mslab-working")).to_contain_text(f"h[{step}, 0, 0]")

    assert "170 parameters" in lab.save("scratch.ipynb").cells[1].outputs[1].data["text/plain"]
