"""Operations on tensors, as functions and as Primitive classes."""

from typing import TYPE_CHECKING

from mslab._base.exports import gather_names
from mslab.ops.control import control_depend
from mslab.ops.define import Primitive
from mslab.ops.gradient import GradOperation, get_grad, grad, stop_gradient, value_and_grad

if TYPE_CHECKING:
    from mslab.ops.arithmetic import *
    from mslab.ops.array.assignment import *
    from mslab.ops.array.creation import *
    from mslab.ops.array.indexing import *
    from mslab.ops.array.joining import *
    from mslab.ops.array.sampling import *
    from mslab.ops.array.scattering import *
    from mslab.ops.array.shape import *
    from mslab.ops.collective import *
    from mslab.ops.control import *
    from mslab.ops.jacobian import *
    from mslab.ops.math.clipping import *
    from mslab.ops.math.comparison import *
    from mslab.ops.math.einstein import *
    from mslab.ops.math.elementwise import *
    from mslab.ops.math.matrix import *
    from mslab.ops.math.reduction import *
    from mslab.ops.math.reduction_methods import *
    from mslab.ops.math.sorting import *
    from mslab.ops.math.statistics import *
    from mslab.ops.nn.activation import *
    from mslab.ops.nn.convolution import *
    from mslab.ops.nn.entropy import *
    from mslab.ops.nn.linear import *
    from mslab.ops.nn.loss import *
    from mslab.ops.nn.margin import *
    from mslab.ops.nn.normalization import *
    from mslab.ops.nn.pooling import *
    from mslab.ops.nn.regularization import *
    from mslab.ops.nn.resizing import *
    from mslab.ops.nn.update import *
    from mslab.ops.summary import *

gather_names(__name__)
