"""Views for notebooks, drawn from the plain data that `mslab.debug` records."""

from mslab_widgets.dashboard.callback import Dashboard
from mslab_widgets.insight import show_graph, show_runs
from mslab_widgets.jobs.show import show_jobs
from mslab_widgets.playground.boundary import play_boundary
from mslab_widgets.playground.clinic import play_clinic
from mslab_widgets.playground.depth import play_initializers
from mslab_widgets.playground.filtering import play_convolution
from mslab_widgets.playground.passes import play_passes
from mslab_widgets.playground.race import play_optimizers
from mslab_widgets.playground.shapes import play_broadcasting, play_slicing
from mslab_widgets.playground.stages import play_pipeline
from mslab_widgets.sketch import play_drawing
from mslab_widgets.stepping.show import step_through

# Without the folders, whose names (`dashboard`, `jobs`) a notebook may well use for its own things.
__all__ = [name for name, value in globals().items() if callable(value) and name[0] != "_"]
