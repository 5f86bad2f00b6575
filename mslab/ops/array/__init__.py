"""Ops that make, pick and rearrange elements, with no arithmetic."""
