"""The chapter that explains each topic of the doctor's findings."""

import re

from mslab._base.translation import ENGLISH, language, read, tr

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
    if language() != ENGLISH:
        title = _translated_title(number) or title
    return tr("Chapter {number}, {title}", number=number, title=title)


def _translated_title(number: int) -> str:
    """What the lesson's own heading says before any colon."""
    from mslab_course.copies import title_in
    from mslab_course.masters import MASTERS

    for catalogue in (MASTERS / language()).glob(f"{number:02}-*.po"):
        for english, heading in read(catalogue).items():
            if english.startswith(f"# {number}. "):
                return re.split("[:\uff1a]", title_in(heading))[0]
    return ""
