"""Set mslab up in a virtual environment of its own, then open the course or run the tests.

    python start.py [DIR] [--no-browser] [--port N]    open the course
    python start.py test [PYTEST ARGUMENTS]            run the tests

Only the standard library is used here, since nothing else is installed yet.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

# This comes before the definitions, whose annotations an old Python would stumble over.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"mslab needs Python 3.11 or later, but this is Python {sys.version.split()[0]}.\n"
        "Install a newer one from https://www.python.org/downloads/ and run this file with it."
    )

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
RECEIPT = VENV / "mslab-installed.txt"  # written last, so an unfinished install has none


def works(*arguments: str) -> bool:
    """Whether the environment's Python can run with these arguments."""
    try:
        return subprocess.run([PYTHON, *arguments], capture_output=True).returncode == 0
    except OSError:
        return False


def make_environment() -> None:
    print(f"Making a virtual environment in {VENV}", flush=True)
    if not os.access(ROOT, os.W_OK):
        sys.exit(f"{ROOT} is read-only. Copy it to a folder of your own and start again there.")
    if subprocess.call([sys.executable, "-m", "venv", "--clear", VENV]) != 0:
        sys.exit(
            "\nPython could not make a virtual environment; its reason is above.\n"
            "On Debian and Ubuntu the venv module comes apart: sudo apt install python3-venv"
        )


def install(extras: str) -> None:
    """Install mslab, unless this very version of its requirements is there already."""
    recipe = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    wanted = f"{hashlib.sha256(recipe).hexdigest()} {extras}"
    receipt = RECEIPT.read_text(errors="replace") if RECEIPT.exists() else ""
    if receipt.startswith(wanted) and works("-c", ""):
        return
    # An install that was cut short can leave half a package, which pip takes for a whole one.
    unfinished = receipt == "unfinished"
    if unfinished or not works("-c", "import sys, pip; assert sys.version_info >= (3, 11)"):
        make_environment()
    print("Installing mslab. This needs the internet and takes a few minutes, once.", flush=True)
    RECEIPT.write_text("unfinished")
    pip = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary"]
    if subprocess.call([*pip, "--editable", f".{extras}"], cwd=ROOT) != 0:
        sys.exit(
            "\nThe installation failed; pip's reason is above. Check the internet connection and\n"
            "the free disk space (1 GB is enough), then run the same command again. If pip found\n"
            "no numba for a brand-new Python, run this file with the Python release before it."
        )
    RECEIPT.write_text(wanted)


def run(*arguments: str, cwd: Path | None = None) -> int:
    """Run the environment's Python. Ctrl-C reaches it too, so wait while it shuts down."""
    process = subprocess.Popen([PYTHON, *arguments], cwd=cwd)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:
            continue


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    testing = arguments[:1] == ["test"]
    try:
        install("[test]" if testing else "")
    except KeyboardInterrupt:
        sys.exit("\nThe set-up was interrupted. Run the same command again to finish it.")
    if testing:
        run("-m", "mslab.kernels")  # once, before each of the test processes would do it
        return run("-m", "pytest", "-n", "auto", "--maxprocesses", "4", *arguments[1:], cwd=ROOT)
    return run("-m", "mslab_course.lab", *arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
