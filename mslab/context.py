"""Settings for the whole process: above all, PyNative or Graph mode."""

from typing import Any

from mslab.notices import say_once

GRAPH_MODE = 0
PYNATIVE_MODE = 1

settings: dict[str, Any] = {
    "mode": PYNATIVE_MODE,
    "device_target": "CPU",
    "save_graphs": False,
    "save_graphs_path": ".",
}


def set_context(**kwargs: Any) -> None:
    """Change settings, for example `set_context(mode=GRAPH_MODE)`."""
    if kwargs.get("device_target", "CPU") != "CPU":
        say_once(f"there is no {kwargs.pop('device_target')} here, so this runs on the CPU.")
    settings.update(kwargs)


def get_context(attr_key: str) -> Any:
    """The current value of one setting."""
    return settings[attr_key]
