"""The manual's links, anchors and paths lead somewhere, and the README leads to every page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*/*.md"))
SOURCE_PATH = (
    r"(?<![\w./-])(?:mslab|widgets|datasets|course|tests|benchmarks)/[\w./-]+\.(?:py|js|txt)\b"
)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links(page):
    """The file and the anchor of each relative link or picture."""
    for link in re.findall(r'(?:\]\(|src=")([^)"]+)', prose(page)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL], ids=lambda page: page.name
)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_source_paths_exist(page):
    paths = re.findall(SOURCE_PATH, page.read_text(encoding="utf-8"))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert MANUAL and {page.resolve() for page in MANUAL} <= listed
