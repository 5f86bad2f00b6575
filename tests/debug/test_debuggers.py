"""Python's own ways of looking into `construct`: print, pdb, and JupyterLab's debugger."""

import subprocess
import sys

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

PATIENCE = 120
PROGRAM = """\
import mslab as ms
from mslab import nn

class Net(nn.Cell):
    def construct(self, x):
        doubled = x * 2
        {}
        return doubled + 1

net = Net()
print("result", {})
"""
CALL = "net(ms.Tensor([1.5, 2.5]))"
SHOWN = "Tensor(shape=[2], dtype=Float32, value= [ 3.00000000e+00,  5.00000000e+00])"


def run(folder, line, call, *options, typed=""):
    path = folder / "program.py"
    path.write_text(PROGRAM.format(line, call), encoding="utf-8")
    command = [sys.executable, *options, path]
    done = subprocess.run(command, input=typed, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (CALL, "[4. 6.]"),
        (f"ms.grad(net){CALL[3:]}", "[2. 2.]"),
        (f"record(net, {CALL[4:]}.outputs[0].array", "[4. 6.]"),
    ],
)
def test_print_and_breakpoint(tmp_path, call, result):
    call = call.replace("record", "__import__('mslab.debug').debug.record")
    line = "print('inside', doubled); breakpoint()"
    said = run(tmp_path, line, call, typed="p doubled\ncontinue\n")
    assert "inside [3. 5.]" in said
    assert "construct()" in said
    assert SHOWN in said
    assert f"result {result}" in said


def test_python_m_pdb(tmp_path):
    typed = "break 8\ncontinue\np doubled\ncontinue\nquit\n"
    said = run(tmp_path, "pass", CALL, "-m", "pdb", typed=typed)
    assert "(8)construct()" in said
    assert SHOWN in said
    assert "result [4. 6.]" in said


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.connection_file = str(tmp_path / "kernel.json")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(PATIENCE)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def test_debugpy_as_jupyterlab_drives_it(kernel):
    numbers = iter(range(1, 100))

    def ask(command, **arguments):
        request = {"type": "request", "seq": next(numbers), "command": command}
        message = kernel.session.msg("debug_request", request | {"arguments": arguments})
        kernel.control_channel.send(message)
        reply = kernel.get_control_msg(timeout=PATIENCE)["content"]
        assert reply["success"], reply
        return reply.get("body")

    def wait_for(wanted):
        while not wanted(content := kernel.get_iopub_msg(timeout=PATIENCE)["content"]):
            assert "evalue" not in content, content
        return content

    code = PROGRAM.format("pass", CALL)
    kernel.execute_interactive("import mslab", timeout=PATIENCE)  # slow once the debugger is on
    ask("initialize", adapterID="python", pathFormat="path", linesStartAt1=True)
    ask("attach")
    path = ask("dumpCell", code=code)["sourcePath"]
    ask("setBreakpoints", source={"path": path}, breakpoints=[{"line": 8}])
    ask("configurationDone")
    kernel.execute(code)
    thread = wait_for(lambda content: content.get("event") == "stopped")["body"]["threadId"]
    frame = ask("stackTrace", threadId=thread)["stackFrames"][0]
    assert (frame["name"], frame["line"]) == ("construct", 8)
    scope = ask("scopes", frameId=frame["id"])["scopes"][0]
    variables = ask("variables", variablesReference=scope["variablesReference"])["variables"]
    assert {each["name"]: each["value"] for each in variables}["doubled"] == SHOWN
    ask("continue", threadId=thread)
    wait_for(lambda content: "[4. 6.]" in content.get("text", ""))
    ask("disconnect", restart=False, terminateDebuggee=False)
