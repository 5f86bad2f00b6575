"""A run's hyperparameters and results, from its lineage files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from mslab.debug.runs.records import RecordFile, text
from mslab.formats.summary.events import messages

_SETTINGS = {
    "network": "algorithm.network",
    "optimizer": "hyper_parameters.optimizer",
    "learning_rate": "hyper_parameters.learning_rate",
    "batch_size": "hyper_parameters.batch_size",
    "epochs": "hyper_parameters.epoch",
    "loss_function": "hyper_parameters.loss_function",
}


class LineageFile(RecordFile):
    """A later event replaces an earlier one of its kind."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.settings: dict[str, Any] = {}
        self.custom: dict[str, Any] = {}
        self.loss: float | None = None
        self.time = 0.0  # at which that was the loss
        self.metrics: dict[str, float] = {}

    def read(self) -> None:
        for block in self.fresh():
            for event, _, _ in self.decoded(block, messages().LineageEvent):
                if event.HasField("train_lineage"):
                    self.settings = _settings(event.train_lineage)
                    self.loss = _field(event.train_lineage, "algorithm.loss")
                    self.time = event.wall_time
                elif event.HasField("evaluation_lineage"):
                    self.metrics = _metrics(text(event.evaluation_lineage.metric))
                elif event.HasField("user_defined_info"):
                    self.custom = _custom(event.user_defined_info)


def _settings(lineage: Any) -> dict[str, Any]:
    found = {name: _field(lineage, path) for name, path in _SETTINGS.items()}
    # The dataset's size counts a short last batch as a full one, so only the batches are exact.
    if (size := lineage.train_dataset.train_dataset_size) and found["batch_size"]:
        found["steps_per_epoch"] = -(-size // found["batch_size"])
    return {name: value for name, value in found.items() if value is not None}


def _field(message: Any, path: str) -> Any:
    part, name = path.split(".")
    if not getattr(message, part).HasField(name):
        return None
    value = getattr(getattr(message, part), name)
    if isinstance(value, float):
        return as_typed(value)
    return value if isinstance(value, int) else text(value)


def as_typed(value: float) -> float:
    """0.01 for the float32 nearest to it, and not 0.009999999776."""
    return float(str(np.float32(value)))


def _metrics(written: str) -> dict[str, float]:
    try:
        found = json.loads(written, parse_int=float)
    except (ValueError, RecursionError):
        return {}
    pairs = found.items() if isinstance(found, dict) else ()
    return {name: value for name, value in pairs if isinstance(value, float)}


def _custom(info: Any) -> dict[str, Any]:
    found = {text(each.key): each.value for each in (*info.map_int32, *info.map_double)}
    found |= {text(each.key): text(each.value) for each in info.map_str}
    for inner in info.user_info:
        found |= _custom(inner)
    for each in info.map_dict:
        found |= {f"{text(each.key)}.{k}": v for k, v in _custom(each.value).items()}
    return found
