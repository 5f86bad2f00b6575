"""The numba source of the kernels. Only `build`, in a process of its own, imports it."""
