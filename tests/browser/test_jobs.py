"""The jobs widget under a learner's hand, in real JupyterLab."""

import psutil

from browser.conftest import expect
from mslab.cloud import jobs

SCRIPT = """
import os, sys, time
import mindspore as ms
print(*sys.argv[2:])
x = ms.ops.ones((10, 1)).asnumpy()
net, data = ms.nn.Dense(1, 1), ms.dataset.NumpySlicesDataset((x, x)).batch(1)
model = ms.Model(net, ms.nn.MSELoss(), ms.nn.SGD(net.trainable_params(), 0.001))
model.train(31, data, ms.train.LossMonitor(101))
while not os.path.exists(sys.argv[1].partition("=")[2] + "go"):
    time.sleep(0.1)
raise ValueError("<b>the end</b>")
"""


def kept(lab):
    """The words of the saved picture in the notebook's file."""
    picture = lab.save("scratch.ipynb").cells[0].outputs[1].data
    assert "image/png" in picture
    return picture["text/plain"]


def test_submit_watch_cancel_and_resubmit(lab, monkeypatch):
    monkeypatch.setenv("MSLAB_JOBS_DIR", str(lab.home / "jobs"))
    (lab.folder / "code").mkdir()
    (lab.folder / "code/train.py").write_text(SCRIPT)
    lab.new_notebook(
        "from mslab_widgets import show_jobs\n"
        "show_jobs('code', 'trian.py', train_url='run', hyperparameters={'lr': 0.1})",
        "import time\nfrom mslab.cloud import jobs\n"
        "while not jobs.list_jobs():\n    time.sleep(0.1)\n"
        "print('it was', jobs.wait('job-1').state)",
    )
    lab.run()
    view = lab.page.locator(".mslab-jobs")
    submit, log = view.get_by_role("button", name="Submit", exact=True), view.get_by_label("Log")
    try:
        expect(view.get_by_text("No job has been submitted")).to_be_visible()
        submit.click()
        expect(view.get_by_role("alert")).to_contain_text("The Python files there: train.py")
        view.get_by_label("Boot file").fill("train.py")
        view.get_by_label("Hyperparameters").press("Control+End")
        lab.page.keyboard.type("\nname = <i>a b</i>")  # letters that are shortcuts too
        submit.dblclick(delay=100)
        expect(log).to_contain_text("--lr=0.1 --name=<i>a b</i>\n")
        expect(view.locator(".mslab-dot")).to_have_count(3)
        view.locator(".mslab-dot").nth(1).hover(force=True)
        expect(view.locator(".mslab-tip")).to_contain_text("at step 202")
        rows = view.locator("tbody tr")
        expect(rows).to_contain_text(["running"])
        expect(view.get_by_role("alert")).to_be_hidden()

        # All this while, the second cell has been running.
        view.get_by_role("button", name="Cancel").hover()
        lab.page.mouse.down(), lab.page.mouse.up()
        expect(lab.page.get_by_text("it was cancelled")).to_be_visible()
        expect(view.get_by_role("button", name="Resubmit")).to_be_visible()
        lab.page.mouse.down(), lab.page.mouse.up()  # a slow second click
        view.get_by_role("button", name="Resubmit").dblclick(delay=100)
        expect(rows).to_contain_text(["running", "cancelled"])
        expect(view).to_contain_text("Log of job-2")
        expect(view.get_by_role("alert")).to_be_hidden()
        stand_in = lab.page.locator(".jp-RenderedImage img")
        expect(stand_in).to_be_hidden()

        # The job outlives the kernel, so the notebook must not go on saying that it runs.
        lab.wait_for(lambda: "job-2  not finished by then" in kept(lab))
        lab.restart_kernel()
        expect(stand_in).to_be_visible()
        expect(view).to_have_count(0)
        lab.wait_for(lambda: "job-1  cancelled" in kept(lab))
        (lab.folder / "run/go").touch()
        lab.run()
        expect(view).to_contain_text(
            "job-2 failed. The script ended with status 1. ValueError: <b>"
        )
        view.get_by_role("button", name="job-1").click()
        expect(log).to_contain_text("[mslab] Cancelled.")
        assert len(jobs.list_jobs()) == 2
    finally:
        for job in jobs.list_jobs():
            if not job.finished:
                psutil.Process(job._runner[0]).kill()
