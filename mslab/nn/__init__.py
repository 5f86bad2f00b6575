"""Cells: layers, losses, optimizers and the wrappers that join them."""

from mslab.nn.cell import Cell
from mslab.nn.container import *
