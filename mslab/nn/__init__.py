"""Cells: layers, losses, optimizers and the wrappers that join them."""

from mslab.nn.cell import Cell

__all__ = ["Cell"]
