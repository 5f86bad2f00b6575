"""Data pipelines: a source, then stages such as `map`, `shuffle` and `batch`, then a loop.

In `pipeline/`, read `dataset.py` for what a dataset can do, and `recipe.py` for why it is fast.

People subclass datasets, samplers and transforms, and may use any name that MindSpore leaves free.
So what is mslab's own is called `__name` within one class, and `_mslab_name` elsewhere.
"""

from typing import TYPE_CHECKING

from mslab._base.exports import gather_names
from mslab.dataset import audio, config, text, transforms, vision
from mslab.dataset.pipeline.batching import BatchInfo
from mslab.dataset.pipeline.dataset import (
    BatchDataset,
    ConcatDataset,
    Dataset,
    MapDataset,
    RepeatDataset,
    ShuffleDataset,
    ZipDataset,
)
from mslab.dataset.pipeline.iterators import DictIterator, TupleIterator
from mslab.dataset.sources import samplers
from mslab.dataset.sources.arrays import (
    GeneratorDataset,
    NumpySlicesDataset,
    PaddedDataset,
    SourceDataset,
)

if TYPE_CHECKING:
    from mslab.dataset.sources.faces import *
    from mslab.dataset.sources.folders import *
    from mslab.dataset.sources.lines import *
    from mslab.dataset.sources.records import *
    from mslab.dataset.sources.samplers import *

gather_names(__name__)


def zip(datasets: tuple[Dataset, ...]) -> Dataset:
    """The columns of several datasets side by side, for as long as all have rows."""
    if not isinstance(datasets, tuple):
        raise TypeError(f"`datasets` must be a tuple, (a, b), not a {type(datasets).__name__}.")
    if len(datasets) < 2:
        raise ValueError(f"zip needs at least two datasets, but got {len(datasets)}.")
    return Dataset.zip(datasets[0], datasets[1:])
