"""Sequences, fine-tuning and generative models: the benchmark's tiny programs, with one seed."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import mslab as ms
from mslab.debug import Doctor
from mslab.debug.doctor import replica

PROGRAMS = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "doctor_families.py"))
WAYS = [(family, *way) for family, ways in PROGRAMS["FAMILIES"].items() for way in ways.items()]
# The words that tell each fix from the others of its kind.
FIXES = {
    "no mask": "mask",
    "by hand, no mask": "mask",
    "GRU reads both ways": "bidirectional=False",
    "centred convolution": "Pad only in front",
    "by hand, over columns": "over axis 2",
    "attention across the batch": "batch_first=True",
    "batch_first missing": "batch_first=True",
    "softmax over the batch": "over axis 1",
    "stale averages": "Lower its momentum",
    "pixels averaged": "Sum it",
    "heavy KL": "less weight",
    "Tanh cannot reach": "Remove the Tanh",
}


@pytest.mark.parametrize(("family", "way", "kind"), WAYS)
def test_the_kind_the_line_and_the_fix(family, way, kind, monkeypatch):
    monkeypatch.setattr(replica, "STEPS", 100)
    ms.set_seed(0)
    with Doctor(False) as doctor:
        family(way, np.random.default_rng(0))
    report = doctor.report
    assert "Could not" not in str(report) and "lost track" not in str(report), report
    if kind is None:
        assert report.verdict == "Doctor: no problems found", report
        return
    assert [each.kind for each in report.findings[:1]] == [kind], report
    first = report.findings[0]
    assert PROGRAMS["is_at_fault"](way, first.line.text) and not first.withdrawn, report
    assert FIXES.get(way, "") in first.fix
