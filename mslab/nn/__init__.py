"""Cells: layers, losses, optimizers and the wrappers that join them."""

from mslab.nn.activation import *
from mslab.nn.adaptive import *
from mslab.nn.attention import *
from mslab.nn.basic import *
from mslab.nn.cell import Cell
from mslab.nn.container import *
from mslab.nn.convolution import *
from mslab.nn.graph_cell import *
from mslab.nn.loss import *
from mslab.nn.loss_scale import *
from mslab.nn.margin import *
from mslab.nn.metrics import *
from mslab.nn.normalization import *
from mslab.nn.older import *
from mslab.nn.optim import *
from mslab.nn.optimizer import *
from mslab.nn.pooling import *
from mslab.nn.recurrent import *
from mslab.nn.reshaping import *
from mslab.nn.schedule import *
from mslab.nn.structured import *
from mslab.nn.transformer import *
from mslab.nn.wrap import *
