"""From text to numbers: cut it into tokens, look them up in a `Vocab`, and pad or cut the ids.

Padding is `transforms.PadEnd`, or the stages `padded_batch` and `bucket_batch_by_length`.
The names are loaded when one is first asked for.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mslab.dataset.text.transforms import *
