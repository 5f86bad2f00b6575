"""Recording one call of a network, and writing out its arithmetic."""
