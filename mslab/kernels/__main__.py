"""`python -m mslab.kernels` compiles the kernels ahead of their first use."""

from mslab.kernels import machine
from mslab.kernels.library import library

raise SystemExit(machine.NATIVE and library() is None)
