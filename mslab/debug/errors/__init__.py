"""Errors that teach. Nothing here runs until something has gone wrong.

`failure` gathers the frames, and has `replay` run the forward pass again inside `sandbox`. Then
finders look for the cause: in `cells`, `arguments`, `batches`, `inputs` (which tries `repairs`),
`pipelines`, `losses` and `shapes`. They follow a value through the source with `settings` and
`source.reading`. `explanation` writes it out, and `showing` puts that in place of a traceback.
"""

from mslab.debug.errors.explanation import Explanation, explain
from mslab.debug.errors.showing import show_frames

__all__ = ["Explanation", "explain", "show_frames"]
