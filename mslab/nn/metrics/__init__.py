"""Metrics: scores for people to read, as a loss is a score for the optimizer."""

from typing import TYPE_CHECKING

from mslab._base.exports import gather_names

if TYPE_CHECKING:
    from mslab.nn.metrics.base import *
    from mslab.nn.metrics.by_name import *
    from mslab.nn.metrics.classes import *
    from mslab.nn.metrics.curves import *
    from mslab.nn.metrics.errors import *
    from mslab.nn.metrics.text import *

gather_names(__name__)
