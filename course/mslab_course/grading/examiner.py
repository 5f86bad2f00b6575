"""The grader's part inside a submission's kernel: it runs the master's checks and signs verdicts.

It shares a process with the student's code. That code can replace the check functions, NumPy's or
Python's, or display a record of its own, and gain nothing. Code that searches the process's memory
for the key could still forge a verdict, which is why the grader flags the tools for doing so.
"""

import builtins
import hmac
import json
import math
import random
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

import mslab
import mslab_course
from mslab._base.translation import (
    sentences,
    tr,
    tr_later,
)
from mslab_course import comparing, exercise, history, quiz
from mslab_course.grading.job import Mark

ENTRY = "_mslab_examine"
_SET_BY_THE_KERNEL = ("input", "exit", "quit", "_")
_SEALED = "<sealed cell>"
_HIDDEN = tr_later("This passes the checks in your notebook, but not a hidden one.")
_FAILED = "check-failed"  # the fault is the master's, so the student gets no mark and no blame
_TAMPERED = tr_later("Your code changed the check while it ran, so the check shows nothing.")


def signature(key: str, *texts: str) -> str:
    return hmac.new(key.encode(), "\0".join(texts).encode(), "sha256").hexdigest()


def main() -> None:
    """Become a kernel. The settings come on standard input, where no later code can read them."""
    settings = json.loads(sys.stdin.readline())
    _set_limits(settings["rlimits"])
    # A kernel that neither debugs nor completes starts faster without these.
    sys.modules.update(dict.fromkeys(["debugpy", "jedi"]))  # type: ignore[arg-type]
    from ipykernel.kernelapp import IPKernelApp

    app: Any = IPKernelApp.instance()
    app.initialize(
        [
            *("-f", settings["connection"]),
            "--HistoryManager.enabled=False",
            "--IPKernelApp.capture_fd_output=False",
            "--InteractiveShell.xmode=Minimal",
        ]
    )
    app.shell.ask_exit = sys.exit  # `exit()` ends its statement, not the kernel
    sys.breakpointhook = lambda *args, **kwargs: None
    _install(app.shell, settings.pop("key"))
    app.start()


def _set_limits(limits: dict[str, int]) -> None:
    with suppress(ImportError):  # Windows has only the grader's watch
        import resource

        for name, value in limits.items():
            with suppress(ValueError, OSError):
                resource.setrlimit(getattr(resource, name), (value, value))


def _seed(seed: int) -> None:
    mslab.set_seed(seed)
    # Where `default_rng()` gets its entropy.
    np.random.bit_generator.randbits = random.Random(seed).getrandbits  # type: ignore[attr-defined]


def _install(shell: Any, key: str) -> None:
    props: dict[str, Any] = {}
    repair = _guard(shell.user_ns)
    _seed(0)

    def examine(text: str, signed: str) -> None:
        tampered = repair()
        if signed != signature(key, text):
            raise PermissionError("Only the grader asks for a check.")
        request, theirs = json.loads(text), shell.user_ns
        mark = None
        if "keep" in request:
            props.update({name: theirs[name] for name in request["keep"] if name in theirs})
        else:
            names = {name: theirs[name] for name in request["subjects"] if name in theirs}
            names |= {name: props[name] for name in request["props"] if name in props}
            names = theirs | names if request.get("rehearsal") else names
            judge = _question if request["kind"] == "question" else _exercise
            mark = judge(request, names | {"__name__": "__main__"})
            if meanwhile := repair():
                mark, tampered = Mark("error", tr(_TAMPERED)), tampered + meanwhile
        reply = json.dumps({"mark": mark and asdict(mark), "tampered": tampered})
        payload = {"source": "mslab", "reply": reply, "signed": signature(key, text, reply)}
        shell.payload_manager.write_payload(payload)

    setattr(builtins, ENTRY, examine)


def _guard(theirs: dict[str, Any]) -> Callable[[], list[str]]:
    """A function that undoes changes to what verdicts rest on, and names them."""
    modules = [builtins, math, json, hmac, np, np.random, mslab_course, exercise, quiz]
    modules += [comparing, history]
    owners: list[Any] = [*modules, sys.modules[__name__], exercise.Result, exercise._Mistake, Mark]
    owners += [quiz.Question, quiz.Options, quiz.Verdict]
    saved = [
        (owner, name, value)
        for owner in owners
        for name, value in vars(owner).items()
        if not name.startswith("__") and name not in _SET_BY_THE_KERNEL
    ]
    saved += [(f, "__code__", f.__code__) for _, _, f in saved if isinstance(f, FunctionType)]
    saved = [each for each in saved if getattr(each[0], each[1], None) is each[2]]
    loaded, imported = sys.modules, {module.__name__: module for module in modules}
    get, put, caller = getattr, setattr, sys._getframe
    guarded = {(owner.__name__, name) for owner, name, _ in saved}
    noticed: dict[str, None] = {}

    class Watched(ModuleType):
        """Notices even a replacement that puts the original back before we look."""

        def __setattr__(self, name: str, value: Any) -> None:
            if (self.__name__, name) in guarded and caller(1).f_globals is theirs:
                noticed[f"{self.__name__}.{name}"] = None
            super().__setattr__(name, value)

    for module in (builtins, math, np, exercise):
        module.__class__ = Watched

    def repair() -> list[str]:
        changed = [name for name, module in imported.items() if loaded.get(name) is not module]
        loaded.update(imported)
        for owner, name, value in saved:
            if get(owner, name, None) is not value:
                put(owner, name, value)
                changed.append(f"{owner.__name__}.{name}")
        changed += [name for name in noticed if name not in changed]
        noticed.clear()
        return changed

    return repair


def _exercise(request: dict[str, Any], names: dict[str, Any]) -> Mark:
    result, only_hidden = exercise.Result("right", ""), False
    if request["shown"]:
        result = _checked(request["shown"], request, dict(names))
    if result.passed and request["hidden"]:
        hidden = _checked(request["hidden"], request, dict(names))
        if hidden.reason == _FAILED:
            result = exercise.Result(
                "error", tr("A hidden check could not finish."), reason=_FAILED
            )
        elif not hidden.passed:  # its inputs stay secret; its named misconception does not
            only_hidden = bool(request["shown"])
            opening = tr(_HIDDEN) if only_hidden else tr("This hidden check did not pass.")
            message = sentences(opening, str(hidden.misconception or "")).strip()
            status = "unattempted" if hidden.status == "unattempted" else "wrong"
            result = exercise.Result(status, message, hidden.misconception)
    named = [str(result.misconception)[:1000]] if result.misconception else []
    message = str(result.message).strip()[:3000]
    return Mark(result.status, message, named, [], result.reason, only_hidden)


def _checked(source: str, request: dict[str, Any], names: dict[str, Any]) -> exercise.Result:
    """Run a sealed cell, and of its checks only the one that was asked for."""
    results = []

    def check(name: str, *, praise: str = "", rounds: int = 20, **_: Any) -> Callable:
        def run(test: exercise.Test) -> exercise.Result:
            if name != request["name"] or test.__globals__ is not names:
                return exercise.Result("right", "")
            results.append(exercise._attempt(test, rounds, praise, request["seed"]))
            return results[-1]

        return run

    _seed(request["seed"])
    try:
        _run(source, names, check=check)
    except exercise._Mistake as mistake:
        return exercise.Result("wrong", *mistake.args)
    except BaseException as error:
        if not results or results[0].passed:
            reason = None if results or _is_students(error, request) else _FAILED
            return exercise.Result("error", f"{type(error).__name__}: {error}", reason=reason)
    if not results:
        return exercise.Result("error", tr("The check did not run."), reason=_FAILED)
    return results[0]


def _is_students(error: BaseException, request: dict[str, Any]) -> bool:
    """Whether an error outside any check shows a fault in the student's work."""
    if isinstance(error, NameError) and error.name in request["subjects"]:
        return True
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_cells = {f.f_code.co_filename for f in frames if f.f_globals.get("__name__") == "__main__"}
    return isinstance(error, AssertionError | KeyboardInterrupt) or bool(in_cells - {_SEALED})


def _run(source: str, names: dict[str, Any], check: Callable) -> list[quiz.Question]:
    """Run a sealed cell without showing anything. Returns the questions that it asks."""
    usual, exercise.check = exercise.check, check
    try:
        with quiz.collecting() as asked:
            exec(compile(source, _SEALED, "exec"), names)
    finally:
        exercise.check = usual
    return asked


def _question(request: dict[str, Any], names: dict[str, Any]) -> Mark:
    """Judge the saved answers afresh, by the rule that the learner was told."""
    try:
        asked = _run(request["shown"], names, lambda *_, **__: lambda _: None)
        question = next(each for each in asked if each.name == request["name"])
    except Exception as error:
        message = tr(
            "The question could not be asked. {name}: {error}",
            name=type(error).__name__,
            error=error,
        )
        return Mark("error", message, reason=_FAILED)
    if request.get("rehearsal"):
        return _rehearsed(question)
    verdicts = quiz.counting(question, request["answers"])
    if not verdicts:
        return Mark("error", tr("The saved answer does not fit this edition of the question."))
    *earlier, last = verdicts
    before = dict.fromkeys(why for verdict in earlier for why in verdict.misconceptions)
    outgrown = [why for why in before if why not in last.misconceptions]
    status = "right" if last.right else "wrong"
    return Mark(status, "\n\n".join(last.explanations), last.misconceptions, outgrown)


def _rehearsed(question: quiz.Question) -> Mark:
    """For `mslab assign`: whether a prediction's code gives what its author expects."""
    try:
        verdict = question.judge(question.expected) if question.expected is not None else None
    except quiz.NotReady as error:
        verdict = quiz.Verdict(False, [], output=error.output)
    if verdict and not verdict.right:
        return Mark(
            "wrong",
            tr("Its code gives {output}, which is not the key of `right`.", output=verdict.output),
        )
    return Mark("right")
