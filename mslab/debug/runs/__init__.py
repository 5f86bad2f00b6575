"""Reading the folders that SummaryCollector writes, in mslab or in MindSpore, as plain data.

run = Run("summary_dir")
loss = run.scalars("loss/auto")  # loss.step, loss.value
run.update()  # reads what training has added since
"""

from mslab.debug.runs.folder import Runs
from mslab.debug.runs.graph import Graph, GraphOp
from mslab.debug.runs.run import Run, Scalars
from mslab.debug.runs.values import Buckets

__all__ = ["Buckets", "Graph", "GraphOp", "Run", "Runs", "Scalars"]
