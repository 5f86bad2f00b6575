"""Views for notebooks, drawn from the plain data that `mslab.debug` records."""

from mslab_widgets.dashboard import Dashboard

__all__ = ["Dashboard"]
