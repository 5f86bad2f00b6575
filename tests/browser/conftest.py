"""Fixtures for testing widgets in real JupyterLab and a real Chromium."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from playwright.sync_api import Error, expect, sync_playwright

PATIENCE = int(
    os.environ.get("MSLAB_PATIENCE", 180)
)  # seconds; only a failing test waits this long
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"]


def launch(chromium):
    """The browser named by MSLAB_CHROMIUM, or one on PATH, or Chrome or Edge, or a download."""
    if chosen := os.environ.get("MSLAB_CHROMIUM"):
        return chromium.launch(executable_path=shutil.which(chosen) or chosen, args=FLAGS)
    found = [{"executable_path": path} for name in NAMES if (path := shutil.which(name))]
    for where in [*found, {"channel": "chrome"}, {"channel": "msedge"}, {}]:
        try:
            return chromium.launch(args=FLAGS, **where)
        except Error:
            continue
    download = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
    subprocess.run(download, timeout=600, check=True)
    return chromium.launch(args=FLAGS)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        try:
            browser = launch(playwright.chromium)
        except (Error, subprocess.SubprocessError) as error:
            reason = (
                "No Chromium could be started or downloaded. Install Chromium or Chrome, or set "
                f"MSLAB_CHROMIUM to its path. ({str(error).splitlines()[0]})"
            )
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        yield browser
        browser.close()


class Lab:
    """`mslab lab` in a scratch folder, and a page that shows it."""

    def __init__(self, scratch, page):
        self.scratch, self.page = scratch, page
        self.folder = scratch / "my lessons 课程"
        self.process = None
        self.outside_requests = []
        page.set_default_timeout(PATIENCE * 1000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), self._refuse)

    def _refuse(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def start(self, kernel_startup="", plain=False):
        """Start the server, whose kernels first run `kernel_startup`, and open what it prints.

        A `plain` one is the JupyterLab of somebody who knows nothing of the course.
        """
        startup = self.scratch / "ipython" / "profile_default" / "startup"
        startup.mkdir(parents=True, exist_ok=True)
        (startup / "test.py").write_text(kernel_startup, encoding="utf-8")
        # Another Python's kernel of the same name, which the course must not pick.
        other = self.scratch / "data" / "kernels" / "python3"
        other.mkdir(parents=True, exist_ok=True)
        (other / "kernel.json").write_text('{"argv": ["another-python"], "display_name": "Other"}')
        settings = {
            "IPYTHONDIR": str(self.scratch / "ipython"),
            "JUPYTER_CONFIG_DIR": str(self.scratch / "config"),
            "JUPYTER_DATA_DIR": str(self.scratch / "data"),
            "JUPYTER_PATH": str(self.scratch / "data"),
            "PYTHONUTF8": "1",
        }
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        mslab = shutil.which("mslab", path=Path(sys.executable).parent)
        command = [mslab, "lab"]
        if plain:
            shutil.rmtree(other)
            command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", "--allow-root"]
            command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
            command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
        log = self.scratch / "server.log"
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                [*command, self.folder, "--no-browser", "--port", str(port)],
                env=os.environ | settings,
                stdout=file,
                stderr=file,
            )

        def address():
            text = log.read_text(encoding="utf-8", errors="replace")
            assert self.process.poll() is None, text
            return re.search(r"http://127\.0\.0\.1:\d+/\S+token=\w+(?=\s)", text)

        self.url = self.wait_for(address)[0]
        self.page.goto(self.url)
        expect(
            self.page.locator("#jp-main-statusbar" if plain else ".mslab-contents")
        ).to_be_visible()

    def open(self, name="00-first-network.ipynb"):
        """Show the notebook `name`, and wait for its kernel."""
        self.page.goto(self.url.replace("?", f"/tree/{name}?reset&"))
        self.wait_until_idle()

    def new_notebook(self, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.folder / "scratch.ipynb")
        self.open("scratch.ipynb")

    def wait_until_idle(self):
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("| Idle")

    def menu(self, *path):
        self.page.locator(".lm-MenuBar-itemLabel").get_by_text(path[0], exact=True).click()
        for item in path[1:]:
            self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def save(self, name):
        """Save the open notebook and read it back from the disk."""
        path = self.folder / name
        before = path.read_bytes()
        self.menu("File", "Save Notebook")

        def saved():
            try:
                return path.read_bytes() != before and nbformat.read(path, 4)
            except (OSError, ValueError):  # still being written
                return None

        return self.wait_for(saved)

    def restart_kernel(self):
        self.menu("Kernel", "Restart Kernel…")
        self.page.locator(".jp-Dialog .jp-mod-accept").click()

    def export(self):
        """Export to HTML with the dialog's defaults, and give a page that shows the file."""
        with self.page.expect_download() as download:
            self.menu("File", "Save and Export Notebook As", "HTML")
            self.page.locator(".jp-Dialog .jp-mod-accept").click()
        download.value.save_as(path := self.scratch / "exported.html")
        page = self.page.context.new_page()
        page.route(re.compile("^https?:"), lambda route: route.abort())
        page.goto(path.as_uri())
        return page

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            self.page.wait_for_timeout(100)
        return result

    def stop(self):
        if self.process is None or self.process.poll() is not None:
            return
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            for child in psutil.wait_procs(children, timeout=2)[1]:
                child.kill()


@pytest.fixture
def lab(browser, tmp_path):
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    lab = Lab(tmp_path, context.new_page())
    yield lab
    try:
        lab.page.screenshot(path=tmp_path / "last.png")  # to look at after a failure
        context.close()
    finally:
        lab.stop()
