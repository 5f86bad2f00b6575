"""Ops that compute: element by element, along axes, and on matrices."""
