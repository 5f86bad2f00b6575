"""The public names of `dataset.text`."""

# ruff: noqa: F403

import sys
from typing import TYPE_CHECKING

from mslab._base.exports import gather_names

if TYPE_CHECKING:
    from mslab.dataset.text.chinese import *
    from mslab.dataset.text.pieces import *
    from mslab.dataset.text.sequences import *
    from mslab.dataset.text.strings import *
    from mslab.dataset.text.tokenizers import *
    from mslab.dataset.text.vectors import *
    from mslab.dataset.text.vocab import *

gather_names(__name__)
transforms = sys.modules[__name__]  # so that `text.transforms` is found before it is imported
