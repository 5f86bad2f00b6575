"""mslab: a small framework for learning, with MindSpore's API."""

from mslab import context, dtype, graph, nn, ops
from mslab.context import GRAPH_MODE, PYNATIVE_MODE, get_context, set_context
from mslab.dtype import *
from mslab.graph import jit
from mslab.ops.gradient import get_grad, grad, value_and_grad
from mslab.parameter import Parameter, ParameterTuple
from mslab.seed import get_seed, set_seed
from mslab.tensor import Tensor, tensor
