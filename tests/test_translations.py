"""The catalogues hold what the source says, no more and no less."""

import pytest

from mslab._base import translation
from mslab_course.translating import catalogues

ALL = [
    pytest.param(language, path, find, id=f"{language}-{path.stem}")
    for language in translation.languages()[1:]
    for path, find in catalogues.sources(language).items()
]


@pytest.mark.parametrize(("language", "path", "find"), ALL)
def test_a_catalogue_is_whole(language, path, find):
    assert not list(catalogues.faults(path, language, find()))


@pytest.mark.parametrize("language", translation.languages()[1:])
def test_the_codes_catalogues_agree_since_they_are_merged(language):
    paths = sorted((translation.CATALOGUES / language).glob("*.po"))
    merged = translation.messages(language)
    own = [each for p in paths if p.stem != "messages" for each in translation.read(p).items()]
    assert [(text, a, merged[text]) for text, a in own if merged[text] != a] == []


def test_each_kind_of_fault_is_noticed(tmp_path):
    entries = {
        "Old.": "旧。",
        "Step {n}": "第 {m} 步",
        "Use `x`.": "请用它。",
        "Fine {n}": "好 {n}",
    }
    text = "".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in entries.items())
    path = tmp_path / "some.po"
    path.write_text(text + '#, fuzzy\nmsgid "Changed."\nmsgstr "变。"\n', encoding="utf-8")
    wanted = ["New.", "Changed.", "Step {n}", "Use `x`.", "Fine {n}"]
    kinds = [each.partition(":")[0] for each in catalogues.faults(path, "zh", wanted)]
    assert kinds == ["unused", "missing", "outdated", "differs in {m} {n}", "differs in `x`"]
