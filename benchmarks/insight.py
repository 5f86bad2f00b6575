"""How long the viewer takes to open many runs or a long one, and TensorBoard on the same numbers.

    python -m venv tb && tb/bin/pip install tensorboard 'setuptools<81'
    python benchmarks/insight.py --tensorboard tb/bin/tensorboard

`started` runs from the command until the server answers. `numbers` runs from then until it has
given the curve of every run, up to the last step. `page` is the viewer's alone: on a server just
started, Chromium from asking for the page until every run is read and the chart is drawn.
"""

import argparse
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

import mslab as ms
from mslab import nn
from mslab.formats import protobuf
from mslab.formats.summary.events import frame, messages
from mslab.train import Model, SummaryCollector

TAG = "loss/auto"
THEIR_MESSAGES = {
    "Event": "1 double wall_time, 2 int64 step, 3 string version, 5 Summary summary",
    "Summary": "1 Value* value",
    "Value": "1 string tag, 2 float scalar_value",
}
DRAWN = """() => document.querySelector(".mslab-plot .mslab-smooth")
    && !document.querySelector("[role=status]").textContent.includes("reading")"""


def write_scalars(folder, runs, points):
    theirs = protobuf.messages("tensorboard", THEIR_MESSAGES)
    formats = [
        ("ours", "events.out.events.summary.1.0.host_MS", messages().Event, "MindSpore.Event:1"),
        ("theirs", "events.out.tfevents.1.host", theirs.Event, "brain.Event:2"),
    ]
    for run in range(runs):
        noise = np.random.default_rng(run).random(points)
        losses = (2 * np.exp(-5 * np.arange(points) / points) + 0.2 * noise).tolist()
        for side, name, event, version in formats:
            (folder / side / f"run{run}").mkdir(parents=True)
            with open(folder / side / f"run{run}" / name, "wb") as file:
                file.write(frame(event(wall_time=1e9, version=version).SerializeToString()))
                message = event(summary={"value": [{"tag": TAG}]})
                for step, loss in enumerate(losses, 1):
                    message.wall_time, message.step = 1e9 + step, step
                    message.summary.value[0].scalar_value = loss
                    file.write(frame(message.SerializeToString()))


def write_trainings(folder, runs, steps):
    """Copies of all that SummaryCollector records by default of a LeNet."""
    net = nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )
    x, y = np.random.rand(40, 1, 32, 32).astype(np.float32), np.arange(40, dtype=np.int32) % 10
    data = ms.dataset.NumpySlicesDataset({"x": x, "y": y}).batch(4)
    model = Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params(), 0.01))
    model.train(steps // 10, data, callbacks=[SummaryCollector(str(folder / "ours" / "run0"))])
    for run in range(1, runs):
        shutil.copytree(folder / "ours" / "run0", folder / "ours" / f"run{run}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def fetch(address, request=None):
    body = None if request is None else json.dumps(request).encode()
    asked = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as response:
        return json.load(response)


def seconds_until(ready):
    start = time.perf_counter()
    while time.perf_counter() - start < 600:
        with suppress(urllib.error.URLError, ConnectionError):
            if ready():
                return time.perf_counter() - start
        time.sleep(0.05)
    raise TimeoutError("The server gave no full answer in ten minutes.")


@contextmanager
def viewer(folder):
    port, command = free_port(), [sys.executable, "-m", "mslab", "insight"]
    start = time.perf_counter()
    given = ["--summary-base-dir", folder, "--port", port]
    address = subprocess.check_output([*command, "start", *given], text=True).split()[2]
    try:
        yield address, time.perf_counter() - start
    finally:
        subprocess.run([*command, "stop", "--port", port], check=True, stdout=subprocess.DEVNULL)


def time_ours(folder, names, last, browser):
    with viewer(folder) as (address, started):

        def complete():
            reply = fetch(address.replace("/?", "/ask?"), {"chosen": names})
            lines = reply["data"]["charts"][0]["lines"]
            return [line["step"][-1] for line in lines] == [last] * len(names)

        numbers = seconds_until(complete)
    with viewer(folder) as (address, _), browser.new_page() as page:
        start = time.perf_counter()
        page.goto(address)
        page.wait_for_function(DRAWN, timeout=600_000)
        return {"started": started, "numbers": numbers, "page": time.perf_counter() - start}


def time_theirs(program, folder, names, last):
    port, waiting = free_port(), list(names)
    address = f"http://127.0.0.1:{port}/data"

    def complete():
        while waiting:
            points = fetch(f"{address}/plugin/scalars/scalars?tag={TAG}&run={waiting[-1]}")
            if not points or points[-1][1] != last:
                return False
            waiting.pop()
        return True

    command = [program, "--logdir", folder, "--host", "127.0.0.1", "--port", port]
    server = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        started = seconds_until(lambda: fetch(f"{address}/environment"))
        return {"started": started, "numbers": seconds_until(complete)}
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()
        server.wait()


def report(case, name, rounds):
    medians = (
        f"{key} {statistics.median(each[key] for each in rounds):5.2f} s" for key in rounds[0]
    )
    print(f"{case:34}{name:13}{'   '.join(medians)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tensorboard", metavar="PROGRAM")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is given")
    given = parser.parse_args()
    cases = [
        ("100 runs of 10,000 points", write_scalars, 100, 10_000),
        ("1 run of 1,000,000 points", write_scalars, 1, 1_000_000),
        ("100 LeNet runs of 1,880 steps", write_trainings, 100, 1880),
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for case, write, runs, steps in cases:
            with tempfile.TemporaryDirectory() as scratch:
                write(Path(scratch), runs, steps)
                ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
                names, rounds = [f"run{run}" for run in range(runs)], range(given.rounds)
                report(case, "mslab", [time_ours(ours, names, steps, browser) for _ in rounds])
                if given.tensorboard and theirs.exists():
                    times = [time_theirs(given.tensorboard, theirs, names, steps) for _ in rounds]
                    report(case, "TensorBoard", times)


if __name__ == "__main__":
    main()
