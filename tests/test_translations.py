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
