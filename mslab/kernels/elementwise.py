"""Activations and their gradients."""

import numpy as np


def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def relu_grad(g: np.ndarray, out: np.ndarray) -> np.ndarray:
    return np.where(out > 0, g, 0)


def tanh(x: np.ndarray) -> np.ndarray:
    return np.tanh(x)


def tanh_grad(g: np.ndarray, out: np.ndarray) -> np.ndarray:
    return g * (1 - out * out)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def sigmoid_grad(g: np.ndarray, out: np.ndarray) -> np.ndarray:
    return g * out * (1 - out)
