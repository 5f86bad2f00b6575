"""`mslab lab`: hand out the lessons and open them in JupyterLab."""

import argparse
import errno
import os
import secrets
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager

from mslab._base.notices import let_any_text_print, say
from mslab._base.translation import VARIABLE, language, languages, sentences, speaking, tr
from mslab_course.folder import chosen_language, hand_out
from mslab_course.masters import lesson, lessons

LOOPBACK = "127.0.0.1"


class OwnKernel(KernelSpecManager):
    """Offers only the Python that runs mslab: another `python3` kernel could not import it."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_dirs, self.ensure_native_kernel = [], True

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = super().get_kernel_spec(kernel_name)
        spec.argv = [*spec.argv, "--ext=mslab_course.following"]
        return spec


def main(argv: list[str] | None = None) -> int:
    """Open the course in JupyterLab."""
    options = _parse(argv)
    folder = Path(options.folder).expanduser().resolve()
    settle_language(folder, options.language)
    if options.port and (problem := _port_problem(options.port)):
        say(sentences(problem, tr("Choose another, or leave --port out.")))
        return 1
    if not prepare(folder, tr("Name another folder: mslab lab DIR"), options.language):
        return 1

    # The kernels compile while the learner reads the first page.
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-m", "mslab.kernels"]
    compiler = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    try:
        _serve(folder, options)
    except KeyboardInterrupt:
        pass
    finally:
        compiler.terminate()
        compiler.wait()
    return 0


def _parse(argv: list[str] | None) -> argparse.Namespace:
    """Twice, so that the help and the complaints come in the language that is asked for."""
    first = argparse.ArgumentParser(prog="mslab lab", add_help=False)
    first.add_argument("--language", nargs="?")
    with speaking(first.parse_known_args(argv)[0].language or language()):
        return _options(argv)


def _options(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mslab lab", description=tr("Open the course in JupyterLab."), add_help=False
    )
    parser.add_argument_group(tr("positional arguments")).add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default="~/mslab-course",
        help=tr("where your copies of the lessons are kept (default: %(default)s)"),
    )
    group = parser.add_argument_group(tr("options"))
    group.add_argument("-h", "--help", action="help", help=tr("show this help message and exit"))
    group.add_argument("--no-browser", action="store_true", help=tr("only print the address"))
    group.add_argument("--port", type=int, metavar="N", help=tr("default: a free one from 8888 on"))
    group.add_argument(
        "--language",
        choices=languages(),
        default="",
        help=tr("kept for this folder (default: the last one chosen, or else the computer's)"),
    )
    options = parser.parse_args(argv)
    if options.port is not None and not 1 <= options.port <= 65535:
        parser.error(tr("--port must be from 1 to 65535, but got {port}", port=options.port))
    return options


def _port_problem(port: int) -> str | None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return tr("port {port} is in use.", port=port)
        return tr("port {port} is not allowed on this system.", port=port)
    return None


def settle_language(folder: Path, chosen: str = "") -> None:
    """From now on, for this process and all that it starts."""
    os.environ[VARIABLE] = chosen or chosen_language(folder) or language()


def prepare(folder: Path, way_out: str, chosen: str = "") -> bool:
    """Hand out the lessons and set up what kernels inherit. False after saying why it failed."""
    try:
        notes = hand_out(lessons(), folder, lesson, chosen)
    except OSError as error:
        if folder.is_file():
            said = tr("cannot keep the lessons in {folder}, since it is a file.", folder=folder)
        else:
            said = tr(
                "cannot keep the lessons in {folder} ({reason}).",
                folder=folder,
                reason=error.strerror,
            )
        say(sentences(said, way_out))
        return False
    for note in notes:
        say(note)
    # `!mslab ...` and `!pip ...` in a notebook should mean this environment's, activated or not.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return True


def arguments(folder: Path, more: dict[str, Any] | None = None) -> list[str]:
    """What makes a Jupyter server the course's, whether one learner or a hub starts it."""
    settings = {
        "ServerApp.root_dir": folder,
        "ServerApp.kernel_spec_manager_class": "mslab_course.lab.OwnKernel",
        "ServerApp.allow_root": True,  # containers have no other user
        "ServerApp.jpserver_extensions": "mslab_course.server=True",
        "LabApp.extra_labextensions_path": Path(__file__).with_name("labextensions"),
        # Nothing below may reach for the internet.
        "LabApp.app_settings_dir": Path(__file__).with_name("settings"),
        "LabApp.news_url": None,
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "LabApp.extension_manager": "readonly",
        "ServerApp.tornado_settings": {"page_config_data": {"buildAvailable": False}},
        "LanguageServerManager.autodetect": False,
    }
    if zmq.has("curve"):
        settings["MappingKernelManager.transport_encryption"] = "auto"
    return [f"--{name}={value}" for name, value in (settings | (more or {})).items()]


def _serve(folder: Path, options: argparse.Namespace) -> None:
    """Run JupyterLab in this process, so that Ctrl-C stops it on every system."""
    from jupyterlab.labapp import LabApp

    token = secrets.token_hex(24)
    settings = {
        "ServerApp.ip": LOOPBACK,
        "IdentityProvider.token": token,
        "ServerApp.open_browser": not options.no_browser,
        "ServerApp.answer_yes": True,  # one Ctrl-C is enough
        "ServerApp.log_level": "ERROR",
        "LabApp.log_level": "ERROR",
        "LabApp.open_browser": not options.no_browser,
    }
    if options.port:
        settings |= {"ServerApp.port": options.port, "ServerApp.port_retries": 0}
    server = LabApp.initialize_server(arguments(folder, settings))
    address = f"{server.connection_url}lab?token={token}"
    welcome = tr(
        "Your lessons are in {folder}\n"
        "The course is open at this address:\n\n"
        "    {address}\n\n"
        "Leave this window open while you work. To stop, save your notebook and press Ctrl-C here.",
        folder=folder,
        address=address,
    )
    server.io_loop.add_callback(print, welcome, flush=True)  # once the server is listening
    server.start()


if __name__ == "__main__":
    let_any_text_print()
    sys.exit(main())
