"""Data for the course: a sample of MNIST that is always there, and the full set on request."""

from mslab_datasets.digits import mnist

__all__ = ["mnist"]
