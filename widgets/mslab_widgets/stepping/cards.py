"""A tensor as the page draws it: its facts, a picture, and the buffers with that one's numbers."""

import numpy as np

from mslab._base.translation import tr
from mslab.debug import RecordedTensor
from mslab.dtype import as_dtype
from mslab_widgets.common.frontend import Json
from mslab_widgets.stepping import captions
from mslab_widgets.stepping.annotated import AnnotatedRecording
from mslab_widgets.stepping.pictures import Picture, is_weight, joined, picture, rows_of


class Cards:
    """The cards of one reply. `lit` has the flat indices that light up in each tensor."""

    def __init__(self, run: AnnotatedRecording, request: Json) -> None:
        self.run = run
        self.sample, self.channel = max(0, request.get("sample", 0)), request.get("channel")
        self.buffers: list[bytes] = []
        self.lit: dict[RecordedTensor, np.ndarray] = {}
        self.samples = self.channels = 1  # how many there are to choose from

    def is_scores(self, value: RecordedTensor) -> bool:
        return (value.gradient_of or value) in self.run.scores

    def card(self, value: RecordedTensor, title: str, bars: bool | None = None) -> Json:
        if len(value.shape) > 1 and not is_weight(value):
            samples = self.run.tokens.samples or value.shape[0]
            self.samples = max(self.samples, samples)
            self.channels = max(self.channels, value.shape[1] if len(value.shape) == 4 else 1)
        masked = value in self.run.recording.masked
        card: Json = {"title": title, "shape": value.shape, "dtype": str(as_dtype(value.dtype))}
        card |= captions.summary(value, masked)
        lit, bars = self.lit.get(value), self.is_scores(value) if bars is None else bars
        focus = lit
        if value.array is None:
            return card
        if lit is None and len(value.shape) > 1 and self.run.recording.broken([value]):
            # Of a picture that shows only a part, choose the part with this sample's first NaN.
            sample = min(self.sample, value.shape[0] - 1)
            broken = np.flatnonzero(~np.isfinite(value.array[sample]))[:1]
            focus = broken + sample * value.array[0].size if self.channel is None else None
        found = None if bars else self.by_token(value, focus)
        found = found or picture(
            value, self.sample, self.channel, focus, bars, self.run.tokens.samples
        )
        if found is None:
            return card
        card |= self.drawn(value, found, lit, np.isinf(value.array) if masked else None)
        if found.kind == "bars":
            card["picture"] |= self.labels(found.where.ravel() % value.shape[1], found.row or 0)
        return card

    def by_token(self, value: RecordedTensor, focus: np.ndarray | None) -> Picture | None:
        """One row for each token of a sample, be it (batch, time), (time, batch) or both in one."""
        tokens, rank = self.run.tokens, len(value.shape)
        time = tokens.time_axes(value)
        in_rows = len(time) == 1 and time != [rank - 1]
        last_states = rank == 3 and not time and tokens.reaches(value)  # (layers, batch, units)
        if rank not in (2, 3) or not (in_rows or last_states) or not value.size:
            return None
        starts = np.arange(0, value.size, value.shape[-1])
        owners = tokens.samples_at(value, starts)
        candidates = owners if focus is None or not focus.size else owners[focus // value.shape[-1]]
        sample = self.sample if self.sample in candidates else int(candidates[0])
        found = rows_of(starts[owners == sample], value.shape[-1], focus)
        found.caption = joined(tr("sample {sample}", sample=sample), found.caption)
        return found

    def drawn(
        self,
        value: RecordedTensor,
        found: Picture,
        lit: np.ndarray | None = None,
        hidden: np.ndarray | None = None,
    ) -> Json:
        """A card's picture. `hidden` says of each element whether a mask hides it."""
        numbers = found.values(np.asarray(value.array)).astype(np.float64)
        drawn = {key: getattr(found, key) for key in ("kind", "caption", "tiles", "across", "row")}
        drawn |= {
            "size": found.where.shape,
            "scale": float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0)),
            "gradient": value.gradient_of is not None,
            "whole": value.dtype.kind in "biu",
            "values": self.send(numbers),
            "where": self.send(found.where.astype(np.int32)),
            "lit": None if lit is None else self.send(np.isin(found.where, lit)),
            "hidden": None if hidden is None else self.send(found.values(hidden).astype(bool)),
        }
        if found.kind != "bars":
            tile, along = found.where[0].clip(0), self.run.tokens.along
            rows = found.rows or (along(value, tile[:, 0]) if len(value.shape) > 1 else None)
            flat = len(value.shape) > 1 or len(tile) == 1  # a vector wraps, and has no columns then
            drawn |= {"rows": rows, "columns": along(value, tile[found.row or 0]) if flat else None}
        return {"picture": drawn}

    def labels(self, classes: np.ndarray, sample: int) -> Json:
        names, label = self.run.classes, self.run.recording.label
        right = None
        if label and label.array is not None and label.shape[:1] > (sample,):
            row = label.array[sample]
            right = int(row.item() if row.size == 1 else row.argmax()) if label.finite else None
        name = self.run.tokens.name if self.run.predicts else str
        return {
            "labels": [names[i] if names else name(int(i)) for i in classes],
            "right": next((n for n, i in enumerate(classes) if i == right), None),
        }

    def send(self, array: np.ndarray) -> int:
        self.buffers.append(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return len(self.buffers) - 1
