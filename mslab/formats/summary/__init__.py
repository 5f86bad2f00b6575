"""The messages of MindSpore's summary files."""
