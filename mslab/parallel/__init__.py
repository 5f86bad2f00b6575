"""Data-parallel training: several processes, called ranks, that exchange arrays through MPI.

Read in this order: `settings`, `world` (who takes part, and how they meet), `exchange` (the
collectives on arrays), `ending`, `communication` (what scripts call). `launch` and `watcher` start
the ranks on one computer, and `claims` keeps their files apart. The ops are in `ops/collective.py`,
and the reducer is in `nn/reducer.py`.
"""
