"""Transforms for sound. They are loaded when they are first asked for."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mslab.dataset.audio.filters import *
