"""What the views of one run show: histograms, images, the graph and the profile."""

import base64
import json
from collections import defaultdict
from pathlib import PureWindowsPath

import numpy as np

from mslab._base.retelling import retold
from mslab._base.translation import tr, tr_later
from mslab.debug.monitor.histogram import Histogram
from mslab.debug.monitor.history import Snapshot
from mslab.debug.profiler.report import op_name
from mslab.debug.runs import Run, Scalars
from mslab.debug.runs.run import PROFILES
from mslab.debug.runs.values import regrouped
from mslab_widgets.common.figure import COLOURS
from mslab_widgets.common.frontend import Json
from mslab_widgets.dashboard.frame import BANDS, layers
from mslab_widgets.insight.curves import Overlay, line
from mslab_widgets.insight.picture import graph_view

MOST_ROWS, MOST_RIDGES, MOST_IMAGES, SLOWEST, MOST_PLACES = 60, 20, 24, 12, 1000
_COMPUTING = (tr_later("forward"), tr_later("backward"), tr_later("update"))
_SUFFIXES = {tr_later("gradients"): "/gradient", tr_later("weights"): "/auto"}


def has(run: Run, view: str) -> bool:
    """A quick guess at whether `view` has anything to show of `run`."""
    if view == "profile":
        return (run.folder / PROFILES).is_dir()
    return bool(run.tags({"histograms": "histogram", "images": "image"}.get(view, "scalar")))


def _timeline(steps: list[np.ndarray], wish: Json) -> Json:
    """The places of the slider, and the step that it stands at: the one asked for, or the last."""
    places = np.unique(np.concatenate(steps))
    if len(places) > MOST_PLACES:
        places = _spread(places, MOST_PLACES)
    return {"steps": places, "step": _up_to(places, wish.get("step"))}


def _up_to(steps: np.ndarray, step: int | None) -> int:
    return int(steps[-1 if step is None else max(int(steps.searchsorted(step, "right")) - 1, 0)])


def _spread(steps: np.ndarray, count: int) -> np.ndarray:
    return steps[np.linspace(0, len(steps) - 1, min(count, len(steps))).round().astype(int)]


def _families(run: Run) -> dict[str, dict[str, tuple[str, str]]]:
    """For gradients, weights and the rest: each layer's name, with its kind and tag."""
    found: dict[str, Json] = {
        name: {} for name in (*_SUFFIXES, tr_later("other"), tr_later("tensors"))
    }
    for tag in run.tags("histogram"):
        family = next((name for name, end in _SUFFIXES.items() if tag.endswith(end)), "other")
        found[family][tag.removesuffix(_SUFFIXES.get(family, ""))] = ("histogram", tag)
    found["tensors"] = {tag: ("tensor", tag) for tag in run.tags("tensor")}
    return {name: members for name, members in found.items() if members}


def _row(run: Run, name: str, source: tuple[str, str], step: int | None) -> Json:
    kind, tag = source
    step = _up_to(run.steps(kind, tag), step)
    if kind == "tensor":
        histogram = Histogram.of([run.tensor(tag, step)])
    else:
        histogram = regrouped(run.histogram(tag, step))
    return layers(Snapshot(weights={"": histogram}))["weights"][0] | {"name": name, "step": step}


def histograms(run: Run, wish: Json) -> Json:
    """`wish` may have the `family`, a `filter` for its layers, one `layer`, and the `step`."""
    families = _families(run)
    if not families:
        return {"empty": tr("This run recorded no histograms.")}
    family = wish["family"] if wish.get("family") in families else next(iter(families))
    members, words = families[family], wish.get("filter", "").casefold()
    names = [name for name in members if words in name.casefold()]
    shown = names[:MOST_ROWS]
    layer = wish["layer"] if wish.get("layer") in members else (names or list(members))[0]
    when = _timeline([run.steps(*members[name]) for name in (layer, *shown)], wish)
    steps = run.steps(*members[layer])
    at = _up_to(steps, when["step"])
    ridges = sorted({at, *_spread(steps, MOST_RIDGES).tolist()})
    return when | {
        "families": list(families),
        "family": family,
        "layers": list(members),
        "layer": layer,
        "left_out": len(names) - len(shown),
        "rows": [_row(run, name, members[name], when["step"]) for name in shown],
        "first": [_row(run, name, members[name], when["steps"][0]) for name in shown],
        "ridges": [(step, _row(run, layer, members[layer], step)) for step in ridges],
        "chosen": at,
    }


def sizes(overlay: Overlay, shown: Json) -> Json:
    """The gradients of the layers that `histograms` shows, in as many runs as there are colours."""
    if shown.get("family") != "gradients":
        return {}
    names, runs = [row["name"] for row in shown["rows"]], dict[int, Json]()
    for colour, title, run in overlay:
        members = {} if colour % len(COLOURS) in runs else _families(run).get("gradients", {})
        if rows := [_row(run, n, members[n], shown["step"]) for n in names if n in members]:
            dots = [{"name": row["name"], "value": row["value"]} for row in rows]
            at = rows[0]["step"]  # a shorter run has ended by then
            name = title if at == shown["step"] else tr("{run} (step {step:,})", run=title, step=at)
            runs[colour % len(COLOURS)] = {"run": colour, "name": name, "rows": dots}
    return {"runs": list(runs.values()), "band": BANDS["sizes"]}


def images(run: Run, wish: Json) -> Json:
    """`wish` may have a `filter` for the tags, and the `step`."""
    if not (every := run.tags("image")):
        return {"empty": tr("This run recorded no images.")}
    tags = [tag for tag in every if wish.get("filter", "").casefold() in tag.casefold()]
    shown = tags[:MOST_IMAGES]
    when, pictures = _timeline([run.steps("image", tag) for tag in shown or every], wish), []
    for tag in shown:
        step = _up_to(run.steps("image", tag), when["step"])
        png = base64.b64encode(run.image(tag, step)).decode()
        pictures.append({"tag": tag, "step": step, "url": f"data:image/png;base64,{png}"})
    return when | {"pictures": pictures, "left_out": len(tags) - len(shown)}


def graph(run: Run, wish: Json) -> Json:
    found = run.graph()
    return graph_view(found, wish) if found else {"empty": tr("This run recorded no graph.")}


def profile(run: Run, wish: Json) -> Json:
    """`wish` may have the `step` whose timeline to show. By default, a typical one."""
    found = run.profile()
    if found is None:
        return {
            "empty": tr(
                "This run has no profile. Before training, make `profiler = "
                "ms.Profiler(output_path=summary_dir)`, and after it call `profiler.analyse()`."
            )
        }
    ops = [op for op in found["ops"] if op["phase"] in _COMPUTING]  # the rest is in `phases`
    by_layer: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for op in ops:
        by_layer[op["layer"] or tr("outside any layer")][op["phase"]] += op["seconds"]
    slowest = sorted(by_layer.items(), key=lambda pair: -sum(pair[1].values()))[:SLOWEST]
    ops = sorted(ops, key=lambda op: -op["seconds"])[:SLOWEST]
    times = [1e3 * np.array(found[key], float) for key in ("step_seconds", "step_data_seconds")]
    series = [Scalars(np.arange(1, len(each) + 1), each, each) for each in times]
    return {key: found[key] for key in ("mode", "steps", "seconds", "phases")} | {
        "verdict": retold(found["verdict"]),
        "ops": [op | {"file": PureWindowsPath(op["file"]).name} for op in ops],
        "layers": [{"layer": name, "phases": phases} for name, phases in slowest],
        "step_times": [line(each, 0, 0, len(each.step), 600) for each in series],
        "uneven": bool(len(times[0]) and times[0].max() > 20 * np.median(times[0])),
        "timeline": _one_step(found["timeline"], times, wish),
    }


def _one_step(trace: list[Json], times: list[np.ndarray], wish: Json) -> Json:
    """`times` has the length of each step, and its wait for data."""
    events = sorted((each for each in trace if each.get("ph") == "X"), key=lambda each: each["ts"])
    steps = [each for each in events if each.get("cat") == "step"]
    events = [each for each in events if each.get("cat") != "step"]
    last = max((each["ts"] + each["dur"] for each in events), default=0)
    steps = [each for each in steps if each["ts"] < last]  # a long trace has only the first ops
    if not steps:
        steps = [{"ts": 0, "dur": last}]
    traced = np.array(times)[:, : len(steps)]
    oddness = np.abs(traced - np.median(times, axis=1)[:, None]).sum(0) if traced.size else [0]
    middling = int(np.argmin(oddness)) + 1
    step = min(max(int(wish.get("step") or middling), 1), len(steps))
    start, length = steps[step - 1]["ts"], steps[step - 1]["dur"]
    within = [each for each in events if start < each["ts"] + each["dur"] / 2 < start + length]
    bars = [
        {"name": op_name(each["name"]), "phase": each.get("cat"), "args": each.get("args", {})}
        | {"start": (each["ts"] - start) / 1e3, "length": each["dur"] / 1e3}
        for each in within
    ]
    return {"step": step, "steps": len(steps), "length": length / 1e3, "bars": bars}


def trace_file(run: Run) -> Json:
    events = (run.profile() or {}).get("timeline", [])
    return {"name": "trace.json", "text": json.dumps({"traceEvents": events})}


PANELS = {"histograms": histograms, "images": images, "graph": graph, "profile": profile}
