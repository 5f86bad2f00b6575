"""PyTorch under MindSpore's names, for the cases of `mint` that MindSpore cannot run on a CPU."""

import sys
import types

import torch

mint, ops, set_seed = torch, None, torch.manual_seed
float32, float64, int32, int64 = torch.float32, torch.float64, torch.int32, torch.int64
sys.modules[f"{__name__}.numpy"] = types.ModuleType("numpy")
Parameter = lambda data, name: torch.nn.Parameter(data)  # noqa: E731

torch.Tensor.asnumpy = lambda x: x.detach().numpy()
torch.nn.Module.set_train = torch.nn.Module.train
torch.nn.Module.parameters_dict = lambda cell: cell.state_dict(keep_vars=True)
torch.nn.Module.trainable_params = lambda cell: list(cell.parameters())
torch.Tensor.set_data = lambda x, value: x.data.copy_(value)


class _AnyTensor(type):
    def __instancecheck__(cls, value):
        return isinstance(value, torch.Tensor)


class Tensor(metaclass=_AnyTensor):
    def __new__(cls, data, dtype=None):
        return torch.tensor(data, dtype=dtype)


def value_and_grad(function, positions, weights, has_aux):
    def gradients(loss, tensors):
        return torch.autograd.grad(loss, tensors, retain_graph=True, materialize_grads=True)

    def both(*inputs):
        chosen = [inputs[i].requires_grad_() for i in positions or ()]
        loss, output = function(*inputs)
        grads = [gradients(loss, chosen)] if chosen else []
        grads = [each[0] if len(each) == 1 else each for each in grads]
        grads += [gradients(loss, weights)] if weights else []
        return (loss, output), grads[0] if len(grads) == 1 else grads

    return both


def _step(optimizer, gradients):
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.grad = gradient
    optimizer.step()


torch.optim.Optimizer.__call__ = _step
