"""Recording a run in MindSpore's summary files."""

from mslab.formats.summary.graph import graph_of
from mslab.train.summary.collector import SummaryCollector
from mslab.train.summary.record import SummaryRecord

__all__ = ["SummaryCollector", "SummaryRecord", "graph_of"]
