"""`mint.special`."""

from mslab.compat.mint import functional, functions
from mslab.compat.mint.table import publish

_SHARED = ("erfc", "exp2", "expm1", "log1p", "round", "sinc")
_HOMES = {"log_softmax": functional} | dict.fromkeys(_SHARED, functions)
publish(globals(), {name: getattr(home, name) for name, home in _HOMES.items()})
