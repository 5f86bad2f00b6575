"""What a learner and a teacher do, through the real commands, where only Windows can go wrong."""

import json
import locale
import os
import re
import runpy
import subprocess
import sys
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import numpy as np
import psutil
import pytest
import requests

import classroom
import mslab as ms
import mslab_datasets
from mslab._base import files
from mslab.kernels.library import library

ROOT = Path(__file__).parents[2]
MSLAB = Path(sysconfig.get_path("scripts"), "mslab.exe")
TRAINING = """
import argparse, os
import mindspore as ms
from mindspore import dataset, nn

parser = argparse.ArgumentParser()
parser.add_argument("--data_url")
parser.add_argument("--train_url")
options = parser.parse_args()

def digits(part):
    data = dataset.MnistDataset(os.path.join(options.data_url, part))
    data = data.map([dataset.vision.Rescale(1 / 255, 0), dataset.vision.HWC2CHW()], "image")
    return data.map(dataset.transforms.TypeCast(ms.int32), "label").batch(32)

ms.set_seed(0)
ms.set_context(mode=ms.GRAPH_MODE)
net = nn.SequentialCell(
    nn.Conv2d(1, 8, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2),
    nn.Flatten(), nn.Dense(8 * 12 * 12, 10),
)
optimizer = nn.Adam(net.trainable_params(), 0.005)
model = ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"acc"})
model.train(2, digits("train"), ms.SummaryCollector(os.path.join(options.train_url, "记录")))
ms.save_checkpoint(net, os.path.join(options.train_url, "模型.ckpt"))
print("准确率", model.eval(digits("test"))["acc"])
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_chinese_name(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("作业 ")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MSLAB_JOBS_DIR", str(folder / "jobs"))


def run(*command, status=0):
    """What a command prints to a pipe, which has the system's code page."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="locale",
        errors="replace",
        timeout=600,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def as_printed(text):
    """A code page other than the Chinese one spells these letters as escapes."""
    return text.encode("mbcs", "backslashreplace").decode("mbcs")


@contextmanager
def running(*command):
    """A program's output, line by line. It ends with the block, and so does all that it started."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="locale"
    ) as process:
        try:
            yield process.stdout
        finally:
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(process.pid)
                for each in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        each.kill()


def accuracy(output):
    return float(re.search(re.escape(as_printed("准确率 ")) + r"([\d.]+)", output)[1])


def test_the_kernels_compile():
    assert library() is not None


def test_start_knows_how_deep_the_files_lie():
    start = runpy.run_path(str(ROOT / "start.py"))

    def deepest(*folders):
        return max(len(str(path)) for folder in folders for path in folder.rglob("*"))

    assert deepest(Path(sys.prefix)) <= len(sys.prefix) + start["DEEPEST_INSTALLED"]
    ours = [ROOT / name for name in ("mslab", "course", "widgets", "datasets")]
    assert deepest(*ours) <= len(str(ROOT)) + start["DEEPEST_OWN"]


def test_start_opens_the_course_in_the_computers_language(monkeypatch):
    monkeypatch.delenv("MSLAB_LANGUAGE", raising=False)
    with running(sys.executable, ROOT / "start.py", "课程", "--no-browser") as lines:
        address, token = next(line for line in lines if "?token=" in line).strip().split("lab?")
        with requests.Session() as browser:
            browser.trust_env = False  # no proxy
            assert browser.get(f"{address}lab?{token}", timeout=120).ok
            listing = browser.get(f"{address}api/contents?{token}", timeout=120).json()
            contents = browser.get(f"{address}mslab/contents?{token}", timeout=120).json()
    assert "00-first-network.ipynb" in [entry["name"] for entry in listing["content"]]
    is_chinese = locale.getencoding() == "cp936"  # as under `.ci/windows`
    assert ("用 MindSpore 学神经网络" in contents["html"]) == is_chinese


def test_a_program_trains_and_saves():
    Path("训练.py").write_text(TRAINING, encoding="utf-8")
    folders = f"--data_url={mslab_datasets.mnist()}", "--train_url=."
    assert accuracy(run(MSLAB, "run", "训练.py", *folders)) > 0.9
    assert ms.load_checkpoint("模型.ckpt")["4.weight"].shape == (10, 8 * 12 * 12)


def test_saving_over_a_checkpoint_that_another_program_reads(monkeypatch):
    def save(value):
        ms.save_checkpoint({"w": ms.Parameter(ms.Tensor([value]), name="w")}, "模型.ckpt")

    def stored(name):
        return ms.load_checkpoint(name)["w"].item()

    save(1.0)
    reader = "file = open('模型.ckpt', 'rb'); print(flush=True); import time; time.sleep({})"
    with running(sys.executable, "-c", reader.format(600)) as lines:
        lines.readline()
        monkeypatch.setattr(files, "PATIENCE", 0.1)
        with pytest.raises(PermissionError, match=r"another program.*模型 \(2\)\.ckpt"):
            save(2.0)
    assert (stored("模型.ckpt"), stored("模型 (2).ckpt")) == (1, 2)

    with running(sys.executable, "-c", reader.format(1)) as lines:
        lines.readline()
        monkeypatch.setattr(files, "PATIENCE", 120)
        save(3.0)
    assert stored("模型.ckpt") == 3
    assert sorted(os.listdir()) == ["模型 (2).ckpt", "模型.ckpt"]


def test_a_job_runs():
    classroom.write(Path(), {"代码/训练.py": TRAINING})
    places = "--data-url", mslab_datasets.mnist(), "--train-url", "结果"
    run(MSLAB, "job", "submit", "--code-dir", "代码", "--boot-file", "训练.py", *places)
    assert accuracy(run(MSLAB, "job", "logs", "job-1", "--follow")) > 0.9
    assert json.loads(Path("jobs/job-1/job.json").read_bytes())["state"] == "succeeded"
    assert np.isfinite(ms.load_checkpoint("结果/模型.ckpt")["4.weight"].asnumpy()).all()


def test_a_class_is_graded_but_not_uncontained_unasked():
    master = classroom.doubling("twice")
    classroom.write(
        Path(),
        {
            "第一章.ipynb": nbformat.writes(master),
            "名单.csv": "姓名,学号\r\n张伟,2024001\r\n李娜,2024002\r\n".encode("gbk"),
            "提交/张伟.ipynb": classroom.handed_in(master, "def twice(x):\n    return x + x"),
            "提交/李娜.ipynb": classroom.handed_in(master, "def twice(x):\n    return x * x"),
        },
    )
    grade = MSLAB, "grade", "提交", "--master", "第一章.ipynb", "--roster", "名单.csv"
    grade += "--csv", "成绩.csv", "--timeout", "120"
    assert "--no-sandbox" in run(*grade, status=1)
    assert not Path("成绩.csv").exists()
    run(*grade, "--no-sandbox")
    totals = {name: float(row["total"]) for name, row in classroom.rows("成绩.csv").items()}
    assert totals == {"张伟": 1, "李娜": 0}
