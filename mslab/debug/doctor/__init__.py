"""The doctor: it watches training, explains a bad run, and proves its advice on a copy.

Read in this order: `findings` (what it says), `listener` and `watcher` (what it hears and keeps),
`program` and `replica` (the copy), `case`, and `examination`, which calls the checks in the other
files and ranks their findings.
"""

from mslab.debug.doctor.doctor import Doctor
from mslab.debug.doctor.findings import Finding, Report, Trial
from mslab.debug.doctor.listener import unwatched

__all__ = ["Doctor", "Finding", "Report", "Trial", "unwatched"]
