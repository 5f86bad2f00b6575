"""Views for notebooks, drawn from the plain data that `mslab.debug` records."""

from mslab_widgets.boundary import play_boundary
from mslab_widgets.race import play_optimizers
from mslab_widgets.sketch import play_drawing
from mslab_widgets.stages import play_pipeline
from mslab_widgets.dashboard import Dashboard
from mslab_widgets.depth import play_initializers
from mslab_widgets.filtering import play_convolution
from mslab_widgets.shapes import play_broadcasting, play_slicing
from mslab_widgets.stepper import step_through

__all__ = [
    "Dashboard",
    "play_boundary",
    "play_drawing",
    "play_optimizers",
    "play_pipeline",
    "play_broadcasting",
    "play_convolution",
    "play_initializers",
    "play_slicing",
    "step_through",
]
