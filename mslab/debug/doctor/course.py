"""How the loss went, in figures that can be read off its chart."""

import math
from collections import deque

import numpy as np

from mslab._base.translation import sentences, tr


class Course:
    def __init__(self) -> None:
        self.steps = self.peak_step = self.lost_step = 0  # lost: first NaN or infinite
        self.first, self.peak, self.lowest = math.nan, -math.inf, math.inf
        self.latest: deque[float] = deque(maxlen=100)

    def add(self, loss: float) -> None:
        self.steps += 1
        self.latest.append(loss)
        if self.steps == 1:
            self.first = loss
        self.lowest = min(self.lowest, loss)
        if not math.isfinite(loss):
            self.lost_step = self.lost_step or self.steps
        elif loss > self.peak:
            self.peak, self.peak_step = loss, self.steps

    @property
    def recent(self) -> float:
        """The median of the last fifth of the steps, since one batch may be an unlucky one."""
        return float(np.median([*self.latest][-max(self.steps // 5, 1) :]))

    @property
    def plunged(self) -> bool:
        """Whether it fell so far below 0 that it may have no floor."""
        return self.lowest < -30 * max(abs(self.first), 1)

    def __str__(self) -> str:
        if self.lost_step == 1 and not math.isfinite(self.latest[-1]):
            return tr("The loss was NaN or infinite from the first step.")
        said = [tr("The loss began at {first:.3g}.", first=self.first)]
        if self.peak > 2 * self.first > 0:
            said.append(
                tr(
                    "It rose to {peak:.3g} at step {peak_step}.",
                    peak=self.peak,
                    peak_step=self.peak_step,
                )
            )
        if self.lost_step:
            said.append(
                tr("It became NaN or infinite at step {lost_step}.", lost_step=self.lost_step)
            )
        if math.isfinite(self.recent):
            said.append(
                tr(
                    "After {steps} steps it is near {recent:.3g}.",
                    steps=self.steps,
                    recent=self.recent,
                )
            )
        return sentences(*said)
