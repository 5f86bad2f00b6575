import os

import pytest
from jupyter_client import KernelManager

from classroom import AS_IF_RESTARTED
from mslab_course.lab import OwnKernel
from mslab_course.results import MIME_TYPE


class Kernel:
    def __init__(self, folder, notebook=None):
        self.manager = KernelManager(kernel_spec_manager=OwnKernel())
        environment = os.environ | {"JPY_SESSION_NAME": str(notebook or "")}
        self.manager.start_kernel(cwd=folder, env=environment)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def run(self, code):
        """The error that the code raised, if any, and the records that it displayed."""
        messages = []
        reply = self.client.execute_interactive(
            code, output_hook=messages.append, allow_stdin=False, stop_on_error=False, timeout=600
        )["content"]
        shown = [message["content"].get("data", {}) for message in messages]
        error = reply["status"] != "ok" and f"{reply.get('ename')}: {reply.get('evalue')}"
        self.text = "".join(data.get("text/markdown", "") for data in shown)
        self.printed = "".join(message["content"].get("text", "") for message in messages)
        return error, [data[MIME_TYPE] for data in shown if MIME_TYPE in data]

    def stop(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def _shared_kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("kernel"))
    yield kernel
    kernel.stop()


@pytest.fixture
def kernel(_shared_kernel, tmp_path):
    """It knows no name and has no history, and works in an empty folder."""
    error, _ = _shared_kernel.run(f"import os; os.chdir({str(tmp_path)!r}){AS_IF_RESTARTED}")
    assert not error
    return _shared_kernel


@pytest.fixture(scope="module")
def notebook_kernel(tmp_path_factory):
    """One kernel for a file of tests. It takes itself for that of `kernel.notebook`."""
    notebook = tmp_path_factory.mktemp("lessons") / "lesson.ipynb"
    kernel = Kernel(notebook.parent, notebook)
    kernel.notebook = notebook
    yield kernel
    kernel.stop()
