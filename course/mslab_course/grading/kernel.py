"""nbval's kernel, started in the sandbox and watched from outside it."""

import hmac
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from queue import Empty
from typing import Any

import zmq
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.connect import write_connection_file
from nbval.kernel import RunningKernel

from mslab._base.translation import (
    VARIABLE,
    tr_later,
)
from mslab_course.exercise import without_temporary_names
from mslab_course.grading import examiner, sandbox
from mslab_course.grading.job import MB, GradingJob, Refusal
from mslab_course.grading.watch import INTERVAL, Stopped, Watchdog

_START_SECONDS = 120


class Kernel(RunningKernel):
    """nbval sends the code and awaits the reply. A reply alone earns nothing: see `examine`."""

    def __init__(self, client: Any, watch: Watchdog, key: str, halt: threading.Event) -> None:
        self.kc, self.watch, self.key, self.halt = client, watch, key, halt
        self.reply: dict[str, Any] = {}

    def run(self, code: str) -> str:
        """Run some code, and return the error that it raised, if any."""
        try:
            self.await_reply(self.execute_cell_input(code, allow_stdin=False))
        except (ValueError, LookupError, TypeError, AttributeError, RuntimeError):
            raise Stopped(tr_later("The code broke the kernel's messages.")) from None
        if self.reply["status"] == "ok":
            return ""
        error = f"{self.reply.get('ename')}: {self.reply.get('evalue')}"[:1000]
        return without_temporary_names(error)

    def examine(self, request: dict[str, Any]) -> dict[str, Any]:
        """The examiner's reply to this very request, which only its signature vouches for."""
        text = json.dumps(request | {"once": secrets.token_hex(8)})
        self.run(f"{examiner.ENTRY}({text!r}, {examiner.signature(self.key, text)!r})")
        match self.reply.get("payload"):
            case [*_, {"reply": str(reply), "signed": str(signed)}] if (reply + signed).isascii():
                if hmac.compare_digest(signed, examiner.signature(self.key, text, reply)):
                    return json.loads(reply)
        raise Stopped(tr_later("The code kept the check from giving a verdict."))

    def get_message(self, stream: str, timeout: float | None = None) -> dict[str, Any]:
        """Wait for a reply within the limits, throwing the output away as it comes."""
        shell, iopub = self.kc.shell_channel.socket, self.kc.iopub_channel.socket
        while not self.halt.is_set():
            ready, _, _ = zmq.select([shell, iopub], [], [], INTERVAL)
            if iopub in ready:
                parts = iopub.recv_multipart()
                self.watch.output += len(parts[-1]) * parts[0].startswith(b"stream")
            self.watch.look()
            if shell in ready:
                try:
                    message = self.kc.get_shell_msg(timeout=0)
                except Empty:
                    continue
                self.reply = message["content"]
                return message
        raise KeyboardInterrupt


@contextmanager
def started(job: GradingJob, halt: threading.Event) -> Iterator[Kernel]:
    """A fresh kernel. Afterwards none of its processes or files is left."""
    if job.contain:
        sandbox.demand()  # here too, since a worker may join a cluster at any time
    key = secrets.token_hex(32)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(_scratch_folder())).resolve()
        draws = any("matplotlib" in step.code or "widgets" in step.code for step in job.steps)
        environment = sandbox.prepare(scratch, job.files, draws) | {VARIABLE: job.language}
        connection, client = _client(scratch, stack)
        command = [sys.executable, "-P", "-c", f"import {examiner.__name__} as e; e.main()"]
        if job.contain:
            command = sandbox.wrapped(command, scratch, job.secrets)
        elif os.name == "posix":
            environment["JPY_PARENT_PID"] = str(os.getpid())  # it ends if the grader is killed
        log = stack.enter_context(open(scratch / "log", "w+b"))
        process = subprocess.Popen(
            command,
            cwd=scratch / "work",
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
        watch = Watchdog(process, scratch, replace(job.limits, seconds=_START_SECONDS))
        stack.callback(watch.end_all, job.contain)
        kernel = Kernel(client, watch, key, halt)
        settings = {"connection": connection, "key": key, "rlimits": _backstops(job)}
        try:
            assert process.stdin
            with process.stdin:
                process.stdin.write(json.dumps(settings).encode() + b"\n")
            kernel.examine({"keep": []})
        except (Stopped, OSError) as error:
            log.seek(0)
            said = log.read(100_000).decode(errors="replace").strip()[-500:]
            problem = tr_later("a kernel did not start. {error}")
            raise Refusal(problem.format(error=f"{error} {said}".strip())) from None
        watch.limits = job.limits
        watch.reset()
        yield kernel


def _scratch_folder() -> tempfile.TemporaryDirectory:
    # The path of a Unix socket has about 100 bytes at most.
    too_long = os.name == "posix" and len(os.fsencode(Path(tempfile.gettempdir()).resolve())) > 70
    parent = "/tmp" if too_long else None
    return tempfile.TemporaryDirectory(prefix="mslab-", dir=parent, ignore_cleanup_errors=True)


def _client(scratch: Path, stack: ExitStack) -> tuple[str, BlockingKernelClient]:
    """Sockets in the scratch folder need no network. Windows has to use loopback."""
    transport, ip = ("ipc", str(scratch / "k")) if os.name == "posix" else ("tcp", "127.0.0.1")
    file, info = write_connection_file(
        str(scratch / "k.json"), ip=ip, transport=transport, key=secrets.token_hex(16).encode()
    )
    context = zmq.Context()
    stack.callback(context.destroy, linger=0)
    context.setsockopt(zmq.MAXMSGSIZE, 16 * MB)  # with the next, a bound on what we hold
    context.setsockopt(zmq.RCVHWM, 8)
    context.setsockopt(zmq.RECONNECT_IVL, 20)
    client = BlockingKernelClient(context=context)
    client.load_connection_info(info)
    return file, client


def _backstops(job: GradingJob) -> dict[str, int]:
    """The system's own limits, for what happens between two looks or after the grader's death."""
    checks = sum(step.judges for step in job.steps)
    return {
        "RLIMIT_DATA": 2 * job.limits.memory + 1024 * MB,
        "RLIMIT_FSIZE": 2 * job.limits.disk,
        "RLIMIT_CPU": int(_START_SECONDS + job.limits.seconds * (2 * checks + 1)),
        "RLIMIT_CORE": 0,
    }
