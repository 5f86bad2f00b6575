"""Writes an archive of what a release hands out and stores, for `test_released.py`.

Run it once for each release, with that release installed: `python record.py 0.1.tar.xz`.
"""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import mslab as ms
from mslab import nn
from mslab.cloud import jobs
from mslab_course.masters import lessons


def network():
    return nn.SequentialCell(
        nn.Conv2d(1, 2, 3),
        nn.BatchNorm2d(2),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(8, 3),
    )


def write_network():
    """After some training, so that no weight, statistic or moment has its first value."""
    ms.set_seed(7)
    net, x = network(), ms.Tensor(np.linspace(-1, 2, 64, dtype="f").reshape(4, 1, 4, 4))
    optimizer = nn.Adam(net.trainable_params(), 0.05)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
    with ms.Profiler(output_path="run"):
        for _ in range(3):
            step(x, ms.ops.ones((4, 3)))
    net.set_train(False)
    ms.save_checkpoint(net, "net.ckpt", append_dict={"epoch_num": 3})
    ms.export(net, x, file_name="net", file_format="MINDIR")
    np.savez("expected.npz", x=x.asnumpy(), y=net(x).asnumpy())


def write_job():
    os.environ["MSLAB_JOBS_DIR"] = "jobs"
    Path("code").mkdir()
    Path("code/train.py").write_text("print('epoch: 1 step: 5, loss is 0.25')\n")
    jobs.wait(jobs.submit("code", "train.py", train_url="out", hyperparameters={"lr": 0.1}))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(target, "w:xz") as archive:
        os.chdir(folder)
        for name, content in lessons().items():
            Path(name).write_bytes(content)
        write_network()
        write_job()
        for path in sorted(Path().rglob("*")):
            if path.is_file() and path.parts[0] not in ("code", "out"):
                if path.suffix in (".json", ".txt"):  # they name folders of this computer
                    text = path.read_text(encoding="utf-8").replace(folder, "/course")
                    path.write_text(text.replace(str(Path(__file__).parent), "/course"), "utf-8")
                archive.add(path)
