"""Graph mode: trace a function once, improve the graph, then run that in the function's place.

Read in this order: `ir` (what a graph is), `trace`, `passes`, `fusion`, `layout`, `reuse`, `plan`.
`watch` (with `comparable` and `snapshot`) and `purity` decide when a graph may stand in for the
function, and `compiled` joins it all.
"""

from mslab.graph.compiled import jit, stages

__all__ = ["jit", "stages"]
