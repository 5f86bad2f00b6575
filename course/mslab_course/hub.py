"""The course on JupyterHub: `configure` sets up the hub, and `main` is each learner's server."""

import os
import stat
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

from mslab._base import translation
from mslab._base.notices import say
from mslab._base.translation import VARIABLE, languages, listed, sentences, tr

__all__ = ["configure"]

_FOLDER = "~/mslab-course"


def configure(
    c: Any, *, group: str = "mslab", kernels: str = "/var/cache/mslab", language: str = ""
) -> None:
    """Set a hub up for a class. In `jupyterhub_config.py`, any line after this call overrides it.

    Args:
        c: JupyterHub's configuration, from `get_config()`.
        group: the members of this Unix group may log in, with their own passwords.
        kernels: the folder in which the kernels are compiled now, once for everybody.
        language: such as "zh", for learners who have not chosen one. By default the computer's.
    """
    if language not in ("", *languages()):
        _stop(
            tr(
                "the course has no language {language!r}. Choose {choices}.",
                language=language,
                choices=listed(languages(), "or"),
            )
        )
    _check_group(group)
    cache = _compiled_in(Path(kernels).expanduser().resolve())
    _warn_if_closed(Path(sys.executable), Path(sys.base_prefix), Path(__file__), cache)

    c.JupyterHub.ip = "127.0.0.1"
    c.JupyterHub.authenticator_class = "pam"
    c.LocalAuthenticator.allowed_groups = {group}
    c.Authenticator.allow_existing_users = False  # who leaves the group cannot log in again
    c.Authenticator.delete_invalid_users = True  # or a deleted account would stop the hub's start
    c.Authenticator.blocked_users = {"root"}

    c.JupyterHub.spawner_class = "localprocess"
    c.Spawner.cmd = [sys.executable, "-P", "-m", __name__]  # -P: nothing is imported from home
    c.Spawner.default_url = "/lab"
    c.Spawner.disable_user_config = True
    c.Spawner.http_timeout = 300  # a whole class logs in within the same minute
    c.Spawner.environment = {
        "NUMBA_CACHE_DIR": str(cache),
        # With more learners than cores, further threads would only wait for each other.
        "MSLAB_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        VARIABLE: language or translation.language(),
    }


def _stop(*parts: str) -> NoReturn:
    raise SystemExit(f"mslab: {sentences(*parts)}") from None


def _check_group(group: str) -> None:
    if sys.platform == "win32":
        raise SystemExit(
            "mslab: " + tr("JupyterHub needs Linux or macOS. On Windows, use `mslab lab`.")
        )
    import grp

    try:
        grp.getgrnam(group)
    except KeyError:
        _stop(
            tr(
                "nobody could log in, as there is no group {group!r}. Make it with "
                "`groupadd {group}`, or name another: configure(c, group=...).",
                group=group,
            )
        )


def _compiled_in(folder: Path) -> Path:
    """Every learner runs the machine code in this folder, so none of them may change it."""
    way_out = tr("Name another folder: configure(c, kernels=...).")
    before = os.umask(0o022)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        said = tr("cannot keep the kernels in {folder} ({reason}). The hub must run as root.")
        _stop(said.format(folder=folder, reason=error.strerror), way_out)
    finally:
        os.umask(before)
    for each in (folder, *folder.parents):
        info = each.stat()
        guarded = each != folder and info.st_mode & stat.S_ISVTX  # as /tmp is
        if info.st_uid not in (0, os.geteuid()) or (info.st_mode & 0o022 and not guarded):
            said = tr(
                "others can write to {folder}, and so could replace the kernels that "
                "everybody runs.",
                folder=each,
            )
            _stop(said, way_out)
    settings = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-P", "-m", "mslab.kernels"]
    if subprocess.run(command, env=settings, umask=0o022).returncode:
        _stop(tr("the hub does not start without the kernels. The cause is above."))
    return folder


def _warn_if_closed(*paths: Path) -> None:
    """Python under /root is a common cause of a hub that starts, and servers that do not."""
    for path in paths:
        for each in (path.resolve(), *path.resolve().parents):
            if each.is_dir() and not each.stat().st_mode & stat.S_IXOTH:
                say(
                    tr(
                        "learners need {path}, but other users may not enter {folder}.",
                        path=path,
                        folder=each,
                    )
                )
                return


def main() -> int:
    """Hand out the lessons and serve them. The hub runs this as the learner who has logged in."""
    from jupyterhub.singleuser import main as serve

    from mslab_course import lab

    os.umask(0o077)  # one learner's work is not for another to read
    folder = Path(os.environ.get("JUPYTERHUB_ROOT_DIR") or _FOLDER).expanduser()
    lab.settle_language(folder)
    if not lab.prepare(folder, tr("Each account needs a home folder that it can write to.")):
        return 1
    if folder.stat().st_uid == os.geteuid():  # it may have been there before, and open to all
        folder.chmod(0o700)
    serve([*lab.arguments(folder), *sys.argv[1:]])
    return 0


if __name__ == "__main__":
    if "JUPYTERHUB_SERVICE_URL" not in os.environ:
        say(tr("this is started by JupyterHub. For yourself alone, use `mslab lab`."))
        sys.exit(2)
    sys.exit(main())
