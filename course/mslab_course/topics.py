"""The chapter that explains each topic of the doctor's findings."""

CHAPTERS = {
    "tensors": (1, "Tensors"),
    "initializers": (2, "Initializers"),
    "cells": (4, "Cells"),
    "losses_and_optimizers": (5, "Losses, optimizers and wrappers"),
    "data": (6, "The data pipeline"),
    "training_and_scoring": (7, "Model and callbacks"),
    "checkpoints": (8, "Saving and inference"),
    "gradients": (10, "Looking at gradients"),
    "operators": (11, "Finding a broken operator"),
    "regression": (22, "Tables and regression"),
    "generalisation": (23, "Generalisation"),
    "language_models": (27, "Embeddings and language models"),
    "sequences": (28, "Recurrent networks"),
    "attention": (29, "Attention"),
    "generative_models": (31, "Autoencoders and GANs"),
}


def chapter_on(topic: str) -> str:
    """The framework finds this through the entry point `mslab.lessons`."""
    number, title = CHAPTERS[topic]
    return f"Chapter {number}, {title}"
