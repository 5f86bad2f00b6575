"""The heavy arithmetic. Each kernel is defined by a plain NumPy function, its twin."""
