"""Reading a profile and its trace."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

LARGEST_FILE = 2**27
_KEYS: dict[str, Any]
_KEYS = {"steps": int, "seconds": (int, float), "phases": dict, "verdict": str, "ops": list}
_KEYS |= {"mode": str, "step_seconds": list, "step_data_seconds": list}


def read_profile(path: Path) -> dict[str, Any]:
    profile = _json(path)
    if profile.get("version") != 1:
        raise ValueError(f"{path.name} is not a profile that this version of mslab can read.")
    if missing := [key for key, kind in _KEYS.items() if not isinstance(profile.get(key), kind)]:
        raise ValueError(f"{path.name} is damaged: it has no proper {missing[0]!r}.")
    for number, op in enumerate(profile["ops"], 1):
        if not isinstance(op, dict) or str(op.get("phase")) not in profile["phases"]:
            raise ValueError(f"{path.name} is damaged: op {number} is in none of its phases.")
    trace = path.parent / Path(str(profile.get("trace"))).name  # never another folder's file
    there = trace.is_file() and not trace.is_symlink()
    return profile | {"timeline": _json(trace).get("traceEvents", []) if there else []}


def _json(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(
            f"{path.name} is larger than {LARGEST_FILE >> 20} MB. Profile fewer steps."
        )
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path.name} is damaged: {error}.") from None
    if not isinstance(found, dict):
        raise ValueError(f"{path.name} is damaged: it holds no JSON object.")
    return found
