"""`step_through`: a recording of a network, to browse in a notebook."""

from collections.abc import Callable, Sequence
from typing import Any

from mslab._base.translation import tr, tr_later
from mslab.debug import Comparison, Recording, compare, record
from mslab.debug.stepper.recorder import MEMORY_LIMIT
from mslab_widgets.common.frontend import in_notebook
from mslab_widgets.stepping.requests import Stepping
from mslab_widgets.stepping.saved_picture import overview

_MOST_BYTES = 2**30  # for all the steppers of one kernel
_LINE = tr_later(
    "This is a saved picture. To step through the network, run the cells up to this one."
)


def step_through(
    cell: Callable[..., Any],
    *inputs: Any,
    loss: Callable[..., Any] | None = None,
    label: Any = None,
    classes: Sequence[Any] | None = None,
    vocab: Any = None,
    reference: Callable[..., Any] | None = None,
    memory_limit: int = MEMORY_LIMIT,
) -> None:
    """Step through `cell(*inputs)` line by line, forwards and then backwards.

    The network stays as it was. Outside a notebook, this prints the table of its layers.

    Args:
        loss: called as `loss(output, label)`. Without it, gradients are those of the outputs' sum.
        classes: a name for each of the network's outputs, to write beside its bar.
        vocab: a name for each token id, to write along the axes: a list, a string of characters, a
            dict, a `Vocab` or a function. For inputs in two languages, a tuple of those.
        reference: a trusted Cell or NumPy function, to show side by side.
        memory_limit: the bytes of tensors to keep. Of later ones only a summary stays.
    """
    if isinstance(classes, str):
        raise TypeError("classes is a list of names, such as ['cat', 'dog'], not one string.")
    run: Recording | Comparison
    if reference is None:
        run = record(cell, *inputs, loss=loss, label=label, memory_limit=memory_limit)
    elif loss is None and label is None and memory_limit == MEMORY_LIMIT:
        run = compare(cell, reference, *inputs)
    else:
        raise ValueError(
            "With a reference, leave out loss, label and memory_limit. The comparison sends the "
            "same random gradient back through both, which tests more than a loss would."
        )
    stepping = Stepping(run, classes, vocab)
    if in_notebook():
        show(stepping)
    else:
        print(run)


def show(stepping: Stepping) -> None:
    from mslab_widgets.common.view import View

    reply, buffers = stepping.answer({})
    opening = {"reply": reply, "buffers": buffers}
    view = View(["stepping/stepper.js"], ["stepping/stepper.css"], stepping.answer, setup=opening)
    view.make_room(_MOST_BYTES, stepping.recording.nbytes)
    view.show(overview(stepping), line=tr(_LINE))
