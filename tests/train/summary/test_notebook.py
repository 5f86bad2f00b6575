"""As learners meet it: under MindSpore's names, and across the cells of a notebook."""

from jupyter_client import KernelManager

from mslab_course.lab import OwnKernel
from train.summary.parts import graphs, values

CELLS = [
    "%load_ext mslab",
    """
import numpy as np
import mindspore as ms
from mindspore import Profiler, SummaryCollector, SummaryRecord, nn
from mindspore.ops.operations import ScalarSummary
from mindspore.profiler import Profiler, ProfilerActivity, ProfilerLevel, profile, schedule
from mindspore.train.callback import SummaryCollector
from mindspore.train.summary import SummaryRecord
from mindspore.train.summary.summary_record import SummaryRecord

net = nn.Dense(2, 1)
model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
arrays = np.ones((8, 2), np.float32), np.ones((8, 1), np.float32)
data = ms.dataset.NumpySlicesDataset(arrays, ["x", "y"]).batch(2)
""",
    "profiler, record = Profiler(output_path='run'), SummaryRecord('run', network=net)",
    "model.train(1, data)\nScalarSummary()('one', ms.Tensor(1.0))",
    "profiler.analyse()\nrecord.record(1)\nrecord.close()",
    "model.train(1, data)\nassert profiler.results['steps'] == 4, profiler.results",
    "assert 'Cell In[2], line' in profiler.table('line')",
]


def test_what_one_cell_starts_goes_on_in_the_next(tmp_path):
    manager = KernelManager(kernel_spec_manager=OwnKernel())
    manager.start_kernel(cwd=tmp_path)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        for cell in CELLS:
            reply = client.execute_interactive(cell, timeout=300)["content"]
            assert reply["status"] == "ok", reply
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert values(tmp_path / "run") == {"one": {1: 1}} and len(graphs(tmp_path / "run")) == 1
