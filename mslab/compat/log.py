"""`mindspore.log`, which programs use as their logger. It is Python's logger called "mslab"."""

import logging

_logger = logging.getLogger("mslab")
debug, info, warning = _logger.debug, _logger.info, _logger.warning
error, critical = _logger.error, _logger.critical

__all__ = ["critical", "debug", "error", "info", "warning"]
