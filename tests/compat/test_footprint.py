"""`import mslab` leaves the process as it was, but for the hook that shows errors."""

import os
import subprocess
import sys

import pytest

WHAT_CHANGES = """
import atexit, builtins, logging, os, random, signal, sys, threading, warnings
import numpy as np, numpy.random
{before}

def state():
    watched = {{"sys": sys, "builtins": builtins, "os": os, "numpy": np, "warnings": warnings,
               "threading": threading, "logging": logging, **more}}
    found = {{f"{{n}}.{{k}}": id(v) for n, x in watched.items() for k, v in vars(x).items()}}
    return found | {{
        "environment": dict(os.environ), "folder": os.getcwd(),
        "importing": [*sys.meta_path, *sys.path_hooks, *sys.path],
        "streams": [(each.encoding, each.errors) for each in (sys.stdout, sys.stderr)],
        "warnings": list(warnings.filters), "logging": list(logging.root.handlers),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tobytes()),
        "random": random.getstate(), "threads": threading.active_count(),
        "at exit": atexit._ncallbacks(), "Ctrl-C": signal.getsignal(signal.SIGINT),
        "tracing": (sys.gettrace(), sys.getprofile(), sys.getrecursionlimit()),
        "aliases": {{"mindspore", "moxing"}} & sys.modules.keys(),
    }}

before = state()
import mslab
after = state()
print(*sorted(key for key in before | after if before.get(key) != after.get(key)))
assert not {{"mslab.debug", "executing"}} - {{*loaded}} & sys.modules.keys()
"""
SCRIPT = "more, loaded = {}, ()"
NOTEBOOK = """
from IPython import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
more, loaded = {"shell": shell, "tracebacks": shell.InteractiveTB}, ["executing"]
"""


@pytest.mark.parametrize(
    ("before", "changed"),
    [(SCRIPT, "sys.excepthook"), (NOTEBOOK, "tracebacks.structured_traceback")],
    ids=["script", "notebook"],
)
def test_what_importing_changes(before, changed, tmp_path):
    settings = os.environ | {"PYTHONIOENCODING": "cp1252", "IPYTHONDIR": str(tmp_path)}
    command = [sys.executable, "-c", WHAT_CHANGES.format(before=before)]
    assert subprocess.check_output(command, env=settings, text=True).split() == [changed]


def test_a_missing_module_is_explained_without_the_alias():
    command = [sys.executable, "-c", "import mslab.datasets"]
    shown = subprocess.run(command, capture_output=True, text=True).stderr
    assert shown.endswith(" Did you mean mslab.dataset?\n")
