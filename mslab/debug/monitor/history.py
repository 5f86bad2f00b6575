"""All that is known about one training run, as plain data in bounded memory."""

import math
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from mslab.debug.doctor import Report
from mslab.debug.monitor.curve import Curve
from mslab.debug.monitor.evaluation import Classification, Evaluation
from mslab.debug.monitor.histogram import Histogram

__all__ = ["History"]

SNAPSHOTS, EVALUATIONS, READINGS, MARKS, RATES = 100, 10, 500, 100, 4000
SAMPLES, NAMES, LONGEST_TEXT = 20, 8, 2000
KINDS = ("gradients", "weights", "activations")


class Spread(dict[int, Any]):
    """Things by step. Past `capacity`, the one whose neighbours are closest makes room."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def add(self, step: int, thing: Any) -> None:
        self[step] = thing
        if len(self) > self.capacity:
            steps = np.fromiter(self, np.int64)
            del self[int(steps[1 + np.argmin(steps[2:] - steps[:-2])])]


class Rates(dict[int, float]):
    """The rate after so many steps. Of steps with the same rate, the first and last are kept."""

    def add(self, step: int, rate: float) -> None:
        """The latest rate may yet be corrected, so the one before it stays in any case."""
        self[step] = rate
        if step - 2 in self and [*islice(reversed(self.values()), 1, 4)] == [self[step - 2]] * 3:
            del self[step - 2]
        if len(self) > RATES:
            kept = self.outline(RATES // 8)
            self.clear()
            self.update(kept)

    def outline(self, stretches: int) -> dict[int, float]:
        """The first, lowest, highest and last of each stretch, so no jump or spike is lost."""
        if len(self) <= 2 * stretches:
            return dict(self)
        steps, rates = np.fromiter(self, np.int64), np.fromiter(self.values(), float)
        stretch = steps // 2 ** math.ceil(math.log2(steps[-1] / stretches))
        first = np.flatnonzero(np.diff(stretch, prepend=-1))
        ends = np.append(first, np.append(first[1:], len(steps)) - 1)
        kept = np.union1d([*ends, len(steps) - 2], np.lexsort((rates, stretch))[ends])
        return dict(zip(steps[kept].tolist(), rates[kept].tolist(), strict=True))


@dataclass(frozen=True)
class Snapshot:
    """One step, layer by layer. `updates` is the size of the step over that of the weights."""

    gradients: dict[str, Histogram] = field(default_factory=dict)
    weights: dict[str, Histogram] = field(default_factory=dict)
    activations: dict[str, Histogram] = field(default_factory=dict)
    updates: dict[str, float] = field(default_factory=dict)


@dataclass(eq=False)
class History:
    """One run. `snapshots`, `evaluations`, `rates` and each of `metrics` are dicts by step.

    So is each of `samples`, which are texts or `Pictures`. `losses` are the curves of a step that
    gives several by name, and `loss` is then the first of them.

    `state` goes from "training" to "finished", "stopped" (on request), "interrupted" or "failed".
    `chance` is the loss of guessing, `marks` lists each change as `(step, text)`, and `report` is
    the doctor's. `total_steps` is 0 if it is not known.
    """

    name: str = "run 1"
    loss: Curve = field(default_factory=Curve, repr=False)
    losses: dict[str, Curve] = field(default_factory=dict, repr=False)
    snapshots: Spread = field(default_factory=lambda: Spread(SNAPSHOTS), repr=False)
    evaluations: Spread = field(default_factory=lambda: Spread(EVALUATIONS), repr=False)
    rates: Rates = field(default_factory=Rates, repr=False)
    metrics: dict[str, Spread] = field(default_factory=dict, repr=False)
    samples: dict[str, Spread] = field(default_factory=dict, repr=False)
    marks: list[tuple[int, str]] = field(default_factory=list, repr=False)
    report: Report | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)  # what could not be recorded
    chance: float | None = None
    state: str = "training"
    epoch: int = 0
    total_epochs: int = 0
    total_steps: int = 0
    seconds: float = 0.0
    first_step_seconds: float = field(default=0.0, repr=False)

    @property
    def gradients(self) -> dict[int, dict[str, Histogram]]:
        """`{step: {layer: histogram}}`."""
        return {step: each.gradients for step, each in self.snapshots.items()}

    @property
    def evaluation(self) -> Evaluation | None:
        """The predictions of the latest evaluation."""
        return next(reversed(self.evaluations.values()), None)

    @property
    def seconds_left(self) -> float | None:
        """An estimate. It leaves out the first step, which may have compiled kernels."""
        done = self.loss.steps
        if done < 2 or done > self.total_steps:
            return None
        return (self.seconds - self.first_step_seconds) / (done - 1) * (self.total_steps - done)

    def mark(self, text: str) -> None:
        self.marks[:] = [*self.marks[1 - MARKS :], (self.loss.steps, text)]

    def measure(self, name: str, value: float) -> None:
        self.metrics.setdefault(name, Spread(READINGS)).add(self.loss.steps, value)

    def add_losses(self, losses: dict[str, float]) -> None:
        """A step has ended. A single loss has the name ""."""
        if not self.loss.steps and "" not in losses:
            self.losses = {name: Curve() if n else self.loss for n, name in enumerate(losses)}
        curves = self.losses or {"": self.loss}
        if curves.keys() != losses.keys():
            raise ValueError(
                "Every step must give the same losses as the first. "
                "For one that was not computed in this step, give its last value."
            )
        for name, value in losses.items():
            curves[name].append(value)

    def add_sample(self, name: str, sample: Any) -> None:
        if name not in self.samples and len(self.samples) == NAMES:
            raise ValueError(
                f"A run keeps images and texts under at most {NAMES} names, and {name} is one "
                "more. Use the same name each time: the step is noted with it."
            )
        self.samples.setdefault(name, Spread(SAMPLES)).add(self.loss.steps, sample)

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything as NumPy arrays, by names such as "loss/smooth" and "gradients/conv1/rms"."""
        found: dict[str, np.ndarray] = {}
        curves = {"loss": self.loss} | {f"losses/{k}": v for k, v in self.losses.items()}
        for name, curve in curves.items():
            points = curve.points()
            found |= {f"{name}/{part}": points[part] for part in points.dtype.names or ()}
        series: dict[str, dict] = {"rate": self.rates}
        series |= {f"metrics/{name}": each for name, each in self.metrics.items()}
        for name, readings in series.items():
            found[f"{name}/step"] = np.array(list(readings), np.int64)
            found[f"{name}/value"] = np.array(list(readings.values()), np.float64)
        columns: dict[str, list] = {}
        for step, snapshot in self.snapshots.items():
            for kind in (*KINDS, "updates"):
                for layer, each in getattr(snapshot, kind).items():
                    parts = {"ratio": each} if kind == "updates" else vars(each)
                    for part, value in ({"step": step} | parts).items():
                        columns.setdefault(f"{kind}/{layer}/{part}", []).append(value)
        for step, evaluation in self.evaluations.items():
            if isinstance(evaluation, Classification):
                columns.setdefault("confusion/step", []).append(step)
                found[f"confusion/{step}"] = evaluation.confusion.copy()
        for name, samples in self.samples.items():
            columns[f"samples/{name}/step"] = list(samples)
            for step, sample in samples.items():
                found[f"samples/{name}/{step}"] = np.array(getattr(sample, "pixels", sample))
        columns |= {"marks/step": [step for step, _ in self.marks]}
        columns |= {"marks/text": [text for _, text in self.marks]}
        found |= {name: np.array(values) for name, values in columns.items()}
        return found | {"edges": Histogram.edges.copy()}
