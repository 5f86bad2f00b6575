"""The set-up script's decisions. `.ci/run` runs it for real."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "start.py"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """A copy of the script whose `venv` and `pip` are logged, and fail where `faults` says."""
    (tmp_path / "pyproject.toml").write_text("first")
    spec = importlib.util.spec_from_file_location("start", shutil.copy(SCRIPT, tmp_path))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.log, module.faults = [], {}

    def call(command, cwd=None):
        module.log.append(command[2])
        module.VENV.mkdir(exist_ok=True)
        if (fault := module.faults.pop(command[2], 0)) is KeyboardInterrupt:
            raise fault
        return fault

    monkeypatch.setattr(subprocess, "call", call)
    module.works = lambda *_: module.VENV.exists()
    module.run = lambda *arguments, cwd=None: module.log.append(arguments[1]) or 0
    return module


def test_it_installs_only_what_is_missing(start):
    for arguments in ([], [], ["test"], []):
        start.main(arguments)
    (start.ROOT / "pyproject.toml").write_text("second")
    start.main([])
    lab, testing = "mslab_course.lab", ["mslab.kernels", "pytest"]
    assert start.log == ["venv", "pip", lab, lab, "pip", *testing, lab, "pip", lab]


@pytest.mark.parametrize(
    ("program", "fault", "message"),
    [
        ("venv", 1, "python3-venv"),
        ("pip", 1, "internet"),
        ("pip", KeyboardInterrupt, "interrupted"),
    ],
)
def test_a_failed_set_up_says_why_and_is_finished_next_time(start, program, fault, message):
    start.faults[program] = fault
    with pytest.raises(SystemExit, match=message):
        start.main([])
    start.main([])
    assert start.log[-2:] == ["pip", "mslab_course.lab"]


def test_an_old_python_is_told_so():
    code = f"import sys; sys.version_info = (3, 9); exec(open({str(SCRIPT)!r}).read())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs Python 3.11" in done.stderr
