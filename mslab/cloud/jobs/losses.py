"""The losses that LossMonitor printed into a job's log, and the steps that they belong to."""

import re
from array import array
from dataclasses import dataclass, field

import numpy as np

_LINE = re.compile(
    r"epoch: (?P<epoch>\d{1,9}) step: (?P<step>\d{1,9}), "
    r"loss is (?P<loss>-?(?:nan|inf|\d+\.?\d*(?:e[-+]\d+)?))(?P<other> \(rank [1-9])?"
    r"|\[mslab\] total_step: (?P<total>\d{1,18}), steps_per_epoch: (?P<length>\d{1,9})"
    r"(?:, network: (?P<network>\d{1,9}))?"
    r"|\[mslab\] mode: (?P<eval>eval)"
)


@dataclass
class _Stretch:
    """The lines of one call of `train` or `eval`."""

    rows: array = field(default_factory=lambda: array("d"))  # epoch, step in it, loss, epoch...
    total: int = 0  # the first row's step, counted through all epochs; 0 if the log does not say
    length: int = 0  # of an epoch
    network: int = 1  # which of the script's networks it trains; 0 for an evaluation


class Losses:
    """Reads the log a piece at a time."""

    def __init__(self) -> None:
        self._stretches, self._rest = [_Stretch()], ""

    def read(self, text: str) -> None:
        whole, _, rest = (self._rest + text).rpartition("\n")
        self._rest = rest[-200:]
        for found in _LINE.finditer(whole):
            rows = self._stretches[-1].rows
            if found["other"]:  # of several processes, the chart follows the first
                continue
            if found["loss"]:
                row = array("d", map(float, found.group("epoch", "step", "loss")))
                if rows and row[:2] <= rows[-3:-1]:
                    self._stretches.append(_Stretch())
                self._stretches[-1].rows.extend(row)
            elif rows:  # a note follows the first line of its stretch
                total, length = int(found["total"] or 0), int(found["length"] or 0)
                network = 0 if found["eval"] else int(found["network"] or 1)
                self._stretches.append(_Stretch(rows[-3:], total, length, network))
                del rows[-3:]

    @property
    def networks(self) -> list[int]:
        """The numbers of the networks whose training printed a loss."""
        return sorted({each.network for each in self._stretches if each.rows and each.network})

    def curve(self, network: int = 1) -> tuple[np.ndarray, np.ndarray, bool]:
        """The steps, the losses, and whether the log leaves no doubt about those steps."""
        steps, losses, certain, end = [np.empty(0, int)], [np.empty(0)], True, 0
        for each in (each for each in self._stretches if each.rows and each.network == network):
            rows = np.array(each.rows).reshape(-1, 3)
            (epoch, step), loss = rows[:, :2].T.astype(np.int64), rows[:, 2]
            length = each.length or _epoch_length(epoch, step)
            counted = (epoch - 1) * (length or step.max()) + step
            counted += each.total - counted[0] if each.total else end * (counted[0] <= end)
            certain, end = certain and length > 0, counted[-1]
            steps.append(counted)
            losses.append(loss)
        # A job that lost its worker goes back to its last checkpoint, and repeats some steps.
        every = np.concatenate(steps)
        later = np.minimum.accumulate(np.append(every, np.inf)[::-1])[::-1][1:]
        return every[every < later], np.concatenate(losses)[every < later], certain


def _epoch_length(epoch: np.ndarray, step: np.ndarray) -> int:
    """For lines with no note: the one length at which they are evenly spaced, or else 0."""
    if epoch[-1] == 1:
        return int(step.max())
    for start in ([], [(1, 0)]):  # the second also asks that the run began at epoch 1
        lines = [*start, *zip(epoch[:5000], step[:5000], strict=True)]
        gaps = np.unique(np.diff(lines, axis=0), axis=0)
        if len(gaps) > 1 and (epochs := gaps[-1, 0] - gaps[0, 0]):
            length = (gaps[0, 1] - gaps[-1, 1]) // epochs
            if length >= step.max() and len(set(gaps @ [length, 1])) == 1:
                return int(length)
    return int(step[0]) if len(step) > 1 and (step == step[0]).all() else 0
