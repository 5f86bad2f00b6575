"""MindRecord, MindSpore's format for data sets. `rows.py` packs one row, `shards.py` a file."""

from mslab.formats.mindrecord.cifar import Cifar10ToMR
from mslab.formats.mindrecord.files import FileReader, FileWriter

__all__ = ["Cifar10ToMR", "FileReader", "FileWriter"]
