"""The first lesson as a learner meets it: `mslab lab`, Run All, watch, answer, save."""

import base64
import re

from browser.conftest import expect
from mslab_course.results import MIME_TYPE

LESSON = "00-first-network.ipynb"

# Training waits at two steps until the test has looked, so no machine is too fast or too slow.
GATES = """
def _add_gates():
    import os, time
    from mslab.debug.monitor import training
    from mslab_widgets import Dashboard

    step_end = Dashboard.on_train_step_end

    def gated(self, run_context):
        step_end(self, run_context)
        step = run_context.original_args().cur_step_num
        if step in (20, 320):
            time.sleep(2 * training.INTERVAL)  # the longest pause between two refreshes
        while step in (22, 322) and not os.path.exists(f"pass-{step}"):
            time.sleep(0.05)

    Dashboard.on_train_step_end = gated

_add_gates()
"""


def test_run_all_trains_live_and_keeps_the_picture_and_the_answers(lab, request):
    page, startup = lab.page, lab.home / "ipython/profile_default/startup/gates.py"
    startup.parent.mkdir(parents=True, exist_ok=True)
    startup.write_text(GATES, encoding="utf-8")
    request.addfinalizer(startup.unlink)
    page.get_by_role("link", name="Start ▸ Your first network").click()
    lab.wait_until_idle()
    lab.menu("Run", "Run All Cells")

    dashboard = page.locator(".mslab-dashboard")
    prompt = page.locator(".jp-CodeCell", has=dashboard).locator(".jp-InputPrompt")
    curve, points = dashboard.locator(".mslab-plot .mslab-smooth").first, []
    for gate in (22, 322):
        expect(dashboard).to_have_attribute("data-step", re.compile(f"^({gate - 1}|{gate})$"))
        expect(prompt).to_contain_text("[*]")  # the cell is still running
        expect(dashboard).to_be_in_viewport(timeout=30_000)
        expect(dashboard).to_contain_text(re.compile(r"of 1,570 · smoothed loss .* left"))
        expect(dashboard.locator(".mslab-name")).to_have_text(
            ["conv1", "conv2", "fc1", "fc2", "fc3"]
        )
        points.append(curve.get_attribute("d").count("L"))
        (lab.folder / f"pass-{gate}").touch()
    assert points[1] > 5 * points[0] > 50

    expect(page.locator(".jp-OutputArea strong", has_text="Not attempted yet")).to_have_count(3)
    expect(dashboard).to_have_attribute("data-state", "finished")

    choice = page.locator(".mslab-question", has_text="A store of images")
    choice.get_by_label("A store of images").check()
    choice.get_by_role("button", name="Check").click()
    expect(choice).to_contain_text("Not quiteThe network keeps no images")
    page.keyboard.press("Shift+Tab")
    right = choice.get_by_label("The numbers inside the layers")
    lab.wait_for(lambda: page.keyboard.press("ArrowDown") or right.is_checked())
    page.keyboard.press("Enter")
    expect(choice).to_contain_text("RightThose are the parameters", timeout=30_000)
    number = page.locator(".jp-CodeCell", has_text="How many steps").locator(".mslab-question")
    number.get_by_label("Your answer").click()
    page.keyboard.type("3,750 \n")
    expect(number).to_contain_text("RightOne step takes one batch")
    lab.wait_until_idle()

    outputs = [out for cell in lab.save(LESSON).cells for out in cell.get("outputs", [])]
    assert [out for out in outputs if out.output_type == "error"] == []
    shown = [out.data for out in outputs if "data" in out]
    (stand_in,) = [data for data in shown if data["text/plain"].startswith("Finished after")]
    assert base64.b64decode(stand_in["image/png"]).startswith(b"\x89PNG")
    results = {data[MIME_TYPE]["name"]: data[MIME_TYPE] for data in shown if MIME_TYPE in data}
    assert results["what-training-changes"]["status"] == "right"
    assert results["steps-in-training"]["answers"] == ["3,750 "]
    assert (lab.folder / "lenet.ckpt").exists()

    assert "Jupyter news" not in page.content()
    stranger = page.context.browser.new_context()
    assert stranger.request.get(lab.url.split("/lab?")[0] + "/api/contents").status == 403
    stranger.close()
