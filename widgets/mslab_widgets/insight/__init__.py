"""The viewer: `mslab insight` as a page, and `show_runs` and `show_graph` in a notebook."""

from mslab_widgets.insight.showing import show_graph, show_runs
