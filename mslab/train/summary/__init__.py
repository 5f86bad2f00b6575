"""Recording a run in MindSpore's summary files."""
