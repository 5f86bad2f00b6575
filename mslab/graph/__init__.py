"""Graph mode: trace a function once, improve the graph, then run that in the function's place.

Read in this order: `ir` (what a graph is), `trace`, `passes`, `fusion`, `layout`, `reuse`, `plan`.
`capture`, `purity` and `watch` (with `comparable` and `snapshot`) decide when a graph may stand in
for the function, and `compiled` joins it all. `trial` runs a network without changing it.
"""

from mslab.graph.compiled import jit, stages

__all__ = ["jit", "stages"]
