"""The dashboard, which shows a training run while it happens."""
