"""Plumbing that the rest of the framework shares. It imports nothing of the rest."""
