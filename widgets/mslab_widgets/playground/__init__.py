"""Playgrounds: controls go in, a Python function draws, and the page shows it."""

from mslab_widgets.playground.controls import Choice, Control, Grid, Position, Slider, Text
from mslab_widgets.playground.point import Point
from mslab_widgets.playground.show import play
