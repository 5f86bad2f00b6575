"""The ops behind layers, losses and optimizers."""
