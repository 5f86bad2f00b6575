"""A widget that leaves plain outputs behind, since a saved notebook cannot keep the widget itself.

A view is a row of outputs: the widget, its stand-ins (saved pictures or text), and a line on how to
go on. While the widget has its kernel, only the widget shows. Without one, only the others do.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from mslab._base.retelling import retold
from mslab_widgets.common.frontend import WIDGETS, Json, script, styles
from mslab_widgets.common.raster import metadata_of

Output = Json  # the data of one notebook output, by MIME type
Answer = Callable[[Json], tuple[Json, list[bytes]] | None]  # a reply and its buffers

_SWITCH = (WIDGETS / "common/switch.js").read_text(encoding="utf-8")
_open: dict[str, dict["View", int]] = defaultdict(dict)  # by kind, each with its size


class View(anywidget.AnyWidget):
    """The last of its `scripts` ends with `export default lasting(render)`, from `view.js`."""

    # What the page starts from goes along at once, as the kernel may be busy with later cells.
    setup: Any = traitlets.Any().tag(sync=True)
    shown: Any = traitlets.Any().tag(sync=True)  # and what changes
    # Each output by its name. A reloaded page no longer hears of updates, so it copies them here.
    outputs: Any = traitlets.Dict().tag(sync=True)
    identity = traitlets.Unicode().tag(sync=True)

    def __init__(
        self, scripts: Sequence[str], sheets: Sequence[str], answer: Answer, **traits: Any
    ) -> None:
        self._esm, self._css = script(*scripts), styles(*sheets)
        self._kind, self._answer = scripts[0], answer
        # The page keeps one style sheet for each id, which would otherwise be the class's name.
        super().__init__(_anywidget_id="+".join(sheets), **traits)
        self.on_msg(lambda _view, request, _buffers: self.receive(request))

    def receive(self, request: Json) -> None:
        try:
            found = self._answer(request)
        except Exception as error:
            if "ticket" not in request:
                raise
            found = (
                {"trouble": f"{type(error).__name__}: {retold(str(error))}"},
                [],
            )  # the page is waiting
        if found:
            self.respond(request, *found)

    def respond(self, request: Json, reply: Json, buffers: Sequence[bytes] = ()) -> None:
        self.send(reply | {"ticket": request.get("ticket")}, list(buffers))

    def make_room(self, most: int, size: int = 1) -> None:
        """Close the oldest views of this kind, until their sizes add up to `most` or less."""
        sizes = _open[self._kind]
        sizes[self] = size
        while len(sizes) > 1 and sum(sizes.values()) > most:
            del sizes[oldest := next(iter(sizes))]
            oldest.close()  # its stand-ins show instead
            oldest._answer = lambda _: None  # which frees what it answered from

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
