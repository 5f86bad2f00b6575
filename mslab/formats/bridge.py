"""From a Cell's parameters to PyTorch's names and layouts for the same weights."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mslab import nn
from mslab.formats.hub import Published
from mslab.parameter import Parameter

# Other words for the end of a name. The first BERT files still have `gamma` and `beta`.
_ENDINGS = {
    "gamma": "weight", "beta": "bias", "embedding_table": "weight", "w": "weight",
    "moving_mean": "running_mean", "moving_variance": "running_var",
    "weight": "gamma", "bias": "beta",
}  # fmt: skip
_LAYERS = {"dense1": "linear1", "dense2": "linear2", "bn2d": ""}  # inside the built-in layers
_NO_WEIGHTS = ("num_batches_tracked", "position_ids", "masked_bias")
# These models store the matrices of these layers as (inputs, outputs), unlike all others.
_GPT_MODELS = ("gpt2", "openai-gpt", "imagegpt", "decision_transformer")
_GPT_LAYERS = ("c_attn", "q_attn", "c_proj", "c_fc")


@dataclass
class Slot:
    """A parameter or buffer of the network, and what the file has for it."""

    value: Any
    owner: nn.Cell
    paths: list[str] = field(default_factory=list)  # several, if layers share it
    spellings: list[list[str]] = field(default_factory=list)  # for each path, the likeliest first
    sources: list[str] = field(default_factory=list)  # its names in the file
    transposed: bool = False

    @property
    def name(self) -> str:
        return self.paths[0]

    def is_among(self, parts: Iterable[str]) -> bool:
        return any(has_part(name, parts) for name in (*self.paths, *self.sources))


def has_part(name: str, parts: Iterable[str]) -> bool:
    """`fc` is a part of `head.fc.bias`, but not of `fc2.bias`."""
    return any(f".{part}." in f".{name}." for part in parts)


def slots_of(net: nn.Cell, names: Mapping[str, str]) -> list[Slot]:
    """The network's weights, with the learner's words in their names replaced as in `names`."""
    slots: dict[int, Slot] = {}

    def visit(cell: nn.Cell, prefix: str, torch_prefix: str, above: tuple[nn.Cell, ...]) -> None:
        own = [*cell._params.items(), *cell.named_buffers(recurse=False)]
        for word, value in (each for each in own if each[1] is not None):
            words = [word, _ENDINGS.get(word, word)]
            if isinstance(cell, nn.RNN | nn.GRU | nn.LSTM):
                words[1] = value.name.rpartition(".")[2]
            elif words[1] in cell._params:  # that word is taken
                words.pop()
            spellings = [start + end for start in (prefix, torch_prefix) for end in words]
            slot = slots.setdefault(id(value), Slot(value, cell))
            slot.paths.append(prefix + word)
            slot.spellings.append([_renamed(each, names) for each in spellings])
        for word, child in cell._cells.items():
            if child is not None and child not in above:
                other = _LAYERS.get(word, word) if _is_built_in(cell) else word
                visit(
                    child,
                    f"{prefix}{word}.",
                    torch_prefix + (other and f"{other}."),
                    (*above, child),
                )

    visit(net, "", "", (net,))
    return list(slots.values())


def _is_built_in(cell: nn.Cell) -> bool:
    return type(cell).__module__.startswith("mslab.") and not isinstance(cell, nn.SequentialCell)


def _renamed(name: str, names: Mapping[str, str]) -> str:
    """All replacements happen at once, so two names can be swapped. The longest part wins."""
    parts = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    name = re.sub(rf"(?<![^.])({parts})(?![^.])", lambda found: names[found[0]], name)
    return ".".join(filter(None, name.split(".")))


def tied_names(model: Published) -> dict[str, str]:
    """A file holds a shared weight once. These are its further names, as far as they are known."""
    arrays, config = model.arrays, model.config
    tied = {name: kept for name, kept in model.notes.items() if kept in arrays}
    rows = config.get("vocab_size")
    tables = [name for name, x in arrays.items() if x.ndim == 2 and len(x) == rows]
    if len(tables) == 1 and config.get("tie_word_embeddings", True):
        tied["lm_head.weight"] = tables[0]
    return {name: kept for name, kept in tied.items() if name not in arrays}


def match(slots: list[Slot], stored: Mapping[str, str]) -> None:
    """Find each slot's sources. `stored` leads from each name in the file to where its value is.

    One side may have a prefix that the other lacks, such as `backbone.` or `transformer.`.
    """

    def ends(name: str) -> list[tuple[str, str]]:
        return [(name[: dot.end()], name[dot.end() :]) for dot in re.finditer(r"\.", name)]

    ours = {each for slot in slots for spellings in slot.spellings for each in spellings}
    votes = Counter(
        (start, "") for x in ours - {*stored} for start, end in ends(x) if end in stored
    )
    votes.update(
        ("", start) for x in stored if x not in ours for start, end in ends(x) if end in ours
    )
    (best, most), (_, second) = [*votes.most_common(2), (("", ""), 0), (("", ""), 0)][:2]
    dropped, added = best if most > max(second, len(ours & {*stored})) else ("", "")
    for slot in slots:
        for spellings in slot.spellings:
            options = [*spellings, *(added + each.removeprefix(dropped) for each in spellings)]
            slot.sources += [stored[each] for each in options if each in stored][:1]


def orient(slots: list[Slot], model: Published, transpose: list[str] | None) -> list[Slot]:
    """Decide which matrices to transpose. Gives back the square ones for which nothing tells."""
    matrices = [s for s in slots if s.value.ndim == model.arrays[s.sources[0]].ndim == 2]
    matrices = [s for s in matrices if not isinstance(s.owner, nn.Embedding)]
    oblong = [s for s in matrices if s.value.shape[0] != s.value.shape[1]]
    for slot in oblong:
        slot.transposed = model.arrays[slot.sources[0]].shape == slot.value.shape[::-1]
    unsure = []
    for slot in (s for s in matrices if s.value.shape[0] == s.value.shape[1] > 1):
        is_dense = isinstance(slot.owner, nn.Dense | nn.Linear)
        looks_like_gpt = has_part(slot.sources[0], _GPT_LAYERS)
        alike = [s.transposed for s in oblong if type(s.owner) is type(slot.owner)]
        if transpose is not None and (slot.is_among(transpose) or not is_dense):
            slot.transposed = slot.is_among(transpose)
        elif model.notes.get("format") == "ms" and not any(alike):
            pass
        elif is_dense and model.config.get("model_type") in _GPT_MODELS:
            slot.transposed = looks_like_gpt
        elif transpose is None:
            no_evidence = not alike and (looks_like_gpt or not _is_built_in(slot.owner))
            if no_evidence or any(s.transposed for s in oblong):
                unsure.append(slot)
    return unsure


def value_for(slot: Slot, array: np.ndarray) -> np.ndarray | None:
    """The array in the slot's layout, or None if it does not fit."""
    array, shape = array.T if slot.transposed else array, slot.value.shape
    # Conv1d's filters have a further axis of 1 here.
    but_for_ones = (
        array.ndim != len(shape) and array.squeeze().shape == slot.value._data.squeeze().shape
    )
    same_kind = (array.dtype.kind == "f") == slot.value.is_floating_point()
    fits = array.shape == shape or but_for_ones
    return (
        array.reshape(shape)
        if fits and (same_kind or not isinstance(slot.value, Parameter))
        else None
    )


def is_weight(name: str, array: np.ndarray) -> bool:
    """Files also hold counters and attention's triangular mask, which nobody trained."""
    is_mask = (
        array.ndim == 4
        and name.endswith("attn.bias")
        and np.array_equal(array, np.tril(np.ones_like(array)))
    )
    return not is_mask and not name.endswith(_NO_WEIGHTS)
