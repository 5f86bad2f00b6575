"""Two learners on a real JupyterHub, with the configuration that the manual gives.

A test cannot make Unix accounts, so it swaps PAM for a shared password, and both servers run as
the tester, each with a home of its own.
"""

import os
import re
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import nbformat
import pytest
from traitlets.config import Config

from browser.conftest import Lab, Server, expect, free_ports
from mslab.kernels import library
from mslab_course.hub import configure

grp = pytest.importorskip("grp", reason="JupyterHub does not run on Windows")
pwd = pytest.importorskip("pwd")

GROUP = grp.getgrgid(os.getgid()).gr_name
ROOT = Path(__file__).parents[2]
LESSON, PASSWORD = "00-first-network.ipynb", "only for this test"
OVERRIDES = """
c.JupyterHub.authenticator_class = "shared-password"
c.SharedPasswordAuthenticator.user_password = {password!r}
c.Authenticator.allowed_users = {{"learner1", "learner2"}}
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {homes!r}
c.JupyterHub.port, c.JupyterHub.hub_port = {ports[0]}, {ports[1]}
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.JupyterHub.base_url = "/class/"
"""
TRAINING = """
import numpy as np
import mslab as ms
from mslab import nn
from mslab.kernels.library import library
from mslab_widgets import Dashboard, show_runs
from mslab_widgets.dashboard import steering

steering.PATIENCE = 600  # a loaded machine may take long to draw the page
x = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
data = ms.dataset.NumpySlicesDataset((x, x[:, :1])).batch(32)
net = nn.Dense(2, 1)
model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
with ms.SummaryCollector("runs/{name}", collect_freq=1) as collector:
    model.train(5, data, callbacks=[Dashboard("{name}", paused=True), collector])
print("native kernels:", library() is not None)
"""


@pytest.fixture
def kernels(tmp_path):
    """A folder that holds this machine's kernels already, since compiling is slow."""
    assert library.library() is not None
    (tmp_path / "kernels").mkdir(0o755)
    shutil.copy(next(filter(Path.exists, library._cache_files())), tmp_path / "kernels")
    return tmp_path / "kernels"


@pytest.fixture
def log_in(browser, tmp_path, kernels):
    """Starts the hub. `log_in(name)` gives that learner's JupyterLab, in a browser of their own."""
    if not shutil.which("configurable-http-proxy"):
        reason = "JupyterHub needs configurable-http-proxy on PATH: see docs/teach/hub.md."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    ports = free_ports(3)
    manual = (ROOT / "docs/teach/hub.md").read_text(encoding="utf-8")
    config = re.search(r"```python\n(.*?)```", manual, re.S)[1]
    config = config.replace("configure(c)", f"configure(c, group={GROUP!r}, kernels='kernels')")
    config += OVERRIDES.format(password=PASSWORD, homes=f"{tmp_path}/{{username}}", ports=ports)
    (tmp_path / "jupyterhub_config.py").write_text(config, encoding="utf-8")
    address = f"http://127.0.0.1:{ports[0]}/class/"

    with ExitStack() as stack:
        command, ready = [sys.executable, "-m", "jupyterhub"], "is now running at http://127.0.0.1"
        stack.enter_context(Server(command, tmp_path, ready)).wait()

        def log_in(name):
            context = browser.new_context(viewport={"width": 1280, "height": 1000})
            folder, url = tmp_path / name / "mslab-course", f"{address}user/{name}/lab?"
            lab = Lab(stack.enter_context(context), tmp_path, folder, url)
            lab.page.goto(address)
            lab.page.get_by_label("Username").fill(name)
            lab.page.get_by_label("Password").fill(PASSWORD)
            lab.page.get_by_role("button", name="Sign in").click()
            expect(lab.page.locator(".mslab-contents")).to_be_visible()
            assert lab.page.url.startswith(lab.url.rstrip("?"))
            return lab

        yield log_in


def open_lesson(lab, *cells):
    """Open the first lesson from the contents page, with only these cells in it, and run it."""
    notebook = nbformat.read(lab.folder / LESSON, 4)
    kept = {cell.id: cell for cell in notebook.cells}
    notebook.cells = [kept.get(cell) or nbformat.v4.new_code_cell(cell) for cell in cells]
    nbformat.write(notebook, lab.folder / LESSON)
    lab.page.get_by_role("link", name="Start ▸").click()
    lab.wait_until_idle()
    lab.menu("Run", "Run All Cells")


@pytest.mark.slow
def test_two_learners_have_their_own_lessons_progress_and_dashboards(log_in, tmp_path, kernels):
    (compiled,) = kernels.iterdir()
    compiled_at = compiled.stat().st_mtime_ns
    labs, names = {}, {path.name for path in (ROOT / "course" / "lessons").glob("*.ipynb")}
    (tmp_path / "learner2" / "mslab-course").mkdir(0o755, parents=True)  # from before the hub
    for name in ("learner1", "learner2"):
        lab = labs[name] = log_in(name)
        assert {path.name for path in lab.folder.glob("*.ipynb")} == names
        assert lab.folder.stat().st_mode & 0o077 == 0
        more = ("show_runs('runs')", "question-step") if name == "learner1" else ()
        open_lesson(lab, TRAINING.format(name=name), *more)
        expect(lab.page.locator(".mslab-dashboard")).to_have_attribute("data-state", "paused")

    # Both cells are running, and a button reaches its own learner's kernel alone.
    first, second = labs.values()
    boards = [lab.page.locator(".mslab-dashboard") for lab in (first, second)]
    boards[0].get_by_role("button", name="One step").click()
    expect(boards[0]).to_have_attribute("data-step", "2")
    expect(boards[1]).to_have_attribute("data-step", "1")
    for (name, lab), board in zip(labs.items(), boards, strict=True):
        expect(board).to_contain_text(f"{name}: Paused")
        board.get_by_role("button", name="Resume").click()
        outputs = lab.page.locator(".jp-OutputArea").first
        expect(outputs).to_contain_text("native kernels: True")
        expect(outputs).not_to_contain_text("compiling")
        assert lab.outside_requests == []
    assert list(tmp_path.rglob("kernels-*.bin")) == [compiled]
    assert compiled.stat().st_mtime_ns == compiled_at

    page = first.page
    expect(page.locator(".jp-CodeCell").nth(1).locator("tbody th").first).to_have_text("learner1")
    page.get_by_role("tab", name="Scalars").click()
    expect(page.locator(".mslab-chart-head strong", has_text="learning_rate")).to_be_visible()

    page.locator(".mslab-question").get_by_role("button", name="Check").click()
    expect(page.locator(".mslab-question")).to_contain_text("Not quite")
    for lab, link in ((first, "Continue ▸"), (second, "Start ▸")):
        lab.page.get_by_role("tab", name="Contents", exact=True).click()
        expect(lab.page.get_by_role("link", name=link)).to_be_visible()

    second.page.goto(first.url)
    expect(second.page.locator("body")).to_contain_text("You do not have permission")


def test_only_the_group_may_log_in_and_only_from_this_machine(kernels):
    from jupyterhub.auth import PAMAuthenticator

    configure(config := Config(), group=GROUP, kernels=str(kernels))
    assert (config.JupyterHub.authenticator_class, config.JupyterHub.ip) == ("pam", "127.0.0.1")
    pam, me = PAMAuthenticator(config=config), pwd.getpwuid(os.getuid()).pw_name
    assert pam.check_allowed(me)
    assert not pam.check_allowed("nobody")
    assert not pam.check_blocked_users("root")


def test_a_missing_group_and_an_unsafe_kernel_folder_stop_the_hub(tmp_path):
    with pytest.raises(SystemExit, match="groupadd no-such-group"):
        configure(Config(), group="no-such-group")
    tmp_path.chmod(0o777)
    with pytest.raises(SystemExit, match="others can write to"):
        configure(Config(), group=GROUP, kernels=str(tmp_path / "kernels"))
