"""A playground about pipelines: eight real digits, as they leave each stage."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

import mslab_datasets
from mslab._base.translation import tr, tr_later
from mslab.dataset import MnistDataset, NumpySlicesDataset, vision
from mslab_widgets.drawing import Markup, png, say, tag, titled
from mslab_widgets.playground.controls import Choice, Slider
from mslab_widgets.playground.show import play

_NOTHING, _DIGITS, _MOST_REPEATS = tr_later("(nothing)"), 8, 2
_STAGES: dict[str, Callable[[Any], Any]] = {
    "shuffle(16)": lambda data: data.shuffle(16),
    "shuffle(2)": lambda data: data.shuffle(2),
    tr_later("map: random turn"): lambda data: data.map(
        vision.RandomRotation(40, vision.Inter.BILINEAR), "image"
    ),
    tr_later("map: random shift"): lambda data: data.map(vision.RandomCrop(28, padding=5), "image"),
    tr_later("map: negative"): lambda data: data.map(lambda image: 255 - image, "image"),
    "batch(3)": lambda data: data.batch(3),
    "batch(3, True)": lambda data: data.batch(3, drop_remainder=True),
    "repeat(2)": lambda data: data.repeat(2),
}
_EXAMPLES = {
    tr_later("The usual order"): [
        "shuffle(16)",
        "map: random turn",
        "batch(3)",
        "repeat(2)",
    ],
    tr_later("Shuffle too late"): ["batch(3)", "shuffle(16)", _NOTHING, _NOTHING],
    tr_later("Repeat first"): ["repeat(2)", "shuffle(16)", "batch(3)", _NOTHING],
    tr_later("A small buffer"): ["shuffle(2)", _NOTHING, _NOTHING, _NOTHING],
}
_SLOTS = ["first", "second", "third", "fourth"]

Rows = list[tuple[np.ndarray, np.ndarray]]


def play_pipeline() -> None:
    """Put stages in any order, and see the digits that leave each."""
    examples = {name: dict(zip(_SLOTS, each, strict=True)) for name, each in _EXAMPLES.items()}
    slots = {
        slot: Choice(f"{n}.", stage, [_NOTHING, *_STAGES])
        for n, (slot, stage) in enumerate(examples["The usual order"].items(), 1)
    }
    play(draw_stages, examples, **slots, epoch=Slider(tr("epoch"), 1, range(1, 11)))


@cache
def _digits() -> dict[str, np.ndarray]:
    """A 0, a 1, a 2 and so on, so that a picture shows where it stood at first."""
    source = MnistDataset(mslab_datasets.mnist() / "test", shuffle=False)
    images, labels = next(source.batch(200).create_tuple_iterator(output_numpy=True))
    chosen = np.unique(labels, return_index=True)[1][:_DIGITS]
    return {"image": images[chosen], "label": labels[chosen]}


@lru_cache(maxsize=16)
def _pipeline(stages: tuple[str, ...]) -> tuple[Any, list[Rows], list[int]]:
    """The pipeline with a tap after each stage, what the taps have seen, and each stage's size."""
    data, seen, sizes = NumpySlicesDataset(_digits(), shuffle=False), [], []
    for stage in [lambda data: data, *(_STAGES[name] for name in stages)]:
        rows: Rows = []

        def tap(image: np.ndarray, label: np.ndarray, rows: Rows = rows) -> tuple:
            rows.append((image.copy(), label.copy()))
            return image, label

        data = stage(data).map(tap, ["image", "label"])
        seen.append(rows)
        sizes.append(data.get_dataset_size())
    return data, seen, sizes


@lru_cache(maxsize=64)
def flow(stages: tuple[str, ...], epoch: int) -> list[Rows]:
    """The rows that leave the source and each stage, in one pass. Each `epoch` is a new pass."""
    data, seen, sizes = _pipeline(stages)
    for rows in seen:
        rows.clear()
    list(data.create_tuple_iterator(output_numpy=True))
    # A later `repeat` draws on a stage more than once. Its first turn stands for them all.
    return [rows[:size] for rows, size in zip(seen, sizes, strict=True)]


def draw_stages(epoch: int, **slots: str) -> list[Markup]:
    stages = tuple(name for name in slots.values() if name != _NOTHING)
    kinds = [name[:3] for name in stages]
    if "bat" in kinds:
        later = stages[kinds.index("bat") + 1 :]
        if any(name.startswith("batch") for name in later):
            raise ValueError("A second `batch` would make batches of batches. One is enough.")
        if any(name.startswith("map: random") for name in later):
            raise ValueError("That transform is made for one image. Put it before `batch`.")
    if kinds.count("rep") > _MOST_REPEATS:
        raise ValueError(f"There is room to draw only {_MOST_REPEATS} stages of `repeat`.")
    passed = flow(stages, epoch)
    names = [tr("load"), *(tr(name).replace("True", "drop_remainder=True") for name in stages)]
    order = " ".join(str(label) for _, label in passed[-1])
    return [*map(_stage, names, passed), say(tr("The labels arrive as `{order}`.", order=order))]


def _stage(name: str, rows: Rows) -> Markup:
    batched = rows[0][1].ndim > 0
    groups = (
        tag("span", *map(_digit, *(row if batched else zip(row))), class_="mslab-batch" * batched)
        for row in rows
    )
    title = tr("{name} → {count} batches") if batched else tr("{name} → {count} rows")
    return titled(
        title.format(name=name, count=len(rows)), tag("div", *groups, class_="mslab-rows")
    )


def _digit(image: np.ndarray, label: np.ndarray) -> Markup:
    return tag("img", src=png(image[..., 0]), alt=str(label), width=40, height=40)
