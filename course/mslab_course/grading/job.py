"""What goes to a kernel and what comes back, as plain data that can travel to a cluster."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

from mslab._base.translation import (
    ENGLISH,
)

MB = 1 << 20
REPORT_SIGN = ".mslab-report"  # the folder, inside a report's, that holds the outcomes


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Refusal(Exception):
    """Grading cannot go on. The message names the cause and the way out."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 20  # for one check, and again for the code that leads up to it
    memory: int = 2048 * MB
    output: int = 5 * MB
    disk: int = 512 * MB
    processes: int = 32


@dataclass(frozen=True)
class Instruction:
    """Code to run, or else a request to the examiner."""

    serves: tuple[str, ...]  # the keys of the tasks that need it; with none, it always runs
    code: str = ""
    request: dict[str, Any] = field(default_factory=dict)
    may_raise: bool = False

    @property
    def judges(self) -> bool:
        return "name" in self.request


@dataclass(frozen=True)
class GradingJob:
    steps: tuple[Instruction, ...]
    limits: Limits = Limits()
    files: tuple[tuple[str, bytes], ...] = ()  # for the scratch folder
    contain: bool = True
    secrets: tuple[str, ...] = ()  # paths to hide, should they lie among what Python needs
    language: str = ENGLISH  # of the marks' messages

    def taking(self, steps: tuple[Instruction, ...], seconds: float, language: str) -> "GradingJob":
        limits = replace(self.limits, seconds=seconds)
        return replace(self, steps=steps, limits=limits, language=language)


@dataclass
class Mark:
    """`status` is "right", "wrong", "error", "stopped" or "unattempted"."""

    status: str
    message: str = ""
    misconceptions: list[str] = field(default_factory=list)  # in what was handed in
    outgrown: list[str] = field(default_factory=list)  # only in earlier answers
    reason: str | None = None  # why nothing was judged
    only_hidden: bool = False  # it passed every check that the student could see

    @property
    def undecided(self) -> bool:
        """The check's own code failed, which says nothing about the student's."""
        return self.reason == "check-failed"


@dataclass
class Outcome:
    marks: dict[str, Mark] = field(default_factory=dict)
    concerns: list[str] = field(default_factory=list)  # reasons for a human look
    errors: list[tuple[str, str]] = field(default_factory=list)  # code, and what it raised
    seconds: float = 0  # of the slowest exercise
    containment: str = ""
    is_cleared: bool = False  # the notebook was saved without its quiz answers
