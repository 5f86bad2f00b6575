"""Object storage and training jobs. Nothing here is loaded before it is asked for."""
