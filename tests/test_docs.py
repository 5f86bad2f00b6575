"""The manual's links, anchors and paths lead somewhere, and the README leads to every page.

The README and the guides have Chinese pages, which keep up with the English ones.
"""

import hashlib
import re
from pathlib import Path

import pytest

import english

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*/*.md"))
GUIDES = [page for page in MANUAL if page.parent.name in ("learn", "teach")]
CHINESE_OF = {ROOT / "README.md": ROOT / "README.zh-CN.md"} | {
    page: ROOT / "docs/zh" / page.relative_to(ROOT / "docs") for page in GUIDES
}
CHINESE = [ROOT / "README.zh-CN.md", *sorted(ROOT.glob("docs/zh/**/*.md"))]
SOURCE_PATH = (
    r"(?<![\w./-])(?:mslab|widgets|datasets|course|tests|benchmarks)/[\w./-]+\.(?:py|js|txt)\b"
)


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links(page):
    """The file and the anchor of each relative link or picture."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))  # a link in code is only an example
    for link in re.findall(r'(?:\]\(|src=")([^)"]+)', text):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL, *CHINESE], ids=path_of
)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", [*MANUAL, *CHINESE], ids=path_of)
def test_source_paths_exist(page):
    paths = re.findall(SOURCE_PATH, page.read_text(encoding="utf-8"))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert MANUAL and {page.resolve() for page in MANUAL} <= listed


def test_every_guide_has_its_chinese_page():
    assert GUIDES and set(CHINESE) == set(CHINESE_OF.values())


def test_the_chinese_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.zh-CN.md")}
    assert {CHINESE_OF.get(page, page).resolve() for page in MANUAL} <= listed


@pytest.mark.parametrize("source", CHINESE_OF, ids=path_of)
def test_the_chinese_page_is_up_to_date(source):
    text = source.read_text(encoding="utf-8")  # which reads Windows' line ends as "\n" too
    stamp = f"<!-- {path_of(source)} {hashlib.sha256(text.encode()).hexdigest()[:8]} -->"
    page = CHINESE_OF[source]
    assert page.read_text(encoding="utf-8").splitlines()[-1] == stamp, (
        f"{path_of(source)} has changed. Make the same change in {path_of(page)}, "
        f"and then make this its last line: {stamp}"
    )


@pytest.mark.parametrize("page", CHINESE, ids=path_of)
def test_no_english_prose_is_left(page):
    assert english.left_in(page.read_text(encoding="utf-8")) == []
