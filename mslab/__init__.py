"""mslab: a small framework for learning, with MindSpore's API."""

from mslab import context, dtype, graph, nn, ops
from mslab.context import GRAPH_MODE, PYNATIVE_MODE, get_context, set_context
from mslab.dtype import bool_, float16, float32, float64, int8, int16, int32, int64, uint8, uint32
from mslab.graph import jit
from mslab.ops.gradient import get_grad, grad, value_and_grad
from mslab.parameter import Parameter, ParameterTuple
from mslab.seed import get_seed, set_seed
from mslab.tensor import Tensor
