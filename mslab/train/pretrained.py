"""Loading published weights into a network of one's own. MindSpore has no such call."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mslab import nn
from mslab._base import checks
from mslab._base.exports import internal
from mslab._base.notices import say
from mslab._base.source import learners_line
from mslab.parameter import Parameter
from mslab.tensor import Tensor
from mslab.train.serialization import Load, loads

if TYPE_CHECKING:
    from mslab.formats.bridge import Slot

_MOST_LINES = 20  # in each list of an error


@internal
class Loaded(NamedTuple):
    """What `load_pretrained` did."""

    sources: dict[str, str]  # for each weight that it loaded, the name in the file
    transposed: list[str]
    kept: list[str]  # the network's skipped weights
    unused: list[str]  # the file's

    def __repr__(self) -> str:
        return f"Loaded({', '.join(f'{len(v)} {k}' for k, v in self._asdict().items())})"


def load_pretrained(
    net: nn.Cell,
    source: str | os.PathLike[str],
    names: Mapping[str, str] | None = None,
    skip: str | Iterable[str] = (),
    transpose: str | Iterable[str] | None = None,
    mirror: str | None = None,
) -> Loaded:
    """Fill a network with safetensors weights, also PyTorch's. Either all fit, or none is loaded.

    Args:
        source: a model's name on Hugging Face, such as "timm/resnet18.a1_in1k", a folder or a file.
        names: the file's words for yours, such as `{"blocks": "h", "qkv": "attn.c_attn"}`.
        skip: layers to leave out, of the network or of the file, such as a new head: `["fc"]`.
        transpose: the square matrices that are stored the other way round, if it has to ask.
        mirror: the address of a server to download from in place of Hugging Face.

    >>> mindspore.save_checkpoint(nn.Dense(4, 3), "net.safetensors", format="safetensors")
    >>> mindspore.load_pretrained(nn.Dense(4, 3), "net.safetensors").sources
    {'weight': 'weight', 'bias': 'bias'}
    """
    from mslab.formats import bridge, hub

    if not isinstance(net, nn.Cell) or not isinstance(source, str | os.PathLike):
        raise TypeError(
            "load_pretrained takes the network (a Cell) and then a name or path, but got "
            f"{type(net).__name__} and {type(source).__name__}."
        )
    names = dict(checks.of_type("names", names or {}, dict))
    _words("names", [*names, *names.values()])
    skip, turn = _words("skip", skip), None if transpose is None else _words("transpose", transpose)
    slots = bridge.slots_of(net, names)
    if not slots:
        raise ValueError("The network has no parameters. Are its layers in a plain list?")
    model = hub.read(source, mirror)
    arrays = model.arrays
    bridge.match(slots, {name: name for name in arrays} | bridge.tied_names(model))
    ours = [x for slot in bridge.slots_of(net, {}) for each in slot.spellings for x in each]
    for argument, parts, known in (
        ("names", names, ours),
        ("skip", skip, [*ours, *arrays]),
        ("transpose", turn or [], [*ours, *arrays]),
    ):
        for part in parts:
            if not any(bridge.has_part(name, [part]) for name in known):
                raise ValueError(_no_such_part(argument, part, slots))

    kept = [slot for slot in slots if slot.is_among(skip)]
    wanted = [slot for slot in slots if not slot.is_among(skip)]
    found = [slot for slot in wanted if slot.sources]
    unsure = bridge.orient(found, model, turn)
    values = [bridge.value_for(slot, arrays[slot.sources[0]]) for slot in found]
    used = {name for slot in found for name in slot.sources}
    unused = [name for name in arrays if name not in used and bridge.is_weight(name, arrays[name])]
    spare = {*unused} - {name for slot in kept for name in slot.sources}
    _refuse_faults(
        source,
        missing=[
            (s.name, s.value.shape)
            for s in wanted
            if not s.sources and isinstance(s.value, Parameter)
        ],
        spare=[
            (name, arrays[name].shape)
            for name in unused
            if name in spare
            and not bridge.has_part(name, skip)
            and not _is_tied_head(name, arrays, used)
        ],
        misfits=[
            (s.name, _both(s, arrays)) for s, x in zip(found, values, strict=True) if x is None
        ],
        untied=[
            (s.name, s.sources) for s in found if not _all_equal(arrays[name] for name in s.sources)
        ],
        unsure=[(s.name, s.value.shape) for s in unsure],
    )
    if not found:
        raise ValueError(f"skip={skip} leaves nothing to load.")
    for slot, value in zip(found, values, strict=True):
        slot.value.assign_value(Tensor(np.array(value, order="C"), slot.value.dtype))
    filled = {slot.value for slot in found} | (loads[net].loaded if net in loads else set())
    loads[net] = Load(filled, [], {}, learners_line())
    say(f"loaded {len(found)} of the network's {len(found) + len(kept)} weights from {source}.")
    return Loaded(
        {slot.name: slot.sources[0] for slot in found},
        [slot.name for slot in found if slot.transposed],
        [slot.name for slot in kept],
        unused,
    )


def _words(argument: str, given: Any) -> list[str]:
    words = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(word, str) for word in words):
        raise TypeError(f"{argument} holds the names of layers, as text, but got {given!r:.80}.")
    return words


def _no_such_part(argument: str, part: str, slots: list[Slot]) -> str:
    order = " Your own word comes first, and the file's second." if argument == "names" else ""
    return (
        f"{argument} has {part!r}, but no layer is called so. Write whole words between dots, "
        f"with no dot at either end.{order} The network has:"
    ) + _listing([(slot.name, slot.value.shape) for slot in slots])


def _all_equal(arrays: Iterable[np.ndarray]) -> bool:
    first, *others = arrays
    return all(each is first or np.array_equal(each, first) for each in others)


def _is_tied_head(name: str, arrays: dict[str, np.ndarray], used: set[str]) -> bool:
    """Some files hold a shared matrix under both of its names. One of them is enough."""
    matrix = arrays[name]
    return matrix.ndim == 2 and any(np.array_equal(matrix, arrays[other]) for other in used)


def _both(slot: Slot, arrays: dict[str, np.ndarray]) -> str:
    ours, theirs = slot.value._data, arrays[slot.sources[0]]
    return f"{ours.shape} {ours.dtype}  <-  {theirs.shape} {theirs.dtype}"


_FAULTS = {
    "missing": "The file has nothing for these weights of the network. Give the file's words for "
    "yours with names={'yours': 'theirs'}, or keep a new layer as it is with skip=['yours'].",
    "spare": "The network has no place for these weights of the file. If no layer is merely named "
    "otherwise, add the layer or its bias, or leave it out with skip=['theirs'].",
    "misfits": "These have another shape or type in the network (left) than in the file (right). "
    "Change the layer's sizes, or keep a new head as it is with skip=['yours'].",
    "untied": "The network shares each of these between layers, but the file has different values "
    "for them. Give each layer a weight of its own.",
    "unsure": "These matrices are square, so their shape does not tell which way round they are "
    "stored. Name those to transpose with transpose=['layer'], or write transpose=[] for none. "
    "Dense and PyTorch's Linear hold (outputs, inputs), and GPT-2's files (inputs, outputs).",
}


def _refuse_faults(source: Any, **faults: list[tuple[str, Any]]) -> None:
    if reports := [_FAULTS[kind] + _listing(found) for kind, found in faults.items() if found]:
        opening = f"{source} does not fit the network, so nothing was loaded."
        raise RuntimeError("\n\n".join([opening, *reports]))


def _listing(weights: list[tuple[str, Any]]) -> str:
    """A line for each weight. Those of repeated blocks share one: `h.*.ln_1.bias`."""

    def pattern(name: str, about: Any) -> str:
        return re.sub(r"(?<![^.])\d+(?=\.)", "*", name, count=1) + f"  {about}"

    counts, lines = Counter(pattern(*each) for each in weights), {}
    for name, about in weights:
        line = pattern(name, about)
        lines[line] = f"{line}  x{counts[line]}" if counts[line] > 1 else f"{name}  {about}"
    shown = [*lines.values()][:_MOST_LINES]
    rest = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return "".join(f"\n    {line}" for line in shown + rest)
