"""How far each network has got. A run belongs to its folder, whichever collector records it."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Progress:
    trainer: weakref.ref  # to the Model's training network
    step: int = 0
    epochs: int = 0
    first_rate: float | None = None


_known: weakref.WeakKeyDictionary[Any, dict[Path, Progress]] = weakref.WeakKeyDictionary()


def of_training(args: Any, folder: Path) -> Progress:
    """The same Model goes on counting in the same folder. Another one begins anew."""
    runs = _known.setdefault(args.network, {})
    progress = runs.pop(folder, None)
    if progress is None or progress.trainer() is not args.train_network:
        progress = Progress(weakref.ref(args.train_network))
    runs[folder] = progress
    return progress


def steps_trained(args: Any, folder: Path) -> int:
    """The step of an evaluation. It is 0 if the network was trained in another process."""
    runs = _known.get(args.network, {})
    progress = runs.get(folder) or next(reversed(runs.values()), None)
    return progress.step if progress else args.get("trained_steps", 0)
