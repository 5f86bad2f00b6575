"""The jobs widget under a learner's hand, in real JupyterLab."""

import psutil
from playwright.sync_api import expect

from mslab.cloud import jobs

SCRIPT = """
import os, sys, time
print(*sys.argv[2:])
for step in (10, 20, 30):
    print(f"epoch: 1 step: {step}, loss is {10 / step}")
while not os.path.exists(sys.argv[1].partition("=")[2] + "go"):
    time.sleep(0.1)
print("epoch: 2 step: 5, loss is 0.125")
raise ValueError("<b>the end</b>")
"""


def test_submit_watch_cancel_and_resubmit(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("MSLAB_JOBS_DIR", str(tmp_path / "jobs"))
    lab.start()
    (lab.folder / "code").mkdir()
    (lab.folder / "code/train.py").write_text(SCRIPT)
    lab.new_notebook(
        "from mslab_widgets import show_jobs\n"
        "show_jobs('code', 'trian.py', train_url='run', hyperparameters={'lr': 0.1})"
    )
    lab.menu("Run", "Run All Cells")
    view = lab.page.locator(".mslab-jobs")
    submit, log = view.get_by_role("button", name="Submit", exact=True), view.get_by_label("Log")
    try:
        expect(view.get_by_text("No job has been submitted")).to_be_visible()
        submit.click()
        expect(view.get_by_role("alert")).to_contain_text("The Python files there: train.py")
        view.get_by_label("Boot file").fill("train.py")
        view.get_by_label("Hyperparameters").press("Control+End")
        lab.page.keyboard.type("\nname = <i>a b</i>")  # letters that are shortcuts too
        submit.click()
        expect(log).to_contain_text("--lr=0.1 --name=<i>a b</i>\n")
        expect(view.locator(".mslab-dot")).to_have_count(3)
        expect(view.locator("tbody tr")).to_contain_text(["running"])

        view.get_by_role("button", name="Cancel").click()
        view.get_by_role("button", name="Resubmit").click()
        expect(view.locator("tbody tr")).to_contain_text(["running", "cancelled"])
        expect(view).to_contain_text("Log of job-2")
        expect(lab.page.locator(".mslab-jobs-still")).to_be_hidden()

        # The job outlives the kernel, and the next kernel finds it.
        lab.menu("Kernel", "Restart Kernel and Run All Cells…")
        lab.page.get_by_role("button", name="Confirm Kernel Restart").click()
        expect(view.get_by_label("Boot file")).to_have_value("trian.py")
        expect(view.locator("tbody tr")).to_contain_text(["running", "cancelled"])
        (lab.folder / "run/go").touch()
        expect(view).to_contain_text(
            "job-2 failed. The script ended with status 1. ValueError: <b>"
        )
        expect(view.locator(".mslab-dot")).to_have_count(4)
        view.get_by_role("button", name="job-1").click()
        expect(log).to_contain_text("[mslab] Cancelled.")
        assert not lab.outside_requests
    finally:
        for job in jobs.list_jobs():
            if not job.finished:
                psutil.Process(job._runner[0]).kill()
