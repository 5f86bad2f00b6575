"""A published model's files: safetensors weights and `config.json`, in a folder or on the hub."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mslab.formats import safetensors
from mslab.formats.checkpoint import BadCheckpoint

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"


class Published(NamedTuple):
    arrays: dict[str, np.ndarray]
    notes: dict[str, str]  # from the weights' header
    config: dict[str, Any]


def read(source: str | os.PathLike[str], mirror: str | None = None) -> Published:
    """Read a file, a folder, or else the model of that name on Hugging Face."""
    path = Path(source).expanduser()
    find: Callable[[str], Path | None] = partial(_in_folder, path if path.is_dir() else path.parent)
    if path.is_file():
        files = [path]
    elif path.is_dir():
        files = _weight_files(source, find) or sorted(path.glob("*.safetensors"))
        if len(files) > 1 and not find(_INDEX):
            names = ", ".join(each.name for each in files)
            raise ValueError(f"{path} holds several sets of weights. Name one of them: {names}.")
    elif isinstance(source, str) and _is_hub_name(source):
        find = partial(_on_hub, source, mirror)
        files = _weight_files(source, find)
    else:
        raise FileNotFoundError(
            f"There is no file or folder {path.absolute()}. A model on Hugging Face is named like "
            "'timm/resnet18.a1_in1k'."
        )
    if not files:
        raise FileNotFoundError(
            f"{source} has no {_WEIGHTS}. PyTorch's .bin and .pth files can run code, so they are "
            "not read: save them again with safetensors.torch.save_file."
        )
    config = find("config.json")
    model = Published({}, {}, read_json(config) if config else {})
    for each in files:
        try:
            with each.open("rb") as file:
                arrays, notes = safetensors.read_with_notes(file)
        except BadCheckpoint as reason:
            raise ValueError(f"{each} cannot be loaded. {reason}") from None
        model.arrays.update(arrays)
        model.notes.update(notes)
    return model


def file_of(source: str | os.PathLike[str], name: str, mirror: str | None = None) -> Path:
    """One more file of a model, such as its vocabulary."""
    folder = Path(source).expanduser()
    is_remote = not folder.is_dir() and isinstance(source, str) and _is_hub_name(source)
    if found := _on_hub(str(source), mirror, name) if is_remote else _in_folder(folder, name):
        return found
    raise FileNotFoundError(f"{source} is no folder or model that has the file {name}.")


def _is_hub_name(text: str) -> bool:
    is_file = text.lower().endswith((".safetensors", ".ckpt", ".bin", ".pth", ".pt"))
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text, re.ASCII)) and not is_file


def _weight_files(source: Any, find: Callable[[str], Path | None]) -> list[Path]:
    """One file, or the parts into which a large model is cut."""
    if whole := find(_WEIGHTS):
        return [whole]
    index, files = find(_INDEX), []
    places = read_json(index).get("weight_map") if index else {}
    if not isinstance(places, dict):
        raise ValueError(f"{index} is damaged: it has no weight_map. Download it again.")
    for name in sorted(set(map(str, places.values()))):
        part = find(name) if re.fullmatch(r"[\w.-]+", name) else None
        if part is None:
            raise FileNotFoundError(f"{source} lacks {name}, which holds a part of its weights.")
        files.append(part)
    return files


def read_json(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    raise ValueError(f"{path} is damaged: it is not a JSON object in UTF-8. Download it again.")


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _on_hub(model: str, mirror: str | None, name: str) -> Path | None:
    """A file from the hub's cache on this computer. It is downloaded if it is not there yet."""
    import huggingface_hub as hub
    from huggingface_hub import constants, errors

    if known := hub.try_to_load_from_cache(model, name):
        return Path(known) if isinstance(known, str) else None  # or it is known not to exist
    server = (mirror or constants.ENDPOINT).rstrip("/")
    if not server.startswith(("https://", "http://")):
        raise ValueError(f"A mirror's address begins with https://, but got {server!r}.")
    token = False if mirror else None  # a login to Hugging Face is none of a mirror's business
    try:
        # One quick try first, since a download keeps trying for minutes.
        with suppress(errors.EntryNotFoundError):
            url = hub.hf_hub_url(model, name, endpoint=server)
            hub.get_hf_file_metadata(url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return Path(hub.hf_hub_download(model, name, endpoint=server, token=token))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the library lets those of its HTTP client through
        if getattr(getattr(error, "response", None), "status_code", 0) in (401, 403, 404):
            raise FileNotFoundError(
                f"{server} has no public model {model!r}, and there is no such folder here. Check "
                "the spelling. A private or gated model needs `hf auth login`, and no mirror."
            ) from None
        raise ConnectionError(
            f"{model} is not on this computer yet, and downloading it from {server} failed "
            f"({type(error).__name__}: {error!s:.200}). Check the connection, or name a mirror "
            "with mirror='https://...'. Offline, copy the model's config.json and "
            f"{name} into a folder, and give that folder instead."
        ) from None
