"""Fixtures for testing widgets in real JupyterLab and a real Chromium.

Starting a server and loading JupyterLab cost more than most tests, so the tests share one of each.
Each test gets a folder as it is handed out, and kernels of its own.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import nbformat
import psutil
import pytest
from playwright import sync_api
from playwright.sync_api import Error, sync_playwright

from mslab_course.folder import hand_out
from mslab_course.masters import lessons

PATIENCE = int(os.environ.get("MSLAB_PATIENCE", 180))  # seconds; only a failing test waits so long
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",  # unseen pages of each window
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # nothing leaves this machine
]
NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"]
VIEWPORT = {"width": 1280, "height": 800}
# Without a graphics card, a blinking cursor or a spinner keeps a core busy. And anywidget gives
# up on a widget that is not ready after 2 s, which a loaded machine overruns.
CALM = """{
    const timeout = AbortSignal.timeout;
    AbortSignal.timeout = (milliseconds) => timeout.call(AbortSignal, 100 * milliseconds);
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("* { animation: none !important; transition: none !important }");
    document.adoptedStyleSheets = [sheet];
}"""
CLOSE_ALL = """async () => {
    const { commands, serviceManager, shell } = jupyterapp;
    for (const tab of [...shell.widgets("main")]) if (tab.context) tab.dispose();
    await serviceManager.sessions.shutdownAll();
    await commands.execute("filebrowser:go-to-path", { path: "/", dontShowBrowser: true });
}"""


class expect:
    """Playwright's, after a cheaper wait: it describes the whole page whenever it finds nothing."""

    def __init__(self, locator):
        self.locator = locator

    def __getattr__(self, name):
        if name not in ("to_have_count", "to_be_hidden"):
            self.locator.first.wait_for(state="attached", timeout=PATIENCE * 1000)
        return getattr(sync_api.expect(self.locator), name)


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


class Chromium(ExitStack):
    """The browser and its JupyterLab, for as long as one browser test follows another.

    It cannot stay for the session, since Playwright's event loop allows no other beside it.
    """

    browser = lab = None

    def open(self):
        if self.browser is None:
            self.callback(vars(self).update, browser=None, lab=None)
            playwright = self.enter_context(sync_playwright())
            self.browser = self.enter_context(launch(playwright.chromium))
        return self.browser


@pytest.fixture(scope="session")
def chromium():
    sync_api.expect.set_options(timeout=PATIENCE * 1000)
    with Chromium() as chromium:
        yield chromium


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    chromium = (item.funcargs or {}).get("chromium")
    try:
        return (yield)
    finally:
        if chromium and not (nextitem and "chromium" in nextitem.fixturenames):
            chromium.close()


@pytest.fixture
def browser(chromium):
    try:
        return chromium.open()
    except (Error, subprocess.SubprocessError) as error:
        chromium.close()
        reason = (
            "No Chromium could be started or downloaded. Install Chromium or Chrome, or set "
            f"MSLAB_CHROMIUM to its path. ({str(error).splitlines()[0]})"
        )
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class Server:
    """A command that serves until the `with` block ends. It is ready once it prints `ready`."""

    def __init__(self, command, scratch, ready, **settings):
        self.log, self.ready = scratch / f"server-{time.time_ns()}.log", ready
        environment = os.environ | settings
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each kernel compiles mslab anew
        with self.log.open("wb") as file:
            self.process = subprocess.Popen(
                command, cwd=scratch, env=environment, stdout=file, stderr=file
            )

    def wait(self):
        deadline = time.monotonic() + PATIENCE
        while True:
            text = self.log.read_text(encoding="utf-8", errors="replace")
            assert self.process.poll() is None and time.monotonic() < deadline, text
            if found := re.search(self.ready, text):
                return found[0]
            time.sleep(0.1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is not None:
            return
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            for child in psutil.wait_procs(children, timeout=2)[1]:
                child.kill()


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def jupyter(command, home, folder):
    """A Jupyter server that keeps all of its own in `home`, and lets a test reach `jupyterapp`."""
    (home / "config").mkdir(parents=True)
    config = '{"LabApp": {"expose_app_in_browser": true}}'
    (home / "config" / "jupyter_server_config.json").write_text(config)
    (home / "config" / "jupyter_lab_config.json").write_text(config)
    return Server(
        [*command, folder, "--no-browser", "--port", str(*free_ports(1))],
        home,
        r"http://127\.0\.0\.1:\d+/\S+token=\w+(?=\s)",
        IPYTHONDIR=str(home / "ipython"),
        JUPYTER_CONFIG_DIR=str(home / "config"),
        JUPYTER_DATA_DIR=str(home / "data"),
        JUPYTER_PATH=str(home / "data"),
        MSLAB_JOBS_DIR=str(home / "jobs"),
        PYTHONUTF8="1",
    )


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    """`mslab lab`: its home, its folder and its address."""
    home = tmp_path_factory.mktemp("lab")
    # Another Python's kernel of the same name, which the course must not pick.
    other = home / "data" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text('{"argv": ["another-python"], "display_name": "Other"}')
    mslab, folder = (
        shutil.which("mslab", path=Path(sys.executable).parent),
        home / "my lessons 课程",
    )
    with jupyter([mslab, "lab"], home, folder) as server:
        url = server.wait()
        assert {path.name for path in folder.glob("*.ipynb")} == lessons().keys()
        yield home, folder, url


class Lab:
    """A page that shows the JupyterLab at `url`, which serves `folder`."""

    def __init__(self, context, home, folder, url):
        self.home, self.folder, self.url, self.scratch = home, folder, url, home
        self.outside_requests, self.errors = [], []
        context.set_default_timeout(PATIENCE * 1000)
        context.add_init_script(CALM)
        self.page = context.new_page()
        self.page.on("request", self._asked)
        self.page.on("pageerror", lambda e: "blob:" in e.stack and self.errors.append(e.stack))

    def _asked(self, request):
        origin = re.match(r"https?://[^/]+/", request.url)
        if origin and not self.url.startswith(origin[0]):
            self.outside_requests.append(request.url)

    def start(self):
        """Arrive at the address that the server prints."""
        self.page.goto(self.url.replace("?", "?reset&"))
        expect(self.page.locator(".mslab-contents")).to_be_visible()

    def load(self, name):
        """Load the page anew, with the notebook `name`, and wait for its kernel."""
        self.page.goto(self.url.replace("?", f"/tree/{name}?reset&"))
        self.wait_until_idle()

    def open(self, name, kernel=True):
        """Show the notebook `name` in place of any other. A kernel is new, and waited for."""
        self.page.evaluate(CLOSE_ALL)
        choice = {} if kernel else {"kernelPreference": {"shouldStart": False}}
        self.command("docmanager:open", path=name, **choice)
        if kernel:
            self.wait_until_idle()

    def new_notebook(self, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.folder / "scratch.ipynb")
        self.open("scratch.ipynb")

    def command(self, name, **arguments):
        run = "async ([name, given]) => void (await jupyterapp.commands.execute(name, given))"
        self.page.evaluate(run, [name, arguments])

    def run(self, what="all-cells"):
        """Begin what the Run menu offers, as in "cell" or "all-above"."""
        self.page.evaluate(f"void jupyterapp.commands.execute('notebook:run-{what}')")

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", re.compile(name))

    def wait_until_idle(self):
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("| Idle")

    def menu(self, *path):
        self.page.locator(".lm-MenuBar-itemLabel").get_by_text(path[0], exact=True).click()
        for item in path[1:]:
            self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def save(self, name):
        """Save the open notebook and read it back from the disk."""
        self.command("docmanager:save")
        return nbformat.read(self.folder / name, 4)

    def restart_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")

    def export(self):
        """Export to HTML with the dialog's defaults, and give a page that shows the file."""

        def offered():  # the menu is filled once the server has listed its formats
            self.page.keyboard.press("Escape")
            self.menu("File", "Save and Export Notebook As")
            self.page.wait_for_timeout(500)
            return html.is_visible() or self.page.keyboard.press("Escape")

        html = self.page.locator(".lm-Menu-itemLabel").get_by_text("HTML", exact=True)
        self.wait_for(offered)
        with self.page.expect_download() as download:
            html.click()
            self.page.locator(".jp-Dialog .jp-mod-accept").click()
        download.value.save_as(path := self.scratch / "exported.html")
        page = self.page.context.new_page()
        page.goto(path.as_uri())
        return page

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            self.page.wait_for_timeout(100)
        return result

    def hand_out(self, earlier=None):
        """Empty the folder, let `earlier(folder)` fill it, and do what `mslab lab` does first."""
        # The contents page hands lessons out too, so any request of its must be over first.
        self.page.evaluate("async () => void (await fetch('/mslab/contents'))")
        for path in self.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if earlier:
            earlier(self.folder)
        hand_out(lessons(), self.folder)
        with self.page.expect_response("**/mslab/contents*"):
            self.page.dispatch_event("#mslab-contents", "pointerenter")  # so that it looks again


@pytest.fixture
def lab(chromium, browser, course, tmp_path, request):
    """The course at its contents page. A test fails if it asks another server, or a view throws."""
    lab, chromium.lab, failures = chromium.lab, None, request.session.testsfailed
    if lab is None:
        lab = Lab(browser.new_context(viewport=VIEWPORT), *course)
        lab.start()
        lab.page.evaluate(CLOSE_ALL)  # the kernels of a page that has gone
    lab.scratch = tmp_path
    lab.hand_out()
    yield lab
    with ExitStack() as spoilt:
        spoilt.callback(lab.page.context.close)
        assert (lab.outside_requests, lab.errors) == ([], [])
        if request.session.testsfailed > failures:
            lab.page.screenshot(path=tmp_path / "last.png")
            return
        lab.page.evaluate(CLOSE_ALL)
        lab.page.set_viewport_size(VIEWPORT)
        chromium.lab = lab
        spoilt.pop_all()
