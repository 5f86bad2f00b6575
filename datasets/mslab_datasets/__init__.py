"""Data for the course: a sample of MNIST that is always there, and the full set on request."""

from mslab_datasets.digits import mnist
from mslab_datasets.road import SIGN_NAMES, signs

__all__ = ["SIGN_NAMES", "mnist", "signs"]
