import os

import pytest
from hypothesis import settings

import mslab as ms

os.environ["MSLAB_LANGUAGE"] = "en"  # whatever the computer is set to
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_settings():
    """Each test starts seeded and in PyNative mode, and leaves no setting behind."""
    before = dict(ms.context.settings)
    ms.set_seed(1)
    yield
    ms.context.settings.clear()
    ms.context.settings.update(before)
    ms.reset_auto_parallel_context()
    ms.communication.release()
