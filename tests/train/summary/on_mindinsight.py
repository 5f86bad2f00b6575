"""Have real MindInsight read a run that mslab records, and compare its answers with the run.

    python -m venv insight && insight/bin/pip install mindinsight==2.3.1 'numpy<2' 'marshmallow<4'
    python tests/train/summary/on_mindinsight.py insight/bin/mindinsight

It starts MindInsight's server on a free port of this computer, asks it what its pages ask, and
stops it. The expected values come from the arrays in memory, never from our own reader.
"""

import argparse
import io
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
from PIL import Image

import mslab as ms
import mslab_datasets
from mslab import nn, ops
from mslab.dataset import MnistDataset, transforms, vision
from mslab.train import LambdaCallback, SummaryCollector

STEPS, RATE = (1, 10, 20, 30), 0.1


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.fc = nn.Conv2d(1, 4, 5), nn.MaxPool2d(2, 2), nn.Dense(784, 10)
        self.tensor = ops.TensorSummary()

    def construct(self, x):
        self.tensor("middle", x[0, 0, 12:16])
        return self.fc(self.pool(ops.relu(self.conv(x))).flatten(start_dim=1))


def record(folder, mode):
    """Train, and give the loss, the batch and the weights of each step, and the accuracy."""
    ms.set_context(mode=mode)
    data = MnistDataset(f"{mslab_datasets.mnist()}/train", num_samples=8 * STEPS[-1])
    data = data.map([vision.Rescale(1 / 255, 0), vision.HWC2CHW()], "image")
    data = data.map(transforms.TypeCast(ms.int32), "label").batch(8)
    net = Net()

    def weights():
        return {each.name: each.asnumpy().copy() for each in net.trainable_params()}

    def keep(run):
        args = run.original_args()
        batch = args.train_dataset_element[0].asnumpy().copy()
        steps.append({"loss": float(args.net_outputs), "batch": batch, "weights": weights()})

    steps = [{"weights": weights()}]
    model = ms.Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params(), RATE), {"accuracy"})
    collector = SummaryCollector(folder, custom_lineage_data={"channels": 4})
    model.train(1, data, callbacks=[collector, LambdaCallback(on_train_step_end=keep)])
    return steps, model.eval(data, callbacks=collector)["accuracy"]


class Server:
    def __init__(self, port, run):
        self.base, self.run = f"http://127.0.0.1:{port}/v1/mindinsight", f"./{run}"

    def raw(self, path, body=None, **query):
        address = f"{self.base}/{path}?{urlencode({'train_id': self.run} | query)}"
        with build_opener(ProxyHandler({})).open(address, body, timeout=60) as reply:
            return reply.read()

    def get(self, path, body=None, **query):
        return json.loads(self.raw(path, body, **query))

    def wait(self):
        """It loads the files in the background, the evaluation's last."""
        for _ in range(180):
            try:
                if self.get("datavisual/scalar/metadata", tag="accuracy/eval/scalar")["metadatas"]:
                    return
            except OSError:
                pass
            time.sleep(1)
        raise SystemExit("MindInsight did not load the run.")


def check_scalars(server, steps, accuracy):
    wanted = {
        "loss/auto": {step: steps[step]["loss"] for step in STEPS},
        "learning_rate/auto": dict.fromkeys(STEPS, RATE),
        "accuracy/eval": {STEPS[-1]: accuracy},
    }
    for tag, values in wanted.items():
        got = server.get("datavisual/scalar/metadata", tag=f"{tag}/scalar")["metadatas"]
        assert {p["step"]: p["value"] for p in got} == {s: np.float32(values[s]) for s in values}
    return f"{sum(map(len, wanted.values()))} scalars"


def check_histograms(server, steps, _):
    count = 0
    for name in steps[0]["weights"]:
        after, before = ([steps[s - back]["weights"][name] for s in STEPS] for back in (0, 1))
        gradients = [(old - new) / RATE for old, new in zip(before, after, strict=True)]  # SGD
        for suffix, arrays in {"auto": after, "gradient": gradients}.items():
            got = server.get("datavisual/histograms", tag=f"{name}/{suffix}/histogram")
            assert tuple(each["step"] for each in got["histograms"]) == STEPS
            for histogram, array in zip(got["histograms"], arrays, strict=True):
                # It regroups all steps into common buckets, and rounds their counts up.
                left, width, counts = np.array(histogram["buckets"]).T
                running = np.cumsum(counts)
                assert array.size <= running[-1] <= array.size + len(counts)
                for share in (0.1, 0.5, 0.9):
                    middle = (left + width / 2)[np.searchsorted(running, share * running[-1])]
                    slack = len(counts) / array.size
                    low, high = np.quantile(array, np.clip([share - slack, share + slack], 0, 1))
                    assert low - 2 * width[0] <= middle <= high + 2 * width[0], (name, suffix)
                count += 1
    return f"{count} histograms"


def check_images(server, steps, _):
    for step in STEPS:
        png = server.raw("datavisual/image/single-image", tag="input_data/auto/image", step=step)
        wanted = (np.hstack(steps[step]["batch"][:, 0]) * 255).round()
        np.testing.assert_array_equal(np.array(Image.open(io.BytesIO(png))), wanted)
    return f"{len(STEPS)} images"


def check_tensor(server, steps, _):
    got = server.get(
        "datavisual/tensors", tag="middle/tensor", step=10, dims="[:,:]", detail="data"
    )
    data = got["tensors"][0]["values"][0]["value"]["data"]
    np.testing.assert_allclose(data, steps[10]["batch"][0, 0, 12:16], atol=1e-6)
    return "a tensor"


def check_graph(server, *_):
    names = [
        each["name"] for each in server.get("datavisual/graphs/nodes", name="Default")["nodes"]
    ]
    assert {"Default/conv-Conv2d", "Default/pool-MaxPool2d", "Default/fc-Dense"} <= {*names}, names
    return "the graph"


def check_lineage(server, _, accuracy):
    runs = server.get("lineagemgr/lineages", body=b"{}")["object"]
    (got,) = (each["model_lineage"] for each in runs if each["summary_dir"] == server.run)
    assert (got["network"], got["optimizer"], got["batch_size"]) == ("Net", "SGD", 8), got
    assert (got["metric"], got["user_defined"]) == ({"accuracy": accuracy}, {"channels": 4}), got
    return "the hyperparameters"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mindinsight", help="MindInsight's command, in its own environment")
    command = Path(parser.parse_args().mindinsight).absolute()
    os.environ["PATH"] = f"{command.parent}{os.pathsep}{os.environ['PATH']}"  # for its gunicorn
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    modes = {"graph": ms.GRAPH_MODE, "pynative": ms.PYNATIVE_MODE}
    checks = check_scalars, check_histograms, check_images, check_tensor, check_graph, check_lineage
    with tempfile.TemporaryDirectory() as folder:
        runs = {name: record(Path(folder, "runs", name), mode) for name, mode in modes.items()}
        places = ["--summary-base-dir", f"{folder}/runs", "--workspace", f"{folder}/logs"]
        subprocess.run([command, "--version"], check=True)
        subprocess.run([command, "start", "--port", port, *places], check=True)
        try:
            for name, run in runs.items():
                server = Server(port, name)
                server.wait()
                print(f"{name}: it read", ", ".join(check(server, *run) for check in checks))
        finally:
            subprocess.run([command, "stop", "--port", port])


if __name__ == "__main__":
    main()
