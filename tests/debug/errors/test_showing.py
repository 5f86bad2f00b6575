"""Explanations appear in scripts and notebooks, and working one out changes nothing."""

import copy
import logging
import os
import pickle
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import mslab as ms
from mslab import Tensor, nn, ops
from mslab._base.seed import generator
from mslab.debug import explain
from mslab.debug.errors.showing import report

NETWORK = """\
class Net(ms.nn.Cell):
    def __init__(self, size):
        super().__init__()
        self.flatten = ms.nn.Flatten()
        self.fc = ms.nn.Dense(size, 2)
    def construct(self, x):
        print("running")
        x = self.flatten(x)
        return self.fc(x)
"""
FAILING = "net = Net(10)\nnet(ms.ops.ones((2, 3, 4)))\n"


def script(tmp_path, source, *command, given="", **environment):
    (tmp_path / "学习.py").write_text(source, encoding="utf-8")
    return subprocess.run(
        [sys.executable, "-X", "utf8", *command, "学习.py"],
        cwd=tmp_path, env=os.environ | environment, input=given,
        capture_output=True, encoding="utf-8", timeout=120,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("name", "command"), [("mindspore", ["-m", "mslab", "run"]), ("mslab", [])]
)
def test_in_a_script(tmp_path, name, command):
    done = script(tmp_path, f"import {name} as ms\n{NETWORK}{FAILING}", *command)
    assert (done.returncode, done.stdout) == (1, "running\n")
    assert "ValueError: Dense has in_channels=10" in done.stderr
    assert '学习.py", line 11:\n    net = Net(10)\n              ^^\n' in done.stderr
    assert done.stderr.endswith("    net = Net(3 * 4)\n")
    assert "calling.py" not in done.stderr


def test_the_switch_shows_all_frames(tmp_path):
    done = script(tmp_path, f"import mslab as ms\n{NETWORK}{FAILING}", MSLAB_SHOW_FRAMES="1")
    assert done.stderr.startswith("Traceback (most recent call last):")
    assert "calling.py" in done.stderr


def test_post_mortem_in_pdb(tmp_path):
    source = f"import mindspore as ms\n{NETWORK}{FAILING}"
    given = "continue\np shape\nwhere\nquit\nquit\n"
    done = script(tmp_path, source, "-m", "mslab", "run", "-m", "pdb", given=given)
    assert "(Pdb) (2, 12)" in done.stdout
    assert "return self.fc(x)" in done.stdout


def test_in_a_notebook():
    manager, client = start_new_kernel(startup_timeout=120)

    def run(code, typed=()):
        outputs, typed = [], list(typed)
        client.execute_interactive(
            code, timeout=120, allow_stdin=True,
            output_hook=lambda message: outputs.append(message["content"]),
            stdin_hook=lambda _: client.input(typed.pop(0)),
        )  # fmt: skip
        texts = [text for each in outputs for text in each.get("traceback", [each.get("text", "")])]
        names = [each["ename"] for each in outputs if "ename" in each]
        return names, re.sub(r"\x1b\[[\d;]*m", "", "\n".join(texts))

    try:
        run("import mslab as ms")
        run(f"%time pass\n{NETWORK}")
        run("width = 10")
        names, text = run(FAILING.replace("10", "width"))
        assert names == ["ValueError"]
        assert "Cell In[2], line 10, in construct" in text
        assert "The cause is in Cell In[3], line 1:\n    width = 10" in text
        assert text.count("running\n") == 1
        assert "interactiveshell" not in text
        assert "calling.py" not in text
        assert "(2, 12)" in run("%debug", ["p shape", "quit"])[1]
        assert "calling.py" in run("ms.debug.show_frames()\n%tb")[1]

        run("ms.debug.show_frames(False)\n%load_ext mslab\nimport mindspore")
        run("mindspore.set_context(mode=mindspore.GRAPH_MODE)\nimport numpy as np")
        run("x = mindspore.Tensor(np.ones((2, 10)))")
        assert "np.ones((2, 10)), mindspore.float32)" in run("net(x)")[1].replace(
            "ms.", "mindspore."
        )
        assert "folded" not in run("1 / 0")[1]
        notice = run("@ms.jit\ndef f(x):\n    return x * float(x.sum())\nf(x)")[1]
        assert re.search(r"Cell In\[\d+\], line 3", notice)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def caught(function, *args):
    with pytest.raises(Exception) as info:
        function(*args)
    return info.value


CALLS, TOTALS = [], {"count": 0}
STREAM = np.random.default_rng(0)


class Busy(nn.Cell):
    """Changes all that it can, and then fails."""

    runs = 0

    def __init__(self):
        super().__init__()
        self.norm, self.drop, self.fc = nn.BatchNorm1d(4), nn.Dropout(p=0.5), nn.Dense(5, 2)
        self.steps = ms.Parameter(Tensor(0.0))
        self.calls, self.seen = 0, {"shapes": []}

    def construct(self, x):
        global LAST
        LAST = object()
        print("printed")
        print("warned", file=sys.stderr)
        logging.getLogger("network").warning("logged")
        ops.Print()("from an op")
        Busy.runs += 1
        self.calls += 1
        self.seen["shapes"].append(x.shape)
        CALLS.append(random.random() + np.random.rand() + STREAM.random())
        TOTALS["count"] += 1
        ops.assign_add(self.steps, Tensor(1.0))
        return self.fc(self.drop(self.norm(x.squeeze(1))))


def test_explaining_changes_nothing(capfd, caplog):
    net = Busy().set_train()
    error = caught(net, ops.randn(3, 1, 4))

    def state():
        streams = STREAM, generator()
        return repr((
            [each.asnumpy() for each in net.get_parameters()], net.calls, net.seen, Busy.runs, LAST,
            CALLS, TOTALS, random.getstate(), np.random.get_state()[1].tobytes(),
            np.random.get_state()[2], [each.bit_generator.state for each in streams],
            len(caplog.records), error.args, error.__traceback__,
        ))  # fmt: skip

    before, _ = state(), capfd.readouterr()
    assert [len(stages) for stages in explain(error).history] == [2]  # so it was replayed
    assert state() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("way", ["open", "write", "print", "nonlocal"])
def test_what_cannot_be_undone_is_not_repeated(tmp_path, way):
    path, fc, count = tmp_path / "log.txt", nn.Dense(5, 2), 0
    with path.open("a") as log:

        def opening():
            with open(path, "a") as file:
                file.write("once\n")

        def counting():
            nonlocal count
            count += 1
            log.write("once\n" * (count == 1))

        actions = {
            "open": opening,
            "write": lambda: log.write("once\n"),
            "print": lambda: print("once", file=log),
            "nonlocal": counting,
        }

        class Net(nn.Cell):
            def construct(self, x):
                actions[way]()
                return fc(x)

        text = str(explain(caught(Net(), ops.ones((3, 4)))))
    assert (path.read_text(), count) == ("once\n", way == "nonlocal")
    assert "in_channels must be 4" in text


def test_a_breakpoint_stops_only_once(monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(1))

    class Net(nn.Cell):
        def construct(self, x):
            breakpoint()
            return x.reshape(-1, 5)

    assert "put 4 here" in explain(caught(Net(), ops.ones((3, 4)))).fix
    assert stops == [1]


def test_a_deep_network_still_fits_on_a_screen():
    layers = [nn.Dense(size, size + 1) for size in range(4, 60)]
    found = explain(caught(nn.SequentialCell(*layers, nn.Dense(7, 2)), ops.ones((3, 4))))
    assert len(found.history[0]) == 57
    assert len(str(found).splitlines()) <= 25
    assert "(3, 4)   the input\n    ... " in str(found)
    assert "(3, 60)" in str(found)


def test_copies_of_a_cell_know_where_it_was_made():
    original = nn.Dense(5, 2)
    for each in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert "original = nn.Dense(4, 2)" in explain(caught(each, ops.ones((3, 4)))).mended


def test_code_without_source():
    error = caught(exec, "nn.Dense(5, 2)(ops.ones((3, 4)))", {"nn": nn, "ops": ops})
    assert "in_channels must be 4" in str(explain(error))


def test_the_learners_own_errors_and_their_chain():
    from mslab.debug.errors.showing import report

    class Net(nn.Cell):
        def construct(self, x):
            try:
                return x.reshape(7)
            except ValueError as error:
                raise KeyError("mine") from error

    text = report(caught(Net(), ops.ones(3)))
    assert text.index("ValueError: A tensor") < text.index("KeyError: 'mine'")
    assert report(caught(lambda: 1 / 0)) is None
    assert report(KeyboardInterrupt()) is None


def test_explain_takes_the_error_at_hand():
    try:
        nn.Dense(2.5, 3)
    except TypeError:
        assert "nn.Dense(2.5, 3)" in explain().cause.text
    assert str(explain(ValueError("never raised"))).endswith("ValueError: never raised")
    with pytest.raises(TypeError, match="takes an exception"):
        explain("text")


def test_an_interrupt_names_the_learners_line_and_no_more():
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        ms.grad(interrupt)(ms.Tensor(1.0))
    assert report(caught.value).splitlines()[1:] == [
        "    raise KeyboardInterrupt",
        "Networks keep what they have learnt so far.",
    ]


def test_explaining_takes_nothing_from_an_iterator():
    class Noisy(nn.Dense):
        def construct(self, x):
            return super().construct(x + next(self.noise))

    net = Noisy(3, 2)
    net.noise = iter(range(100))
    with pytest.raises(ValueError) as raised:
        net(ops.ones((2, 4)))
    assert "in_channels" in str(explain(raised.value)) and next(net.noise) == 1


def test_a_branch_that_did_not_run_is_not_blamed():
    def build(small):
        if small:  # noqa: SIM108
            size = 3
        else:
            size = 300
        return nn.Dense(size, 2)

    with pytest.raises(ValueError) as raised:
        build(True)(ops.ones((2, 4)))
    assert "nn.Dense(size, 2)" in explain(raised.value).cause.text
