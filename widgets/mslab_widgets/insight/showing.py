"""`show_runs` and `show_graph`."""

import os
from collections.abc import Callable
from typing import Any

from mslab._base.translation import tr
from mslab_widgets.common.frontend import Json, in_notebook

_MOST_VIEWS = 24


def show_runs(folder: str | os.PathLike[str], view: str = "runs", run: str | None = None) -> None:
    """Browse the runs recorded under `folder`. Outside a notebook, this prints their table.

    Args:
        view: the tab to open: runs, scalars, histograms, images, graph or profile.
        run: the run that the last four tabs begin with. By default, the newest.
    """
    from mslab_widgets.insight.site import VIEWS, Site

    if not isinstance(view, str) or view not in VIEWS:
        raise ValueError(f"view must be one of {', '.join(VIEWS)}, but got {view!r}.")
    site = Site(folder)
    site.read_all()  # a saved notebook keeps the first reply, so that must be whole
    if run is not None and (not isinstance(run, str) or run not in site.runs):
        names = ", ".join(list(site.runs)[:20]) or "none"
        raise ValueError(f"There is no run {run!r} under {folder}. The runs there: {names}.")
    _show(site.answer, site.answer({"view": view, "run": run}) | {"asked": run})


def show_graph(cell: Any, *inputs: Any) -> None:
    """Draw the graph of `cell(*inputs)`. Outside a notebook, this prints its layers in order.

    It works in either mode, and the network stays as it was.
    """
    from mslab.debug.runs.graph_reader import plain_graph
    from mslab.nn import Cell
    from mslab.train.summary import graph_of
    from mslab_widgets.insight.picture import graph_view
    from mslab_widgets.insight.site import guarded

    if not isinstance(cell, Cell):
        raise TypeError(
            "show_graph takes a Cell and its inputs, as in show_graph(net, x), "
            f"but got {cell!r:.60}."
        )
    graph = plain_graph(graph_of(cell, *inputs))

    def answer(request: Json) -> Json:
        data = guarded(lambda: graph_view(graph, request.get("wish", {})))
        return {"view": "graph", "alone": True, "data": data}

    _show(answer, answer({}))


def _show(answer: Callable[[Json], Json], opening: Json) -> None:
    from mslab_widgets.insight import saved_picture
    from mslab_widgets.insight.site import STYLES, to_json

    if not in_notebook():
        return print(saved_picture.words(opening))
    from mslab_widgets.common.view import View

    def as_text(request: Json) -> tuple[Json, list[bytes]]:
        return {"text": to_json(answer(request))}, []

    view = View(["insight/insight_widget.js"], STYLES, as_text, setup=to_json(opening))
    view.make_room(_MOST_VIEWS)
    line = tr("This is a saved picture. Run the cell again to explore it.")
    view.show(saved_picture.bundle(opening), line=line)
