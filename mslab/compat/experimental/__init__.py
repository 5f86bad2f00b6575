"""`mindspore.experimental.optim`: optimizers with `param_groups`, and their schedulers."""

__all__ = ["optim"]
