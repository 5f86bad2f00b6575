"""Training: Model, callbacks, checkpoints and summaries."""

from mslab.formats.exporting import *
from mslab.nn.metrics import *
from mslab.train import amp
from mslab.train.amp import *
from mslab.train.callback import *
from mslab.train.checkpointing import *
from mslab.train.dataset_helper import *
from mslab.train.model import *
from mslab.train.monitors import *
from mslab.train.serialization import *
from mslab.train.steering import *
from mslab.train.summary import SummaryCollector, SummaryRecord

__all__ = [
    "F1",
    "MAE",
    "MSE",
    "ROC",
    "Accuracy",
    "BleuScore",
    "Callback",
    "CheckpointConfig",
    "ConfusionMatrix",
    "CosineSimilarity",
    "DatasetHelper",
    "Dice",
    "DynamicLossScaleManager",
    "EarlyStopping",
    "Fbeta",
    "FixedLossScaleManager",
    "History",
    "LambdaCallback",
    "LearningRateScheduler",
    "Loss",
    "LossMonitor",
    "LossScaleManager",
    "Metric",
    "Model",
    "ModelCheckpoint",
    "Perplexity",
    "Precision",
    "Recall",
    "ReduceLROnPlateau",
    "RunContext",
    "SummaryCollector",
    "SummaryRecord",
    "TimeMonitor",
    "Top1CategoricalAccuracy",
    "Top5CategoricalAccuracy",
    "TopKCategoricalAccuracy",
    "auc",
    "build_train_network",
    "export",
    "get_metric_fn",
    "get_metrics",
    "load",
    "load_checkpoint",
    "load_param_into_net",
    "names",
    "rearrange_inputs",
    "save_checkpoint",
]  # fmt: skip
