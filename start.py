"""Set mslab up in a virtual environment of its own, then open the course or run the tests.

Only the standard library is used here, since nothing else is installed yet.
"""

import ast
import hashlib
import io
import locale
import os
import re
import subprocess
import sys
import sysconfig
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def language() -> str:
    """That of `--language`, or of MSLAB_LANGUAGE, or else the computer's, as in `zh_CN`."""
    if asked := re.search(r" --language[ =](\w+)", " ".join(sys.argv)):
        return asked[1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # nothing else gives `zh_CN` on Windows too
        try:
            own = locale.getdefaultlocale(("LC_ALL", "LC_MESSAGES", "LANG"))[0]
        except ValueError:
            own = None
    return os.environ.get("MSLAB_LANGUAGE") or own or "en"


def tr(text: str, **values: object) -> str:
    """`text` in that language. Babel is not installed yet, so the catalogue is read here."""
    for path in ROOT.glob("translations/*/start.po"):
        if language().lower().startswith(path.parent.name):
            entry = r'(?<!fuzzy\n)msgid ((?:".*"\n)+)msgstr ((?:".*"\n)+)'
            entries = re.findall(entry, path.read_text(encoding="utf-8"))
            text = dict(ast.literal_eval(f"({a}, {b})") for a, b in entries).get(text) or text
    return text.format(**values)


if isinstance(sys.stdout, io.TextIOWrapper) and __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's code page may lack Chinese

# This comes before the other definitions, whose annotations an old Python would stumble over.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        tr(
            "mslab needs Python 3.11 or later, but this is Python {version}.\n"
            "Install a newer one from https://www.python.org/downloads/ and run this file with it.",
            version=sys.version.split()[0],
        )
    )

# Windows refuses a path of more than 259 characters, unless an administrator has lifted the limit.
LONGEST_PATH = 259 if os.name == "nt" else 4095
DEEPEST_OWN, DEEPEST_INSTALLED = 100, 180  # the most that our files, and pip's, add to a folder


def environment_for(root: Path) -> Path:
    """`.venv`, or a folder with a short path where that would lie too deep."""
    if len(str(root / ".venv")) + DEEPEST_INSTALLED <= LONGEST_PATH:
        return root / ".venv"
    return Path.home() / ".mslab" / f"venv-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"


VENV = environment_for(ROOT)
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
RECEIPT = VENV / "mslab-installed.txt"  # written last, so an unfinished install has none


def works(*arguments: str) -> bool:
    """Whether the environment's Python can run with these arguments."""
    try:
        return subprocess.run([PYTHON, *arguments], capture_output=True).returncode == 0
    except OSError:
        return False


def make_environment() -> None:
    print(tr("Making a virtual environment in {folder}", folder=VENV), flush=True)
    if not os.access(ROOT, os.W_OK):
        sys.exit(
            tr(
                "{folder} is read-only. Copy it to a folder of your own and start again there.",
                folder=ROOT,
            )
        )
    if subprocess.call([sys.executable, "-m", "venv", "--clear", VENV]) != 0:
        sys.exit(
            tr(
                "\nPython could not make a virtual environment; its reason is above.\n"
                "On Debian and Ubuntu the venv module comes apart: sudo apt install python3-venv"
            )
        )


def spell_paths_in_ascii() -> None:
    """Let Python find the source in a folder whose name has, say, Chinese characters.

    A `.pth` file names that folder. It is written as UTF-8, but older Pythons read it in the
    system's code page, and then find nothing or do not even start. A line of code there can escape
    the characters.
    """
    for pattern in ("Lib/site-packages/*mslab*.pth", "lib/python*/site-packages/*mslab*.pth"):
        for path in VENV.glob(pattern):
            if not (raw := path.read_bytes()).isascii():
                folders = [line.decode() for line in raw.splitlines()]
                draft = path.with_suffix(".part")
                draft.write_text(f"import sys; sys.path += {folders!a}\n", encoding="ascii")
                draft.replace(path)


def pip_install(extras: str) -> str | None:
    """Run pip. If it fails, return its complaints, which the learner has seen too."""
    command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check"]
    command += ["--only-binary", ":all:", "--editable", f".{extras}"]  # laptops have no compiler
    complaints = []
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, errors="replace") as pip:
        for line in pip.stderr or ():
            print(line, end="", file=sys.stderr, flush=True)
            complaints.append(line)
    return "".join(complaints) if pip.returncode else None


def advice(complaints: str) -> str:
    """The way out of a failed installation, as far as pip's words show the cause."""
    if "[Errno 28]" in complaints or "[WinError 112]" in complaints:
        return tr("The disk is full. Free 1 GB, then run the same command again.")
    # hatchling is fetched first and suits every Python, so only an unreachable index lacks it.
    if re.search(r"(Connection|Timeout|SSL|Proxy|Protocol)Error|found for hatchling", complaints):
        return tr(
            "pip could not download the packages. Check the internet connection, then run the\n"
            "same command again. docs/learn/install.md says how to use a mirror or a local copy."
        )
    if re.search("No matching distribution|ResolutionImpossible", complaints):
        version, system = "{}.{}".format(*sys.version_info), sysconfig.get_platform()
        if sys.version_info >= (3, 14) or system in ("win32", "win-arm64"):
            return tr(
                "A package is not available for this Python ({version}, {system}). Install\n"
                "Python 3.13, and run this file with it. On Windows take the installer marked\n"
                '"64-bit", on an Arm computer too.',
                version=version,
                system=system,
            )
        return tr(
            "pip found no suitable version of a package for this system ({system}). If you use\n"
            "a mirror or a local copy, it may be out of date: see docs/learn/install.md.",
            system=system,
        )
    return tr("Close the course if it is open in another window, then run the same command again.")


def install(extras: str) -> None:
    """Install mslab, unless this very version of its requirements is there already."""
    if len(str(ROOT)) + DEEPEST_OWN > LONGEST_PATH:
        sys.exit(
            tr(
                "The path of {folder} is too long for this system. Move the folder to a place "
                "whose\npath has at most {most} characters, and start again there.",
                folder=ROOT,
                most=LONGEST_PATH - DEEPEST_OWN,
            )
        )
    spell_paths_in_ascii()  # an earlier installation may be stuck on this
    recipe = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    wanted = f"{hashlib.sha256(recipe).hexdigest()} {extras}"
    receipt = RECEIPT.read_text("ascii", errors="replace") if RECEIPT.exists() else ""
    if receipt.startswith(wanted) and works("-c", ""):
        return
    # An install that was cut short can leave half a package, which pip takes for a whole one.
    unfinished = receipt == "unfinished"
    if unfinished or not works("-c", "import sys, pip; assert sys.version_info >= (3, 11)"):
        make_environment()
    print(
        tr("Installing mslab. This needs the internet and takes a few minutes, once."), flush=True
    )
    RECEIPT.write_text("unfinished", "ascii")
    if (complaints := pip_install(extras)) is not None:
        sys.exit(tr("\nThe installation failed; pip's reason is above.\n") + advice(complaints))
    spell_paths_in_ascii()
    RECEIPT.write_text(wanted, "ascii")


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
        print(
            tr(
                "Set mslab up in a virtual environment of its own, then open the course or "
                "run the tests.\n\n"
                "    python start.py [DIR] [--no-browser] [--port N] [--language zh]  "
                "open the course\n"
                "    python start.py test [PYTEST ARGUMENTS]                          run the tests"
            )
        )
        return 0
    testing = arguments[:1] == ["test"]
    try:
        install("[test]" if testing else "")
    except KeyboardInterrupt:
        sys.exit(tr("\nThe set-up was interrupted. Run the same command again to finish it."))
    if testing:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of Pythons
        run("-m", "mslab.kernels")  # once, before each of the test processes would do it
        return run("-m", "pytest", "-n", "auto", "--maxprocesses", "4", *arguments[1:], cwd=ROOT)
    return run("-m", "mslab_course.lab", *arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
