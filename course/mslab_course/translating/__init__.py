"""Lessons in other languages, and the upkeep of all catalogues."""
