"""A stopwatch's accounts as plain data: the profile, its timeline, and tables of text."""

from __future__ import annotations

import functools
from typing import Any

from mslab._base.columns import padded
from mslab._base.source import Line
from mslab._base.translation import tr, tr_later
from mslab.debug.profiler.stopwatch import COMPILE, DATA, MOST_EVENTS, PYTHON, Account, Stopwatch
from mslab.graph.origin import layer_name
from mslab.nn import Optimizer

VERSION = 1
PHASES = ("data", "forward", "backward", "update", "compile", "other")
_NO_OPS = {DATA: "data", COMPILE: "compile", PYTHON: "other"}
_GROUPINGS = {
    tr_later("op"): lambda row: f"({op_name(row['op'])})" if row["op"] in _NO_OPS else row["op"],
    tr_later("layer"): lambda row: row["layer"] or f"({op_name(row['op'])})",
    tr_later("line"): lambda row: (
        f"{Line(row['file'], row['line'])}  {row['text']}"
        if row["file"]
        else f"({op_name(row['op'])})"
    ),
}
_LARGEST_PART = {  # what is said if it takes more than half of the time, and if less
    "computation": (
        "Computation is the bottleneck.",
        "Computation leads, but takes less than half.",
    ),
    "data": ("Data is the bottleneck.", "Data leads, but takes less than half."),
    "other": (
        "Python code besides the ops is the bottleneck.",
        "Python code besides the ops leads, but takes less than half.",
    ),
}
_SHARES = (
    "{computation:.0%} of the time went into computing, {data:.0%} into waiting for data, and "
    "{other:.0%} into other Python code, such as callbacks."
)
_SHARES_BESIDE_COMPILING = (
    "Apart from compiling, {computation:.0%} of the time went into computing, {data:.0%} into "
    "waiting for data, and {other:.0%} into other Python code, such as callbacks."
)


def op_name(op: str) -> str:
    """For display. Three of the accounts are no ops, and are named by words."""
    return tr(op) if op in _NO_OPS else op


def _described(account: Account) -> dict[str, Any]:
    op, (line, cells, is_backward), kernels = account
    if op in _NO_OPS:
        phase = _NO_OPS[op]
        line = line or (cells[-1]._mslab_made_at if cells else None)
    elif any(isinstance(cell, Optimizer) for cell in cells):
        phase = "update"
    else:
        phase = "backward" if is_backward else "forward"
    return {
        "op": op,
        "kernels": list(kernels),
        "phase": phase,
        "layer": layer_name(cells),
        "file": line.file if line else "",
        "line": line.number if line else 0,
        "text": line.text if line else "",
    }


def profile_of(watch: Stopwatch) -> dict[str, Any]:
    """What docs/reference/formats.md describes, less the name of the trace and the metadata."""
    rows: dict[str, dict[str, Any]] = {}
    phases = dict.fromkeys(PHASES, 0.0)
    for account, (calls, seconds) in watch.accounts().items():
        about = _described(account)
        phases[about["phase"]] += seconds
        if about["phase"] != "data":
            row = rows.setdefault(repr(about), about | {"calls": 0, "seconds": 0.0})
            row["calls"] += calls
            row["seconds"] += seconds
    bottleneck, verdict = _verdict(phases, watch)
    return {
        "version": VERSION,
        "mode": "Graph" if watch.graphs or phases["compile"] else "PyNative",
        "steps": len(watch.steps),
        "seconds": sum(phases.values()),
        "phases": phases,
        "bottleneck": bottleneck,
        "verdict": verdict,
        "ops": sorted(rows.values(), key=lambda row: -row["seconds"]),
        "step_seconds": [round(end - start, 7) for start, end, _ in watch.steps],
        "step_data_seconds": [round(wait, 7) for _, _, wait in watch.steps],
    }


def _verdict(phases: dict[str, float], watch: Stopwatch) -> tuple[str, str]:
    """Compiling is left out, as it does not grow with the run."""
    computing = phases["forward"] + phases["backward"] + phases["update"]
    parts = {"computation": computing, "data": phases["data"], "other": phases["other"]}
    if not (total := sum(parts.values())) or not (computing or phases["data"]):
        return "other", "No step ran while the profiler was on, apart from any first, traced call."
    largest = max(parts, key=parts.__getitem__)
    dominant, leading = _LARGEST_PART[largest]
    shares = _SHARES_BESIDE_COMPILING if phases["compile"] else _SHARES
    words = f"{dominant if parts[largest] > total / 2 else leading} "
    words += shares.format_map({name: seconds / total for name, seconds in parts.items()})
    if largest == "data":
        slowest = max(watch.datasets, key=watch.datasets.__getitem__)
        lines = [
            s._mslab_made_at
            for s in slowest._mslab_stages()
            if s._mslab_runs_learners_code and s._mslab_made_at
        ]
        if lines:
            places = "; ".join(f"{at}: {at.text}" for at in dict.fromkeys(lines[::-1]))
            words += f" The pipeline runs code of your own, so look there first. {places}"
    return largest, words


def trace_of(watch: Stopwatch) -> dict[str, Any]:
    """The timeline in the format of Chrome's and Perfetto's trace viewers."""
    events, describe = watch.events[:MOST_EVENTS], functools.cache(_described)
    place = functools.cache(lambda file, number: str(Line(file, number)))
    first, last = (events[0][1], events[-1][2]) if events else (0.0, 0.0)

    def span(name: str, cat: str, thread: int, start: float, end: float) -> dict[str, Any]:
        times = {"ts": round((start - first) * 1e6, 2), "dur": round((end - start) * 1e6, 2)}
        return {"name": name, "cat": cat, "ph": "X", "pid": 1, "tid": thread, **times}

    listed: list[dict[str, Any]] = [
        {"name": "thread_name", "ph": "M", "pid": 1, "tid": thread, "args": {"name": name}}
        for thread, name in ((1, "steps"), (2, "ops"))
    ]
    for number, (start, end, _) in enumerate(watch.steps, 1):
        if start < last:
            listed.append(span(f"step {number}", "step", 1, start, end))
    for account, start, end in events:
        about = describe(account)
        source = place(about["file"], about["line"]) if about["file"] else ""
        details = {"layer": about["layer"], "source": source}
        details |= {"kernels": about["kernels"]} if about["kernels"] else {}
        listed.append(span(about["op"], about["phase"], 2, start, end) | {"args": details})
    return {"traceEvents": listed, "displayTimeUnit": "ms", "otherData": {"version": VERSION}}


def table(profile: dict[str, Any], by: str, rows: int) -> str:
    if by not in _GROUPINGS:
        raise ValueError(f"by must be 'op', 'layer' or 'line', but got {by!r}.")
    groups = {
        f"({op_name(DATA)})": [profile["phases"]["data"], 0.0, 0.0]
    }  # in all, forward, backward
    for row in profile["ops"]:
        times = groups.setdefault(_GROUPINGS[by](row), [0.0, 0.0, 0.0])
        for column, phase in enumerate((row["phase"], "forward", "backward")):
            times[column] += row["seconds"] * (row["phase"] == phase)
    scale, total = 1000 / max(profile["steps"], 1), profile["seconds"] or 1
    heads = {tr("ms/step"): 8, tr("forward"): 8, tr("backward"): 8, tr("share"): 6}
    lines = [" ".join(padded(*head, ">") for head in heads.items()) + f"  {tr(by)}"]
    for name, times in sorted(groups.items(), key=lambda group: -group[1][0])[:rows]:
        columns = " ".join(f"{each * scale:8.3f}" if each else " " * 8 for each in times)
        lines += [f"{columns} {times[0] / total:6.0%}  {name}"] if times[0] else []
    return "\n".join(lines)
