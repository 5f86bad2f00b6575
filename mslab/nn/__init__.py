"""Cells: layers, losses, optimizers and the wrappers that join them."""

from typing import TYPE_CHECKING

from mslab._base.exports import gather_names

if TYPE_CHECKING:
    from mslab.nn.cell import *
    from mslab.nn.layers.activation import *
    from mslab.nn.layers.attention import *
    from mslab.nn.layers.basic import *
    from mslab.nn.layers.container import *
    from mslab.nn.layers.convolution import *
    from mslab.nn.layers.graph_cell import *
    from mslab.nn.layers.math import *
    from mslab.nn.layers.normalization import *
    from mslab.nn.layers.pooling import *
    from mslab.nn.layers.recurrent import *
    from mslab.nn.layers.reshaping import *
    from mslab.nn.layers.transformer import *
    from mslab.nn.loss_scale import *
    from mslab.nn.losses.basic import *
    from mslab.nn.losses.margin import *
    from mslab.nn.losses.structured import *
    from mslab.nn.metrics import *
    from mslab.nn.optim.adaptive import *
    from mslab.nn.optim.basic import *
    from mslab.nn.optim.optimizer import *
    from mslab.nn.optim.schedule import *
    from mslab.nn.reducer import *
    from mslab.nn.wrap import *

gather_names(__name__)
