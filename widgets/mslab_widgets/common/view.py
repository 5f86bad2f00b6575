"""A widget that leaves plain outputs behind, since a saved notebook cannot keep the widget itself.

A view is a row of outputs: the widget, its stand-ins (saved pictures or text), and a line on how to
go on. While the widget has its kernel, only the widget shows. Without one, only the others do.
"""

import json
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from mslab_widgets.common.frontend import WIDGETS
from mslab_widgets.common.raster import metadata_of

Output = dict[str, Any]  # the data of one notebook output, by MIME type

_SWITCH = (WIDGETS / "common/switch.js").read_text(encoding="utf-8")


class View(anywidget.AnyWidget):
    """Its JavaScript ends with `export default lasting(render)`, from `view.js`."""

    # Each output by its name. A reloaded page no longer hears of updates, so it copies them here.
    outputs: Any = traitlets.Dict().tag(sync=True)
    identity = traitlets.Unicode().tag(sync=True)

    def show(self, *stand_ins: Output, line: str, above: Output | None = None) -> None:
        """Display the widget, and the `stand_ins` and the `line` that will take its place.

        `above` is an output that always shows, before the widget.
        """
        self.identity = self.model_id
        if above:
            self._put("above", above)
        display(self)
        for number, stand_in in enumerate(stand_ins):
            self._put(number, stand_in)
        # A script is the one output that a trusted notebook runs, and an export drops unseen.
        call = f"({_SWITCH})(element, {len(stand_ins)}, {json.dumps(line)})"
        display({"application/javascript": call, "text/plain": line}, raw=True)

    def keep(self, *stand_ins: Output, above: Output | None = None) -> None:
        """Replace the stand-ins, which are as many as were shown, or what stands `above`."""
        if above:
            self._put("above", above)
        for number, stand_in in enumerate(stand_ins):
            self._put(number, stand_in)

    def _put(self, place: int | str, data: Output) -> None:
        name, data = f"{self.identity}-{place}", data or {"text/plain": ""}
        metadata = metadata_of(data) | {"mslab": name}
        output, known = {"data": data, "metadata": metadata}, self.outputs.get(name)
        if output != known:
            display(data, metadata=metadata, raw=True, display_id=name, update=bool(known))
            self.outputs = self.outputs | {name: output}

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": ""}, metadata
