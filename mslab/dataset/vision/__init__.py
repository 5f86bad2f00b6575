"""Transforms for images. Give them to `map`, or call one on an image to see what it does."""

from typing import TYPE_CHECKING

from mslab._base.exports import gather_names
from mslab.dataset.vision.picture import Border, ImageReadMode, Inter

if TYPE_CHECKING:
    from mslab.dataset.vision.colour import *
    from mslab.dataset.vision.convert import *
    from mslab.dataset.vision.crop import *
    from mslab.dataset.vision.levels import *
    from mslab.dataset.vision.mix import *
    from mslab.dataset.vision.policies import *
    from mslab.dataset.vision.resize import *
    from mslab.dataset.vision.warp import *

gather_names(__name__)
