"""mslab: a small framework for learning, with MindSpore's API."""

from mslab import context, dataset, dtype, graph, nn, ops, train
from mslab._base.seed import get_seed, set_seed
from mslab.compat import alias as _alias
from mslab.compat import numpy
from mslab.compat import paths as _paths
from mslab.compat import tracebacks as _tracebacks
from mslab.compat.extras import *
from mslab.context import *
from mslab.dtype import *
from mslab.graph import jit
from mslab.ops import constexpr, jacfwd, jacrev, jvp, vjp, vmap
from mslab.ops.gradient import get_grad, grad, value_and_grad
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor, tensor
from mslab.train import *
from mslab.train import amp

__version__ = "0.1.0"


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext mslab`: from now on, `import mindspore` in this notebook gives mslab."""
    _alias.install()
    _tracebacks.install()
    from importlib.metadata import entry_points

    for helper in entry_points(group="mslab.notebook"):
        helper.load()(ipython)


def unload_ipython_extension(ipython: object) -> None:
    """`%unload_ext mslab` undoes that."""
    _alias.uninstall()


# All that importing changes: `mslab.*` gains MindSpore's paths, and our errors are explained.
_paths.install()
_tracebacks.install()
