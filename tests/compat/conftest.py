import pytest

from mslab.compat import alias


@pytest.fixture
def mindspore():
    """The alias, as under `mslab run`."""
    alias.install()
    yield __import__("mindspore")
    alias.uninstall()
