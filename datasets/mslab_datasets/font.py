"""A Chinese font for computers that have none. `embedded/README.md` has its credit."""

import base64
import io
import sys
from functools import lru_cache
from typing import Any

from mslab_datasets.real import EMBEDDED

FILE, FAMILY = EMBEDDED / "han.ttf", "mslab Han"
FIRST = "\u2e80"  # the characters before this one are in every font
_USUAL = ("Microsoft YaHei", "PingFang SC", "Noto Sans CJK SC")  # they look better, if installed
FALLBACKS = ", ".join(map(repr, (*_USUAL, FAMILY)))  # the end of a style sheet's list of fonts


def face(address: str) -> str:
    """A rule of a style sheet. A browser fetches the font only when it needs a character."""
    source = f"src: url({address}); unicode-range: U+2E80-FFEF"
    return f"@font-face {{ font-family: '{FAMILY}'; {source} }}"


def embedded_face(text: str) -> str:
    """That rule for a page that stands alone, with the characters of `text` and no others."""
    letters = "".join(sorted({each for each in text if each >= FIRST}))
    return face(f"data:font/woff;base64,{_packed(letters)}") if letters else ""


def jupyter_style(rule: str) -> str:
    """`rule`, and its font at the head of each list of fonts that a Jupyter page has.

    Further down a list, Chromium leaves boxes in the text that it set before the font arrived.
    """
    rule = rule.replace("src: ", "src: " + "".join(f"local('{name}'), " for name in _USUAL), 1)
    names = [f"--jp-{each}-font-family" for each in ("ui", "content", "code")]
    own = "".join(f"{name}-own: var({name}); " for name in names)
    longer = "".join(f"{name}: '{FAMILY}', var({name}-own); " for name in names)
    formulas = f"mjx-utext {{ font-family: '{FAMILY}', serif !important }}"
    return f"{rule}\n:root {{ {own}}}\nbody {{ {longer}}}\n{formulas}"


@lru_cache(maxsize=256)
def _packed(letters: str) -> str:
    return base64.b64encode(subset(FILE, letters, "woff")).decode()


def subset(path: Any, letters: str, flavour: str | None = None) -> bytes:
    from fontTools.subset import Options, Subsetter
    from fontTools.ttLib import TTFont

    options = Options(hinting=False, layout_features=[], name_IDs=[0, 1, 2, 4, 6])
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "vhea", "vmtx"]
    with TTFont(path, fontNumber=0, recalcTimestamp=False, recalcBBoxes=False) as font:
        subsetter, file = Subsetter(options), io.BytesIO()
        subsetter.populate(text=letters)
        subsetter.subset(font)
        font.flavor = flavour
        font.save(file)
    return file.getvalue()


def lend_to_matplotlib() -> None:
    """Its own fonts stay first."""
    from matplotlib import font_manager, rcParams

    if all(each.name != FAMILY for each in font_manager.fontManager.ttflist):
        font_manager.fontManager.addfont(FILE)
    if FAMILY not in rcParams["font.family"]:
        rcParams["font.family"] = [*rcParams["font.family"], FAMILY]


def follow(ipython: Any) -> None:
    """`%load_ext mslab` calls this. A notebook that draws nothing does not wait for matplotlib."""

    def before(cell: Any) -> None:
        if "matplotlib" in sys.modules or "import matplotlib" in (cell.raw_cell or ""):
            lend_to_matplotlib()

    ipython.events.register("pre_run_cell", before)
