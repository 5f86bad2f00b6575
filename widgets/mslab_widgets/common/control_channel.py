"""Hearing a widget's requests while a cell runs.

Ordinary widget messages wait until the running cell ends. The kernel's control channel has a
thread of its own, so view.js sends an urgent request there instead.
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakMethod

from IPython.core.getipython import get_ipython

MESSAGE = "mslab_request"  # as in view.js
_receivers: dict[str, WeakMethod] = {}


def listen(view: str, receive: Callable[[dict[str, Any]], None]) -> None:
    """Pass the requests for `view` to the method `receive`, for as long as its object lives.

    It must return at once: the same thread carries out an interrupt and a shutdown.
    """
    _receivers[view] = WeakMethod(receive, lambda _: _receivers.pop(view, None))
    kernel = getattr(get_ipython(), "kernel", None)
    handlers = getattr(kernel, "control_handlers", None)
    if handlers is not None and MESSAGE not in handlers:
        handlers[MESSAGE] = _pass_on
        _keep_status(kernel)


def _pass_on(_stream: Any, _ident: Any, message: dict[str, Any]) -> None:
    known = _receivers.get(message["content"].get("view"))
    if receive := known and known():
        receive(message["content"])


def _keep_status(kernel: Any) -> None:
    """The kernel says "idle" after each message, which the page would show during the cell."""
    if publish := getattr(kernel, "_publish_status", None):

        def publish_status(status: str, channel: str, *rest: Any, **more: Any) -> None:
            if channel != "control" or kernel.get_parent(channel).get("msg_type") != MESSAGE:
                publish(status, channel, *rest, **more)

        kernel._publish_status = publish_status
