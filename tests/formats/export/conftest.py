import numpy as np
import onnx
import onnxruntime
import pytest

import mslab as ms
from formats.export import networks


def run_onnx(path, *inputs):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, networks.arrays(inputs), strict=True)))


def run_mindir(path, *inputs):
    return networks.arrays(ms.nn.GraphCell(ms.load(path))(*inputs))


class Exporter:
    """Exports to one format, and runs the file on what reads that format."""

    def __init__(self, folder, file_format):
        self.folder, self.format = folder, file_format
        self.path = str(folder / f"net.{file_format.lower()}")

    def export(self, net, *examples):
        ms.export(net, *examples, file_name=str(self.folder / "net"), file_format=self.format)

    def check(self, net, *inputs, rtol=0):
        got = (run_onnx if self.format == "ONNX" else run_mindir)(self.path, *inputs)
        for ours, theirs in zip(networks.arrays(net(*inputs)), got, strict=True):
            np.testing.assert_allclose(theirs, ours, rtol=rtol, atol=1e-5, strict=True)


@pytest.fixture(params=["ONNX", "MINDIR"])
def exporter(request, tmp_path):
    return Exporter(tmp_path, request.param)
