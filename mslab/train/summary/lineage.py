"""Lineage: the messages that say how a run was set up, and what came of it."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

from mslab import nn
from mslab.dataset.pipeline.dataset import MapDataset
from mslab.dataset.transform import settings
from mslab.formats.summary.events import encodable, messages
from mslab.tensor import Tensor
from mslab.train.checkpointing import ModelCheckpoint
from mslab.train.parts import parts_of

_INT32 = 2**31 - 1
_MOST_LISTED = 10_000  # values of one metric, such as a confusion matrix


def of_training(args: Any, epochs: int, first_rate: float | None, loss: float | None) -> Any:
    network, optimizer, loss_fn = parts_of(args.network, args.optimizer, args.loss_fn)
    if loss_fn is None:
        cells = (cell for _, cell in args.network.cells_and_names())
        loss_fn = next((cell for cell in cells if isinstance(cell, nn.LossBase)), None)
    path, size, batch_size = _about(args.train_dataset)
    savers = [each for each in args.list_callback if isinstance(each, ModelCheckpoint)]
    saved = savers[-1].latest_ckpt_file_name if savers else None
    saved = os.path.realpath(saved) if saved and os.path.isfile(saved) else None
    return messages().TrainLineage(
        hyper_parameters={
            "optimizer": _kind(optimizer),
            "learning_rate": first_rate,
            "loss_function": _kind(loss_fn),
            "epoch": min(epochs, _INT32),
            "parallel_mode": args.parallel_mode,
            "device_num": args.device_number,
            "batch_size": batch_size,
        },
        train_dataset={"train_dataset_path": path, "train_dataset_size": size},
        algorithm={"network": _kind(network), "loss": loss},
        model={"path": json.dumps({"ckpt": saved}), "size": os.path.getsize(saved) if saved else 0},
    )


def of_evaluation(metrics: dict[str, Any], dataset: Any) -> Any:
    path, size, _ = _about(dataset)
    return messages().EvaluationLineage(
        metric=json.dumps({str(name): value for name, value in metrics.items()}, default=_listed),
        valid_dataset={"valid_dataset_path": path, "valid_dataset_size": size},
    )


def of_custom(data: dict[str, Any] | None) -> Any:
    if data is not None and not isinstance(data, dict):
        raise TypeError(f"custom_lineage_data must be a dict, but got {type(data).__name__}.")
    message = messages().UserDefinedInfo()
    for key, value in (data or {}).items():
        if not isinstance(key, str) or not isinstance(value, str | int | float):
            raise TypeError(
                "custom_lineage_data maps names to strings, ints and floats, but has "
                f"{key!r:.40}: {value!r:.40}. Convert the value with str(...) or float(...)."
            )
        info = message.user_info.add()
        if isinstance(value, str | bool):
            info.map_str.add(key=key, value=encodable(str(value)))
        elif isinstance(value, int) and abs(value) <= _INT32:
            info.map_int32.add(key=key, value=value)
        else:
            info.map_double.add(key=key, value=value)
    return message


def of_pipeline(stage: Any) -> Any:
    """The last stage, with those that lead to it as its children."""
    parents = getattr(stage, "_mslab_parents", ())
    message = messages().DatasetGraph(children=map(of_pipeline, parents))
    _settings(message.parameter, "op_type", stage)
    for operation in stage.operations if isinstance(stage, MapDataset) else ():
        _settings(message.operations.add().operationParam, "tensor_op_name", operation)
    if hasattr(stage, "_mslab_sampler"):
        _settings(message.sampler.operationParam, "sampler_name", stage._mslab_sampler)
    return message


def _settings(message: Any, name_key: str, thing: Any) -> None:
    message.mapStr.add(key=name_key, value=_kind(thing))
    public = {k: v for k, v in getattr(thing, "__dict__", {}).items() if not k.startswith("_")}
    for key, value in (settings(thing) if name_key == "tensor_op_name" else public).items():
        if isinstance(value, bool):
            message.mapBool.add(key=key, value=value)
        elif isinstance(value, int) and abs(value) <= _INT32:
            message.mapInt.add(key=key, value=value)
        elif isinstance(value, float) and np.isfinite(value):
            message.mapDouble.add(key=key, value=value)
        elif isinstance(value, str | os.PathLike):
            message.mapStr.add(key=key, value=encodable(str(value)))
        elif isinstance(value, tuple | list) and len(value) <= 16 and key != "operations":
            message.mapStrList.add(key=key, value={"strValue": [f"{x!s:.80}" for x in value]})


def _about(dataset: Any) -> tuple[str | None, int, int]:
    """Its folder if it has one, and its rows in all and in a batch."""
    stages = dataset._mslab_stages() if hasattr(dataset, "_mslab_stages") else ()
    folders = (getattr(stage, "dataset_dir", None) for stage in stages)
    folder = next((each for each in folders if isinstance(each, str | os.PathLike)), None)
    batch_size = dataset.get_batch_size() if hasattr(dataset, "get_batch_size") else 1
    size = dataset.get_dataset_size() * max(batch_size, 1)
    path = encodable(str(folder)) if folder else None
    return path, min(size, _INT32), min(batch_size, _INT32)


def _kind(thing: Any) -> str | None:
    return None if thing is None else str(getattr(thing, "__name__", type(thing).__name__))


def _listed(value: Any) -> Any:
    """What JSON is given in the place of something that it cannot hold."""
    value = value._data if isinstance(value, Tensor) else value
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MOST_LISTED:
        return value.tolist()
    return f"{value!s:.200}"
