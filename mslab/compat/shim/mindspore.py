"""`import mindspore` in a child process of `mslab run`. This folder is on no other search path."""

import sys

from mslab.compat import alias

del sys.modules[__name__]  # `import` returns whatever stands in this place afterwards
alias.uninstall()  # `importlib.reload(mindspore)` leads here too
alias.install()
