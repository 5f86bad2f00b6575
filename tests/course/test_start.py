"""The set-up script's decisions. `.ci/run` runs it for real."""

import importlib.util
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from babel.messages import extract

from mslab_course.translating import catalogues

SCRIPT = Path(__file__).parents[2] / "start.py"


def load(folder):
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").write_text("first")
    spec = importlib.util.spec_from_file_location("start", shutil.copy(SCRIPT, folder))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def start(tmp_path_factory, monkeypatch):
    """A copy of the script whose `venv` and `pip` are logged, and fail where `faults` says."""
    module = load(tmp_path_factory.mktemp("a"))
    module.log, module.faults = [], {}

    def call(program, success):
        module.log.append(program)
        module.VENV.mkdir(exist_ok=True)
        if (fault := module.faults.pop(program, success)) is KeyboardInterrupt:
            raise fault
        return fault

    monkeypatch.setattr(subprocess, "call", lambda command: call(command[2], 0))
    module.pip_install = lambda extras: call("pip", None)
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
        ("pip", "Retrying after ConnectTimeoutError(...)\nNo matching distribution", "internet"),
        ("pip", "ERROR: No matching distribution found for hatchling>=1.27", "internet"),
        ("pip", "OSError: [Errno 28] No space left on device", "disk is full"),
        ("pip", "OSError: [WinError 32] 另一个程序正在使用此文件", "Close the course"),
        ("pip", KeyboardInterrupt, "interrupted"),
    ],
)
def test_a_failed_set_up_says_why_and_is_finished_next_time(start, program, fault, message):
    start.faults[program] = fault
    with pytest.raises(SystemExit, match=message):
        start.main([])
    start.main([])
    assert start.log[-2:] == ["pip", "mslab_course.lab"]


@pytest.mark.parametrize(
    ("version", "system", "way_out"),
    [
        ((3, 14), "macosx-10.15-x86_64", "Python 3.13"),
        ((3, 13), "win32", "64-bit"),
        ((3, 13), "win-arm64", "64-bit"),
        ((3, 13), "win-amd64", "mirror"),
    ],
)
def test_a_missing_package_leads_to_a_python_that_has_it(
    start, monkeypatch, version, system, way_out
):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        patch.setattr(sysconfig, "get_platform", lambda: system)
        advice = start.advice("ERROR: No matching distribution found for numba>=0.62")
    assert way_out in advice and "internet" not in advice


def test_a_deep_clone_gets_an_environment_of_its_own_with_a_short_path(start):
    start.LONGEST_PATH = 259
    shallow, deep, other = Path("/mslab"), Path("/", "a" * 120), Path("/", "b" * 120)
    assert start.environment_for(shallow) == shallow / ".venv"
    assert start.environment_for(deep).parent == Path.home() / ".mslab"
    assert start.environment_for(deep) != start.environment_for(other)
    start.ROOT = Path("/", "a" * 200)
    with pytest.raises(SystemExit, match="too long"):
        start.main([])
    assert start.log == []


@pytest.mark.parametrize("name", ["学生", "张三丰", "Zoë's"])  # in GBK: misread, and unreadable
def test_an_installation_under_any_name_is_found_and_mended(tmp_path_factory, name):
    start = load(tmp_path_factory.mktemp("a") / name)
    (start.ROOT / "lesson.py").touch()
    venv.create(start.VENV)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(start.VENV)}))
    link = packages / "_editable_impl_mslab.pth"
    start.make_environment = lambda: None
    start.pip_install = lambda _: link.write_bytes(str(start.ROOT).encode()) and None
    start.install("")
    assert link.read_bytes().isascii() and start.works("-c", "import lesson")

    start.pip_install("")  # as an earlier start.py left it
    start.pip_install = pytest.fail
    start.install("")
    assert link.read_bytes().isascii() and start.works("-c", "import lesson")


@pytest.mark.parametrize(
    ("code", "words"), [("en", "needs Python 3.11"), ("zh", "需要 Python 3.11")]
)
def test_an_old_python_is_told_so(code, words):
    old = f"import runpy, sys; sys.version_info = (3, 9); runpy.run_path({str(SCRIPT)!a})"
    command = [sys.executable, "-X", "utf8", "-c", old, "--language", code]
    assert words in subprocess.run(command, capture_output=True, encoding="utf-8").stderr


def test_it_finds_each_of_its_messages_in_the_catalogue(monkeypatch):
    wanted = [each[1] for each in extract.extract_from_file("python", SCRIPT, {"tr": None})]
    path = SCRIPT.parent / "translations" / "zh" / "start.po"
    monkeypatch.setenv("MSLAB_LANGUAGE", "zh_CN")
    tr, catalogue = runpy.run_path(str(SCRIPT))["tr"], catalogues.load(path, "zh")
    values = dict.fromkeys(["folder", "version", "system", "most"], 1)
    assert all(tr(each, **values) == catalogue[each].string.format(**values) for each in wanted)
