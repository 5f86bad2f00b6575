"""Importing what only the extra `cloud` installs."""

from importlib import import_module
from types import ModuleType


def require(module: str) -> ModuleType:
    """The module, or an ImportError that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs `{module}`, which comes with mslab's extra `cloud`. In mslab's "
            f'folder, run: python -m pip install ".[cloud]"  ({error})',
            name=module,
        ) from None
