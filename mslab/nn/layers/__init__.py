"""The cells that networks are built of."""
