"""A frame as a picture, which a saved or exported notebook keeps when the widget is gone."""

import io
import warnings

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mslab_widgets.frame import Frame

WIDTH = 920  # in pixels on the page; the picture has twice as many, for sharp screens

# The picture outlives the theme it was made in, so it is transparent, in middle tones.
GREY, BLUE, ORANGE = "#808080", "#2185c5", "#cf6a00"
_STYLE = {
    "font.size": 8.6,
    "text.parse_math": False,  # a layer's name is text, whatever it contains
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{part}.color": GREY for part in ("text", "xtick", "ytick", "grid")},
    "axes.labelcolor": GREY,
}


def picture(frame: Frame) -> bytes:
    """The frame's two charts as a PNG file."""
    rows = frame["gradients"]["rows"]
    plot = max(192, min(20 * len(rows), 4000))
    height = plot + 86
    names = 7 * max([4] + [len(row["label"]) for row in rows]) + 8

    def box(left: float, right: float) -> tuple[float, float, float, float]:
        return left / WIDTH, 40 / height, (right - left) / WIDTH, plot / height

    file = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH / 100, height / 100))
        _draw_loss(figure.add_axes(box(62, 432)), frame["loss"])
        _draw_gradients(figure.add_axes(box(464 + names, WIDTH - 76)), frame["gradients"])
        for left, chart in ((0.001, frame["loss"]), (464 / WIDTH, frame["gradients"])):
            figure.text(left, 1 - 18 / height, chart["title"], weight="bold", size=10)
        figure.savefig(
            file, format="png", dpi=200, transparent=True, pil_kwargs={"compress_level": 3}
        )
    return file.getvalue()


def _draw_loss(axes: Axes, loss: Frame) -> None:
    step, low, high, smooth = (np.array(loss[k], float) for k in ("step", "low", "high", "smooth"))
    raw = np.column_stack([high, low]).ravel()
    dot = "." if np.isfinite(smooth).sum() == 1 else None  # one point makes no line
    axes.plot(step.repeat(2), raw, color=BLUE, alpha=0.4, linewidth=0.7, label="each step")
    axes.plot(step, smooth, color=BLUE, linewidth=1.8, marker=dot, label="smoothed")
    axes.set(xlim=(0, loss["steps"]), xlabel="step")
    axes.set_ylim(bottom=np.nanmin(np.append(low, 0)))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(False, axis="x")
    if loss["warning"]:
        shade = np.array(loss["broken"]) * axes.get_ylim()[1]
        axes.stairs(shade, np.append(0, step), fill=True, color=ORANGE, alpha=0.25)
        axes.set_title(loss["warning"], loc="right", color=ORANGE, weight="bold", size=8.6)
    else:
        _legend(axes)


def _draw_gradients(axes: Axes, gradients: Frame) -> None:
    rows, bins = gradients["rows"], gradients["bins"]
    for i, row in enumerate(rows):
        base = len(rows) - 1 - i
        now, first = (base + 0.85 * np.array(row[key]) for key in ("now", "first"))
        axes.stairs(first, baseline=base, color=GREY, linewidth=0.7, label="first step", zorder=2)
        axes.stairs(now, baseline=base, fill=True, color=BLUE, alpha=0.75, label="last step")
        axes.text(-1, base + 0.1, row["label"], ha="right")
        stress = {"color": ORANGE, "weight": "bold"} if row["warning"] else {}
        axes.text(bins + 1, base + 0.1, row["note"], stress)
        if i == 0:
            _legend(axes)
    axes.set(xlim=(0, bins), ylim=(-0.02, len(rows) or 1), yticks=[], xlabel=gradients["axis"])
    axes.set_xticks(*zip(*gradients["ticks"], strict=True))


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
