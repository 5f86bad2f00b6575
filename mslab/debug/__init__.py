"""Looking inside a network and its training. Everything here is plain data; others draw it."""

from mslab.debug.checking import *
from mslab.debug.doctor import *
from mslab.debug.errors import *
from mslab.debug.history import *
from mslab.debug.profiler import Profiler as Profiler
from mslab.debug.recorder import *
from mslab.debug.recording import *
from mslab.debug.trail import *
from mslab.debug.training import *
