"""Training: Model, callbacks and checkpoints."""

from mslab import amp
from mslab.amp import *
from mslab.nn.metrics import *
from mslab.train.callback import *
from mslab.train.checkpointing import *
from mslab.train.dataset_helper import *
from mslab.train.model import *
from mslab.train.monitors import *
from mslab.train.serialization import *
from mslab.train.steering import *
