"""SVG as a PNG, the one kind of picture that exported and untrusted notebooks show too."""

import base64
import importlib.util
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import resvg_py
from PIL import Image

from mslab_datasets import font

ZOOM, _MOST_PIXELS = 2, 16_000_000
# A picture outlives the theme it was made in, so it brings its own white paper.
COLOURS = {
    "mslab-text": "#222222",
    "mslab-faint": "#5f5f5f",
    "mslab-line": "#dddddd",
    "mslab-blue": "#0072b2",
    "mslab-orange": "#b84f00",
    "mslab-paper": "#ffffff",
    "jp-layout-color0": "#ffffff",
}
_LATIN = ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans")
CHINESE = ("Microsoft YaHei", "SimHei", "PingFang SC", "Noto Sans CJK SC", font.FAMILY)
HAN = re.compile("[\u3000-\u9fff]")
NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def picture(svg: str, words: str) -> dict[str, Any]:
    """An output that shows `svg`, or says `words` where there are no pictures."""
    return {"image/png": base64.b64encode(to_png(svg)).decode(), "text/plain": words}


def to_png(svg: str) -> bytes:
    """`svg` has a width and a height. It may use the theme's colours, and `color-mix`."""
    svg = with_plain_colours(NOT_XML.sub(" ", svg))
    width, height = (float(re.findall(rf'\s{s}="([\d.]+)', svg)[0]) for s in ("width", "height"))
    drawn = _render(svg, min(ZOOM, (_MOST_PIXELS / (width * height)) ** 0.5))
    file = io.BytesIO()  # 256 colours take a third of the room in the notebook
    image = Image.open(io.BytesIO(drawn)).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "png")
    return file.getvalue()


def _render(svg: str, zoom: float = 1) -> bytes:
    fonts = CHINESE + _LATIN if HAN.search(svg) else _LATIN
    return resvg_py.svg_to_bytes(
        svg_string=svg,
        background="white",
        zoom=zoom,
        dpi=96,
        style_sheet=f"svg {{ font-family: {', '.join(map(repr, fonts))} }}",
        font_files=[str(font.FILE)],
        font_dirs=[_bundled_fonts()],
        serif_family="DejaVu Sans",  # the last resort, without which words would be left out
    )


def address(pixels: np.ndarray) -> str:
    """An image's bytes, (height, width) or with 3 or 4 channels, for `img` or an SVG `image`."""
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def metadata_of(data: dict[str, Any]) -> dict[str, Any]:
    """How wide to show an output's picture. The height follows, also on a narrow page."""
    if "image/png" not in data:
        return {}
    image = Image.open(io.BytesIO(base64.b64decode(data["image/png"])))
    return {"image/png": {"width": image.width // ZOOM}}


def with_plain_colours(text: str) -> str:
    """CSS variables and mixtures, which only a browser knows, as the colours they stand for."""

    def mixed(match: re.Match[str]) -> str:
        return f"rgba({str(tuple(bytes.fromhex(match[1])))[1:-1]}, {float(match[2]) / 100})"

    text = re.sub(r"--mslab-\w+: [^;{}<>]*;", "", text)
    text = re.sub(r"var\(--([\w-]+)[^()]*\)", lambda m: COLOURS.get(m[1], "#808080"), text)
    return re.sub(r"color-mix\(in srgb, #(\w{6}) ([\d.]+)%, [^()]*\)", mixed, text)


def _bundled_fonts() -> str:
    """Matplotlib's, for a server that has none. Importing it would take a second."""
    spec = importlib.util.find_spec("matplotlib")
    return str(Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf")  # type: ignore[union-attr, arg-type]
