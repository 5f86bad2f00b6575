"""Data for the course: samples that are always there, and all of MNIST on request."""

from mslab_datasets.digits import mnist
from mslab_datasets.jumble import jumble_sale
from mslab_datasets.real import FASHION_NAMES, fashion_mnist, penguins, poems, shakespeare, weather
from mslab_datasets.road import SIGN_NAMES, signs
from mslab_datasets.wand import GESTURE_NAMES, gestures
