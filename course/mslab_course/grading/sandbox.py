"""Where a submission runs: a scratch folder, a clean environment and, if it works, bubblewrap."""

import compileall
import functools
import importlib.util
import os
import shutil
import site
import subprocess
import sys
import threading
from pathlib import Path

import platformdirs

from mslab._base.translation import (
    CATALOGUES,
    tr,
    tr_later,
)
from mslab.kernels import library
from mslab_course.grading.job import Refusal
from mslab_course.grading.wording import told

MARKER = "MSLAB_SUBMISSION"  # in the environment of every process that a submission starts
CONTAINED = tr_later(
    "Student code ran inside bubblewrap: no network, and no view of other "
    "submissions, the solutions, the grade book or your files."
)
UNCONTAINED = tr_later(
    "Student code was NOT contained, because --no-sandbox was given. It ran in a "
    "scratch folder with a clean environment and limits, but could use the network, "
    "and read and change all that you can."
)
_REFUSED = tr_later(
    "no student's code was run. {why} Without a sandbox, that code could read the "
    "master and the others' work, and change your files. The ways out:"
)
_WAYS_OUT = {
    "linux": tr_later(
        "Install bubblewrap (`sudo apt install bubblewrap`). If you have it, let it "
        "make user namespaces: a container or AppArmor may forbid that."
    ),
    "win32": tr_later(
        "Grade in WSL 2 (`wsl --install`), with mslab and bubblewrap installed there."
    ),
}
_VIRTUAL_MACHINE = tr_later(
    "Grade in a Linux virtual machine, with mslab and bubblewrap installed there."
)
_WAYS_ANYWHERE = [
    tr_later(
        "Grade on a Dask worker on Linux that has bubblewrap: `mslab grade ... "
        "--scheduler ADDRESS`."
    ),
    tr_later("If you trust the code, as you do your own notebook, add --no-sandbox."),
]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/ld.so.cache"]
_SYSTEM += ["/etc/alternatives", "/etc/fonts", "/etc/localtime", "/sys/devices/system/cpu"]
_PASSED_ON = ["SYSTEMROOT", "WINDIR", "LD_LIBRARY_PATH", "NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"]
_PASSED_ON += ["NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "PROCESSOR_ARCHITECTURE"]
_ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_lock = threading.Lock()


def obstacle() -> str:
    """Why student code cannot be contained here, or nothing if it can."""
    with _lock:
        return _probe()


def demand() -> None:
    """Refuse to go on where there is no sandbox, and name the ways out for this system."""
    if why := obstacle():
        ways = [_WAYS_OUT.get(sys.platform, _VIRTUAL_MACHINE), *_WAYS_ANYWHERE]
        raise Refusal(tr(_REFUSED, why=told(why)) + "".join(f"\n- {tr(way)}" for way in ways))


@functools.cache
def _probe() -> str:
    if sys.platform != "linux":
        return tr_later("Bubblewrap exists only on Linux.")
    if not (bwrap := shutil.which("bwrap")):
        return tr_later("Bubblewrap is not installed.")
    trial = [bwrap, *_ISOLATION, *_mounts(()), sys.executable, "-S", "-c", ""]
    broken = tr_later("Bubblewrap does not work here ({error}).")
    try:
        tried = subprocess.run(trial, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return broken.format(error=error)
    return broken.format(error=tried.stderr.strip()) if tried.returncode else ""


def wrapped(command: list[str], scratch: Path, secrets: tuple[str, ...]) -> list[str]:
    """`command` inside bubblewrap. It sees the system and Python, and can write only to scratch."""
    temporary = ["--bind", f"{scratch}/tmp"]
    return [
        *(shutil.which("bwrap") or "bwrap", *_ISOLATION),
        *(*temporary, "/tmp"),
        *_mounts(secrets),
        *(*temporary, "/dev/shm", "--bind", str(scratch), str(scratch)),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", f"{scratch}/work"),
        *command,
    ]


def _mounts(secrets: tuple[str, ...]) -> list[str]:
    python = [sys.prefix, sys.base_prefix, Path(sys.executable).resolve().parents[1]]
    python += [*site.getsitepackages(), *_user_site(), *_packages(), *_caches().values()]
    python += [CATALOGUES]  # which in a checkout lie beside the packages
    shown = dict.fromkeys([*_SYSTEM, *(str(path) for path in python if str(path) != "/")])
    mounts = ["--proc", "/proc", "--dev", "/dev"]
    for path in shown:
        mounts += ["--ro-bind-try", path, path]
    lessons = Path(__file__).resolve().parents[1] / "lessons"  # where a wheel has the masters
    covers: dict[Path, bool] = {}  # places, and whether they are folders
    for secret in [lessons, *(Path(each).resolve() for each in secrets)]:
        for root in map(Path, shown):
            if secret.exists() and root.resolve() in secret.parents:
                covers[root / secret.relative_to(root.resolve())] = secret.is_dir()
    for place, is_folder in covers.items():
        if not covers.keys() & set(place.parents):
            emptied = ["--tmpfs", str(place), "--remount-ro", str(place)]
            mounts += emptied if is_folder else ["--ro-bind", os.devnull, str(place)]
    return mounts


def _user_site() -> list[str]:
    return [site.getusersitepackages()] if site.ENABLE_USER_SITE else []


def _packages() -> list[Path]:
    """Our own packages. In a checkout, the folders around them hold the solutions."""
    names = ["mslab", "mslab_course", "mslab_widgets", "mslab_datasets"]
    specs = filter(None, map(importlib.util.find_spec, names))
    return [Path(spec.origin).parent for spec in specs if spec.origin]


def _caches() -> dict[str, Path]:
    """The compiled kernels and the downloaded data, by the variable that names their folder."""
    files = library._cache_files()
    data = platformdirs.user_cache_path("mslab", appauthor=False) / "data"
    return {
        "NUMBA_CACHE_DIR": next((f for f in files if f.exists()), files[0]).parent.absolute(),
        "MSLAB_DATA": Path(os.environ.get("MSLAB_DATA") or data).expanduser().absolute(),
    }


def prepare(scratch: Path, files: tuple[tuple[str, bytes], ...], draws: bool) -> dict[str, str]:
    """Furnish the scratch folder, and return the environment that goes with it."""
    for name in ("work", "home", "tmp"):
        (scratch / name).mkdir()
    for name, content in files:
        (scratch / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "work" / name).write_bytes(content)
    with _lock:  # what each submission would otherwise build for itself
        _compile()
        for fonts in _font_lists() if draws else []:
            shutil.copy(fonts, scratch / "home")
    installed = {Path(each) for each in site.getsitepackages()}
    beside = [str(path.parent) for path in _packages() if path.parent not in installed]
    return {
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        **{name: str(path) for name, path in _caches().items()},
        **dict.fromkeys(["HOME", "USERPROFILE", "APPDATA", "MPLCONFIGDIR"], str(scratch / "home")),
        **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(scratch / "tmp")),
        **dict.fromkeys(["MSLAB_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([*beside, *_user_site()])),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "MPLBACKEND": "agg",
        MARKER: scratch.name,
    }


@functools.cache
def _compile() -> None:
    library.library()
    for package in _packages():  # a checkout may have no bytecode yet
        compileall.compile_dir(package, quiet=2)


@functools.cache
def _font_lists() -> list[Path]:
    import matplotlib.font_manager  # which makes the list if there is none

    return list(Path(matplotlib.get_cachedir()).glob("fontlist-*.json"))
