"""What the stepper's page asks, and what it is told. Nothing here knows how messages travel."""

from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping.annotated import AnnotatedRecording
from mslab_widgets.stepping.stop_view import StopView


class Stepping(AnnotatedRecording):
    """`Stepping(recording, classes, vocab)` answers the requests of one page."""

    def answer(self, request: Json) -> tuple[Json, list[bytes]]:
        """The reply to one request, and the buffers to which the reply refers by number.

        A request without `at` gets the outline of the run, with the stop at which to open.
        Otherwise `sample`, `channel`, `variable` and `pick` (output, flat index) may come along,
        and the choices of a panel.
        """
        if "at" not in request:
            urgent = (flag for flag in self.flags if flag["kind"] in ("parting", "error"))
            start = next((flag["to"] for flag in urgent), {"at": 0})
            reply, buffers = self.answer(start)
            outline = self.stops.outline() | {"flags": self.flags, "start": start}
            return reply | {"outline": outline}, buffers
        at = request["at"]
        if not 0 <= at < len(self.stops.events):
            raise IndexError(f"There is no stop {at}.")
        view = StopView(self, self.stops.events[at], request)
        return {"at": at} | view.describe(), view.cards.buffers
