"""mslab: a small framework for learning, with MindSpore's API."""

from mslab import amp, context, dataset, dtype, graph, nn, ops, train
from mslab.compat import alias as _alias
from mslab.compat import paths as _paths
from mslab.context import *
from mslab.dtype import bool_, float16, float32, float64, int8, int16, int32, int64, uint8, uint32
from mslab.graph import jit
from mslab.ops.gradient import get_grad, grad, value_and_grad
from mslab.parameter import Parameter, ParameterTuple
from mslab.seed import get_seed, set_seed
from mslab.tensor import Tensor
from mslab.train import *

__version__ = "0.1.0"


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext mslab`: from now on, `import mindspore` in this notebook gives mslab."""
    _alias.install()


def unload_ipython_extension(ipython: object) -> None:
    """`%unload_ext mslab` undoes that."""
    _alias.uninstall()


_paths.install()
