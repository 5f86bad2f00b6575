"""Operations on tensors, as functions and as Primitive classes."""

from mslab.ops.activation import *
from mslab.ops.arithmetic import *
from mslab.ops.assignment import *
from mslab.ops.assorted import *
from mslab.ops.clipping import *
from mslab.ops.comparison import *
from mslab.ops.control import *
from mslab.ops.convolution import *
from mslab.ops.creation import *
from mslab.ops.define import Primitive
from mslab.ops.einstein import *
from mslab.ops.elementwise import *
from mslab.ops.entropy import *
from mslab.ops.gradient import GradOperation, get_grad, grad, stop_gradient, value_and_grad
from mslab.ops.indexing import *
from mslab.ops.jacobian import *
from mslab.ops.joining import *
from mslab.ops.linear import *
from mslab.ops.loss import *
from mslab.ops.margin import *
from mslab.ops.matrix import *
from mslab.ops.normalization import *
from mslab.ops.pooling import *
from mslab.ops.reduction import *
from mslab.ops.reduction_methods import *
from mslab.ops.regularization import *
from mslab.ops.resizing import *
from mslab.ops.sampling import *
from mslab.ops.scattering import *
from mslab.ops.shape import *
from mslab.ops.sorting import *
from mslab.ops.statistics import *
from mslab.ops.summary import *
from mslab.ops.update import *
