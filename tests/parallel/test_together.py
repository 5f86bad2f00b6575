"""One run of three processes makes all the checks of `program.py`."""

import json
import os
import re
from pathlib import Path

import pytest

import ranks

PROGRAM = Path(__file__).with_name("program.py")
CHECKS = re.findall(r"^def (check_\w+)", PROGRAM.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    return folder, *ranks.run(3, PROGRAM, folder=folder)


@pytest.mark.parametrize("check", CHECKS)
def test_on_each_rank(run, check):
    if os.name == "nt" and check == "check_nothing_listens_beyond_loopback":
        pytest.skip("Intel's launcher does listen, as the manual says")
    folder, _, _, errors = run
    paths = [folder / f"results{rank}.json" for rank in range(3)]
    assert all(path.exists() for path in paths), errors
    failures = [json.loads(path.read_text()).get(check, errors or "not run") for path in paths]
    assert not any(failures), "\n".join(filter(None, failures))


def test_it_ends_well_and_tidies_up(run):
    folder, status, _, errors = run
    assert status == 0 and "Traceback" not in errors and "exchanged nothing" not in errors
    assert not [*folder.rglob(".*")]
