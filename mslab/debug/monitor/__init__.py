"""Recording training runs, for the dashboard."""
