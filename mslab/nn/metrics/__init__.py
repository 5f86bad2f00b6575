"""Metrics: scores for people to read, as a loss is a score for the optimizer."""

from mslab.nn.metrics.base import *
from mslab.nn.metrics.by_name import *
from mslab.nn.metrics.classes import *
from mslab.nn.metrics.curves import *
from mslab.nn.metrics.errors import *
