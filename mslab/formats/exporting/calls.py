"""`export` and `load`. What does their work is imported only when they are called."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from mslab import nn
from mslab._base.files import atomic_write
from mslab.formats.arguments import check_path
from mslab.graph.ir import Graph
from mslab.nested import tensors_in
from mslab.nn.layers.graph_cell import FuncGraph
from mslab.tensor import Tensor

_LEFT_OUT = "enc_key enc_mode dec_key dec_mode dataset incremental custom_func"


def export(net: Any, *inputs: Any, file_name: str, file_format: str, **kwargs: Any) -> None:
    """Write what the network computes in evaluation mode, with its weights, to one file.

    Args:
        net: a Cell or a function. It stays as it is.
        inputs: an example of each input. The file takes these shapes and dtypes, or any batch
            size after `Tensor(shape=[None, 1, 32, 32], dtype=float32)`.
        file_name: `.mindir` or `.onnx` is added if it is missing.
        file_format: "MINDIR", for `load`, or "ONNX", for other programs.

    >>> import os
    >>> mindspore.export(nn.Dense(4, 3), ops.ones((1, 4)), file_name="net", file_format="ONNX")
    >>> os.path.exists("net.onnx")
    True
    """
    from mslab.formats.exporting import to_mindir, to_onnx

    _refuse_options("export", kwargs)
    if file_format not in ("MINDIR", "ONNX"):
        air = " AIR, for Ascend processors, is left out of mslab." if file_format == "AIR" else ""
        raise ValueError(f"file_format must be 'MINDIR' or 'ONNX', not {file_format!r}.{air}")
    path = target(file_name, f".{file_format.lower()}")
    graph, nesting = traced(net, inputs)
    write(to_onnx.model(graph) if file_format == "ONNX" else to_mindir.model(graph, nesting), path)


def load(file_name: str, **kwargs: Any) -> FuncGraph:
    """Read a `.mindir` file. `nn.GraphCell(load(file_name))` is then a network to call.

    >>> mindspore.export(nn.Dense(4, 3), ops.ones((1, 4)), file_name="net", file_format="MINDIR")
    >>> nn.GraphCell(mindspore.load("net.mindir"))(ops.ones((1, 4))).shape
    (1, 3)
    """
    from mslab.formats.exporting import from_mindir

    _refuse_options("load", kwargs)
    check_path("file_name", file_name, ValueError)
    path = Path(file_name)
    if not file_name.endswith(".mindir"):
        advice = {
            ".ckpt": "Read a checkpoint with load_checkpoint.",
            ".onnx": "Run an ONNX file with onnxruntime.",
        }.get(path.suffix.lower(), "Give the whole name, with its ending.")
        raise ValueError(f"load reads files that end in .mindir, but got {file_name}. {advice}")
    if not path.is_file():
        there = sorted(each.name for each in path.parent.glob("*.mindir"))[:8]
        raise ValueError(
            f"There is no file {file_name}. The MindIR files in {path.parent.resolve()}: "
            f"{', '.join(there) or 'none'}."
        )
    try:
        return from_mindir.read(path)
    except from_mindir.BadFile as reason:
        raise RuntimeError(f"{file_name} cannot be loaded. {reason}") from None


def _refuse_options(who: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _LEFT_OUT.split():
            raise TypeError(f"{who} has no option {name!r}.")
        if value is not None and value is not False:
            raise ValueError(f"{name} is left out of mslab, which has plain files of one network.")


def target(file_name: str, ending: str) -> Path:
    check_path("file_name", file_name)
    if not os.path.basename(file_name):
        raise ValueError(f"file_name must end with the file's own name, but got {file_name!r}.")
    path = Path(file_name if file_name.endswith(ending) else file_name + ending).absolute()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Choose another file_name.")
    return path


def traced(net: Any, inputs: Sequence[Any], open_batch: Collection[int] = ()) -> tuple[Graph, Any]:
    """Check the arguments, and trace. `open_batch` counts the inputs that are tensors."""
    from mslab.formats.exporting import tracing, wire

    if not callable(net) or isinstance(net, type):
        model = hasattr(net, "predict_network")
        advice = " Give it model.predict_network." if model else ""
        raise TypeError(
            f"export takes the network (a Cell) or a function, not {net!r:.60}.{advice}"
        )
    for x in inputs:
        if not isinstance(x, Tensor | int | float | str | tuple | list | None) or (
            not isinstance(x, Tensor) and tensors_in(x)
        ):
            raise TypeError(
                f"export takes an example of each input as a Tensor, but got {type(x).__name__}. "
                "Wrap an array, Tensor(x), and give several tensors one by one."
            )
    examples = _examples(net, inputs)
    places = [place for place, x in enumerate(examples) if isinstance(x, Tensor)]
    if any(0 in examples[place].shape[1:] for place in places):
        raise ValueError("Only the first size of an input, the batch size, can be left open.")
    opened = {p for n, p in enumerate(places) if n in open_batch or 0 in examples[p].shape}
    graph, nesting = tracing.trace(net, examples, opened)
    values = {*graph.inputs, *graph.outputs}
    for node in graph.nodes:
        values.update(node.values, node.outputs)
    if odd := {value.dtype for value in values} - wire.TYPE_NUMBERS.keys():
        raise tracing.cannot(f"It has a tensor of {odd.pop()}.", None, "Use real numbers.")
    size = sum(value.array.nbytes for value in values if value.array is not None)
    if size > wire.MOST_BYTES - 2**24:  # the rest is for the ops
        raise tracing.cannot(
            f"It has {size:,} bytes of weights.", None, "A file holds under 2 GiB."
        )
    return graph, nesting


def _examples(net: Any, inputs: Sequence[Any]) -> list[Any]:
    """A size that `net.set_inputs` left open, which is stored as 0, stays open."""
    declared = vars(net).get("_expected_inputs") if isinstance(net, nn.Cell) else None
    if not declared or len(declared) != len(inputs):
        return list(inputs)
    pairs = zip(declared, inputs, strict=True)
    return [a if isinstance(a, Tensor) and 0 in a.shape else b for a, b in pairs]


def write(message: Any, path: Path) -> None:
    content = message.SerializeToString()
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)
