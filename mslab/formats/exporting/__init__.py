"""Exporting a network, with its weights, to a file that runs without the network's code.

Read in this order: `tracing`, `lowering` and `picking`, then `to_onnx` and `to_mindir`.
`from_mindir` and `mindir_ops` read a file again.
"""

from mslab.formats.exporting.calls import export, load

__all__ = ["export", "load"]
