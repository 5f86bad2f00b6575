"""MindSpore's module `onnx`: export to that format, with a few more choices."""

from __future__ import annotations

from typing import Any

from mslab.formats.exporting import calls
from mslab.tensor import Tensor

__all__ = ["export"]


def export(
    net: Any,
    *inputs: Any,
    file_name: str,
    input_names: list[str] | None = None,
    output_names: list[str] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> None:
    """Like `export` with `file_format="ONNX"`.

    Args:
        export_params: False leaves the weights out, and makes them inputs.
        keep_initializers_as_inputs: the weights are stored, but inputs may replace them.
        dynamic_axes: `{"input": {0: "batch"}}` lets that input have any batch size.
    """
    from mslab.formats.exporting import to_onnx

    path = calls.target(file_name, ".onnx")
    open_names = {}
    for name, axes in (dynamic_axes or {}).items():
        if not isinstance(axes, dict) or axes.keys() != {0}:
            raise ValueError(f"Only the batch size can be left open, {{0: 'batch'}}, not {axes}.")
        open_names[name] = axes[0]
    names = to_onnx.names("input", input_names, sum(isinstance(x, Tensor) for x in inputs))
    graph, _ = calls.traced(net, inputs, [n for n, name in enumerate(names) if name in open_names])
    how = export_params, keep_initializers_as_inputs, open_names
    calls.write(to_onnx.model(graph, names, output_names, *how), path)
