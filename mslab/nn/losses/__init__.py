"""Cells that turn outputs and labels into the number that training makes small."""
