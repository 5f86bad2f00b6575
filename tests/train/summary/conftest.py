import pytest

import mslab as ms
from mslab.listeners import active
from train.summary.parts import MODES


@pytest.fixture(params=MODES)
def mode(request):
    ms.set_context(mode=MODES[request.param])
    return request.param


@pytest.fixture(autouse=True)
def _nobody_is_left_listening():
    yield
    left = active.get()
    active.set(())
    assert left == ()
