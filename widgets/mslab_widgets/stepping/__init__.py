"""The stepper: a recording of a network, to browse in a notebook."""

from mslab_widgets.stepping.requests import Stepping
