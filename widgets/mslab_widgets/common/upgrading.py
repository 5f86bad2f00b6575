"""Bringing the views in a notebook that mslab 0.1 saved up to date.

It kept each as a widget and a page of HTML. Without a kernel the first is an error message, and
exports and untrusted notebooks spoil the second.
"""

import base64
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from mslab._base.translation import tr, tr_later
from mslab_widgets.common import raster
from mslab_widgets.common.typeset import typeset

_WIDGET = "application/vnd.jupyter.widget-view+json"
_VIEWS = ("A playground", "The dashboard", "The stepper", "The viewer", "Training jobs")
_LINE = tr_later("This is a saved picture. To use it again, run the cells up to this one.")


def renew_pictures(notebook: Any) -> None:
    """Put a plain picture and a line in the place of each such pair of outputs."""
    for cell in notebook["cells"]:
        for first, second in pairwise(cell.get("outputs", [])):
            view, page = first.get("data", {}), second.get("data", {})
            if _WIDGET in view and view.get("text/plain") in _VIEWS and "text/html" in page:
                first.update(data=page)
                with suppress(Exception):  # whatever is wrong with it, the notebook must open
                    data = raster.picture(_svg(page["text/html"]), page["text/plain"])
                    first.update(data=data, metadata=raster.metadata_of(data))
                second.update(data={"text/plain": tr(_LINE)})


def _svg(page: str) -> str:
    """The page was HTML, and `typeset` reads XML whose images are PNGs."""
    page = re.sub(r"<style>.*?</style>|</img>", "", page, flags=re.DOTALL)
    page = re.sub(r'<img [^>]*?src="data:image/svg\+xml;base64,([^"]*)"[^>]*>', _as_png, page)
    page = re.sub(r"(<img [^>]*)>", r"\1/>", page)
    return typeset(page.replace("<br>", "\n").replace("&emsp;", "  "))


def _as_png(image: re.Match[str]) -> str:
    data = raster.picture(base64.b64decode(image[1]).decode(), "")
    width = raster.metadata_of(data)["image/png"]["width"]
    return f'<img src="data:image/png;base64,{data["image/png"]}" width="{width}">'
