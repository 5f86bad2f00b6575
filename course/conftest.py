"""The masters of part two train for minutes in all, so they run with `-m slow`, as in CI."""

import os
import re

import huggingface_hub
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    if item.path.suffix == ".ipynb" and item.path.name > "22":
        item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    for model in re.findall(r'"((?:timm|distilbert)/[\w.]+)"', _code(item)):
        at_hand = huggingface_hub.try_to_load_from_cache(model, "model.safetensors")
        if not at_hand and not os.environ.get("CI"):
            pytest.skip(f"{model} is not here: run `hf download {model} model.safetensors`")


def _code(item):
    return "".join(cell.source for cell in item.parent.nb.cells) if hasattr(item, "cell") else ""
