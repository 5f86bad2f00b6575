"""Looking inside a network and its training. Everything here is plain data; others draw it."""

from mslab.debug.training import *
