"""Looking inside a network and its training. Everything here is plain data; others draw it."""

from mslab._base import notices as _notices
from mslab.debug.checking import *
from mslab.debug.doctor import *
from mslab.debug.errors import *
from mslab.debug.monitor.history import *
from mslab.debug.monitor.training import *
from mslab.debug.profiler import Profiler as Profiler
from mslab.debug.stepper.attention import *
from mslab.debug.stepper.predictions import *
from mslab.debug.stepper.recorder import *
from mslab.debug.stepper.recording import *
from mslab.debug.stepper.recurrence import *
from mslab.debug.stepper.tokens import *
from mslab.debug.stepper.trail import *

Value = RecordedTensor  # the name in the released manual

_notices.let_any_text_print()  # reports hold signs that some code pages lack
