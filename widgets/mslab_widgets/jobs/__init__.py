"""The panel of training jobs."""
