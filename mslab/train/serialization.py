"""Saving a network's parameters to a file, and putting them back."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mslab import nn
from mslab._base.exports import internal
from mslab._base.files import atomic_write
from mslab._base.notices import say
from mslab._base.retelling import clause
from mslab._base.source import Line, learners_line
from mslab.formats import checkpoint
from mslab.formats.arguments import check_path, checkpoint_format, refuse_unsupported
from mslab.formats.checkpoint_contents import arrays_of, numbered
from mslab.parallel import claims
from mslab.parameter import Parameter
from mslab.tensor import Tensor

# An optimizer names its state after the weight that it belongs to: `moments.fc.weight`.
_OPTIMIZER_PREFIXES = (
    *("moments.", "moment.", "moment1.", "moment2.", "vhat.", "adam_m.", "adam_v.", "accum."),
    *("accum_update.", "stat.", "mean_square.", "mean_grad.", "linear."),
)


@internal
class Load(NamedTuple):
    """What `load_param_into_net` has done to a network so far."""

    loaded: set[Parameter]
    missing: list[Parameter]
    spare: dict[str, tuple[int, ...]]  # the shapes of the last checkpoint's unused weights
    line: Line | None


loads: WeakKeyDictionary[nn.Cell, Load] = WeakKeyDictionary()  # for the doctor


def save_checkpoint(
    save_obj: Any,
    ckpt_file_name: str,
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: dict[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
) -> None:
    """Write parameters to a file. An older file is replaced only once the new is whole.

    Args:
        save_obj: a Cell, a list of Parameters or of `{"name": ..., "data": ...}`, or a dict.
        append_dict: further numbers, texts or tensors to keep, such as `{"epoch_num": 3}`.
        choice_func: given a parameter's name, says whether to save it.
        crc_check: add a checksum, by which loading notices any damage.
        format: 'ckpt' or 'safetensors'. It is also the file name's ending, added if it is missing.
        integrated_save, async_save: tune other devices. The file is complete on return.

    >>> mindspore.save_checkpoint(nn.Dense(4, 3), "net.ckpt", append_dict={"epoch_num": 7})
    >>> list(mindspore.load_checkpoint("net.ckpt"))
    ['weight', 'bias', 'epoch_num']
    """
    refuse_unsupported(enc_key=enc_key)
    write, path = checkpoint_format(format).write, _path(ckpt_file_name).absolute()
    if path.is_dir():
        raise IsADirectoryError(f"{ckpt_file_name} is a folder. Add a file name such as net.ckpt.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent}. Make it with os.makedirs.")
    arrays = arrays_of(save_obj, {} if append_dict is None else append_dict, choice_func)
    path = path if path.name.endswith(format) else Path(f"{path}.{format}")
    with atomic_write(claims.to_write(path)) as file:
        write(file, arrays, crc_check)


def load_checkpoint(
    ckpt_file_name: str,
    net: Any = None,
    strict_load: bool = False,
    filter_prefix: Any = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Any = None,
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Any]:
    """Read a checkpoint into a dict of Parameters by name, and into `net` if one is given.

    Args:
        strict_load: see `load_param_into_net`.
        filter_prefix, specify_prefix: leave out, or keep only, names that begin so.
        choice_func: given a name, says whether to load it.
        crc_check: say so if the file has no checksum. One that is there is always checked.
        format: 'ckpt' or 'safetensors'. For PyTorch's weights, see `load_pretrained`.

    >>> mindspore.save_checkpoint(nn.Dense(4, 3), "net.ckpt")
    >>> {name: value.shape for name, value in mindspore.load_checkpoint("net.ckpt").items()}
    {'weight': (3, 4), 'bias': (3,)}
    """
    refuse_unsupported(dec_key=dec_key, remove_redundancy=remove_redundancy)
    read, path = checkpoint_format(format).read, claims.to_read(_path(ckpt_file_name))
    if not path.is_file() or not path.name.endswith(format):
        raise ValueError(_no_such_checkpoint(path, format))
    try:
        with path.open("rb") as file:
            values, has_crc = read(file)
    except checkpoint.BadCheckpoint as reason:
        raise ValueError(f"{path} cannot be loaded. {reason}") from None
    if crc_check and not has_crc:
        say(f"{path} was saved without crc_check=True, so it has no checksum to check.")
    loaded = {
        name: value if isinstance(value, str) else Parameter(Tensor.from_numpy(value), name=name)
        for name, value in values.items()
        if (specify_prefix is None or name.startswith(_prefixes(specify_prefix)))
        and (filter_prefix is None or not name.startswith(_prefixes(filter_prefix)))
        and (choice_func is None or choice_func(name))
    }
    if not loaded:
        raise ValueError(f"The filters leave nothing of {path}, which holds {_some(values)}.")
    if net is not None:
        load_param_into_net(net, loaded, strict_load)
    return loaded


def _path(given: Any) -> Path:
    if isinstance(given, nn.Cell):
        raise TypeError(
            f"ckpt_file_name must be a str, but got {type(given).__name__}. The order is "
            "save_checkpoint(net, path), but load_checkpoint(path, net)."
        )
    return Path(check_path("ckpt_file_name", given))


def _prefixes(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _no_such_checkpoint(path: Path, format: str) -> str:
    folder = path if path.is_dir() else path.parent
    if path.is_file() and path.suffix in (".ckpt", ".safetensors"):
        return f"{path} does not go with format={format!r}. Write format={path.suffix[1:]!r}."
    if path.is_file():
        return f"A checkpoint's name ends in .{format}, but got {path}. If it is one, rename it."
    if not folder.is_dir():
        return f"There is no checkpoint {path}: the folder {folder.resolve()} does not exist."
    there = sorted(each.name for each in folder.glob(f"*.{format}"))
    there = difflib.get_close_matches(path.name, there, n=6, cutoff=0)
    return f"There is no checkpoint {path}. {folder.resolve()} holds {_some(there)}."


def load_param_into_net(
    net: Any,
    parameter_dict: dict[str, Any],
    strict_load: bool = False,
    remove_redundancy: bool = False,
) -> tuple[list[str], list[str]]:
    """Copy values into the network's parameters, matching them by name.

    Unless `strict_load`, a float or int of another width is converted, and a name may have a
    further prefix in the checkpoint. If any shape differs, nothing is changed.

    Returns:
        The network's parameters that were not loaded, and the dict's names that it does not have.

    >>> mindspore.save_checkpoint(nn.Dense(2, 1, weight_init="ones"), "net.ckpt")
    >>> net = nn.Dense(2, 1)
    >>> mindspore.load_param_into_net(net, mindspore.load_checkpoint("net.ckpt"))
    ([], [])
    >>> net.weight.tolist()
    [[1.0, 1.0]]
    """
    refuse_unsupported(remove_redundancy=remove_redundancy)
    _check_load(net, parameter_dict)
    parameters = list(net.get_parameters())
    candidates = zip(numbered([each.name for each in parameters]), parameters, strict=True)
    names = [name if name in parameter_dict else each.name for name, each in candidates]
    saved = [name for name, value in parameter_dict.items() if isinstance(value, Tensor)]
    source = _match(names, saved, strict_load)
    pairs = [
        (parameter, parameter_dict[source[name]])
        for name, parameter in zip(names, parameters, strict=True)
        if name in source
    ]
    misfits = [why for pair in pairs if (why := _misfit(*pair, strict_load))]
    if misfits:
        raise RuntimeError(
            f"The checkpoint does not fit, so nothing was loaded: {_some(misfits, '; ')}"
            ". Build the network with the sizes that it was saved with (the number of classes, for "
            "example), or leave those names out with load_checkpoint(..., choice_func=...)."
        )
    for parameter, value in pairs:
        parameter.set_data(Tensor(value.asnumpy().reshape(parameter.shape), parameter.dtype))
    missing = [name for name in names if name not in source]
    spare = {name: parameter_dict[name] for name in saved if name not in source.values()}
    if missing or not names:
        say(_why_not_loaded(parameters, missing, spare))
    loaded = {parameter for parameter, _ in pairs} | (loads[net].loaded if net in loads else set())
    shapes = {name: value.shape for name, value in spare.items() if not _is_optimizers(name)}
    loads[net] = Load(loaded, [p for p in parameters if p not in loaded], shapes, learners_line())
    return missing, [name for name in parameter_dict if source.get(name) != name]


def _check_load(net: Any, parameter_dict: Any) -> None:
    if not isinstance(net, nn.Cell):
        raise TypeError(f"net must be the network (a Cell), but got {type(net).__name__}.")
    if not isinstance(parameter_dict, dict):
        raise TypeError(
            "parameter_dict must be the dict that load_checkpoint(path) returns, but got "
            f"{type(parameter_dict).__name__}."
        )
    for name, value in parameter_dict.items():
        if not isinstance(name, str) or not isinstance(value, Parameter | str | list):
            raise TypeError(
                f"parameter_dict holds Parameters by name, but {name!r} is a "
                f"{type(value).__name__}. Wrap it: Parameter(value)."
            )


def _match(names: list[str], saved: list[str], strict: bool) -> dict[str, str]:
    """For each name in the network, its name in the checkpoint."""
    available = set(saved)
    source = {name: name for name in names if name in available}
    for name in [] if strict else names:
        if name in source:
            continue
        others = (each for each in saved if each not in source)  # `aux_fc.bias` is not `fc.bias`
        prefixes = (each.removesuffix(name) for each in others if each.endswith(name))
        prefix = next((each for each in prefixes if not _is_optimizers(each)), None)
        if prefix:
            found = [each for each in names if each not in source and prefix + each in available]
            source |= {each: prefix + each for each in found}
            say(f"loading {_some(found)} from the same names with the prefix {prefix!r}.")
    return source


def _is_optimizers(name: str) -> bool:
    return name.startswith(_OPTIMIZER_PREFIXES)


def _misfit(parameter: Any, value: Tensor, strict: bool) -> str | None:
    name, ours, theirs = parameter.name, parameter.shape, value.shape
    if theirs[: len(ours)] != ours or value.size != parameter.size:  # trailing 1s do no harm
        return clause(f"{name} has shape {ours} in the network and {theirs} in the checkpoint")
    convertible = not strict and parameter._data.dtype.kind == value._data.dtype.kind
    if parameter.dtype != value.dtype and not convertible:
        return clause(f"{name} is {parameter.dtype} here and {value.dtype} in the checkpoint")
    return None


def _why_not_loaded(parameters: list, missing: list[str], spare: dict[str, Tensor]) -> str:
    if not parameters:
        return (
            "nothing was loaded, as the network has no parameters. Are its layers in a plain list?"
        )
    total, weights = len(parameters), [name for name in spare if not _is_optimizers(name)]
    report = f"NONE of the network's {total} parameters came from the checkpoint."
    if found := total - len(missing):
        report = f"only {found} of the network's {total} parameters came from the checkpoint."
    report += f" It lacks {_some(missing)}, which keep their old values."
    report += f" Unused in it: {_some(weights)}."
    for name in missing:
        for other in weights:
            if name.endswith(f".{other}"):
                prefix = name.removesuffix(other)
                return f"{report} The network's names have a prefix {prefix!r} that it lacks."
            if other.endswith(f".{name}"):
                prefix = other.removesuffix(name)
                return f"{report} Its names have a prefix {prefix!r}: try strict_load=False."
    shapes = {parameter.name: parameter.shape for parameter in parameters}
    for name in missing:
        for other in weights:
            if spare[other].shape == shapes[name] and other.split(".")[-1] == name.split(".")[-1]:
                return f"{report} {other} has the shape of {name}: was that layer renamed?"
    return report


def _some(names: Iterable[str], separator: str = ", ", most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest if names else "none"
