"""Training: Model, callbacks, checkpoints and summaries."""

from typing import TYPE_CHECKING

from mslab._base.exports import gather_names
from mslab.formats.exporting import export, load
from mslab.train import amp
from mslab.train.amp import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
    build_train_network,
)
from mslab.train.summary import SummaryCollector, SummaryRecord

if TYPE_CHECKING:
    from mslab.nn.metrics import *
    from mslab.train.callback import *
    from mslab.train.checkpointing import *
    from mslab.train.dataset_helper import *
    from mslab.train.model import *
    from mslab.train.monitors import *
    from mslab.train.pretrained import *
    from mslab.train.serialization import *
    from mslab.train.steering import *
    from mslab.train.tokenizer import *

gather_names(__name__)
# `mslab` offers all these names too, but not the modules. Type checkers go by the lines above.
globals()["__all__"] = [name for name, value in globals().items() if callable(value)]
