"""Cells that join a network to its loss, its gradients and its optimizer."""

from collections.abc import Callable, Sequence
from typing import Any

from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab.autograd import filled_like
from mslab.dtype import float32
from mslab.nested import tensors_in
from mslab.nn.cell import Cell
from mslab.nn.layers.basic import Identity
from mslab.nn.reducer import DistributedGradReducer, start_alike
from mslab.ops.array.assignment import assign
from mslab.ops.gradient import Forward, GradOperation
from mslab.parallel import settings
from mslab.parameter import Parameter, ParameterTuple
from mslab.tensor import Tensor


class WithLossCell(Cell):
    """A network and its loss in one: `(data, label)` gives `loss_fn(backbone(data), label)`.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> print(nn.WithLossCell(net, nn.MSELoss())(Tensor([[1.0]]), Tensor([[4.0]])))  # (1 - 4) ** 2
    9.0
    """

    def __init__(self, backbone: Cell, loss_fn: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        """The network without its loss."""
        return self._backbone


class WithEvalCell(Cell):
    """`(data, label)` gives `(loss, outputs, label)`, which is all that a metric needs.

    With `add_cast_fp32`, the outputs and float labels are made float32 first.
    """

    def __init__(
        self, network: Cell, loss_fn: Callable[..., Any], add_cast_fp32: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        self._network, self._loss_fn = network, loss_fn
        self.add_cast_fp32 = checks.flag("add_cast_fp32", add_cast_fp32)

    def construct(self, data: Any, label: Any) -> tuple:
        outputs = self._network(data)
        if self.add_cast_fp32:
            outputs = outputs.astype(float32)
            label = label.astype(float32) if label._data.dtype.kind == "f" else label
        return self._loss_fn(outputs, label), outputs, label


class WithGradCell(Cell):
    """Gives the gradient of the loss by each trainable parameter, and switches to training mode.

    Without `loss_fn`, the network's output is the loss. `sens` weighs it.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> grads = nn.WithGradCell(net, nn.MSELoss())(Tensor([[1.0]]), Tensor([[4.0]]))
    >>> print(grads[0])  # 2 * (1 - 4), in the shape of the weight
    [[-6.]]
    """

    def __init__(
        self, network: Cell, loss_fn: Callable[..., Any] | None = None, sens: Any = None
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.loss_fn, self.sens = network, loss_fn, sens
        self.weights = ParameterTuple(network.trainable_params())
        self.grad = GradOperation(get_by_list=True, sens_param=sens is not None)
        self.network_with_loss = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.network_with_loss.set_train()

    def construct(self, *inputs: Any) -> tuple[Tensor, ...]:
        sens = () if self.sens is None else (self.sens,)
        return self.grad(self.network_with_loss, self.weights)(*inputs, *sens)


class ForwardValueAndGrad(Cell):
    """Gives `(output, gradients)` from one pass. The flags are those of `ops.GradOperation`."""

    def __init__(
        self,
        network: Callable[..., Any],
        weights: Sequence[Parameter] | None = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        if not callable(network):
            raise TypeError(f"network must be a Cell or a function, not {type(network).__name__}.")
        if get_by_list and not isinstance(weights, tuple | list):
            raise TypeError("get_by_list=True needs weights, such as net.trainable_params().")
        self.network, self.weights = network, weights
        self.grad = GradOperation(get_all, get_by_list, sens_param)

    def construct(self, *inputs: Any) -> tuple:
        outputs = []

        def remembering(*inputs: Any) -> Any:
            outputs.append(self.network(*inputs))
            return outputs[0]

        grads = self.grad(remembering, self.weights)(*inputs)
        return outputs[0], grads


class TrainOneStepCell(Cell):
    """One step of training: compute the loss and its gradients, and let the optimizer use them.

    A subclass can write the step out with `self.network`, `self.grad`, `self.weights`,
    `self.sens`, `self.grad_reducer` and `self.optimizer`. Calling the network and then taking its
    gradient on the same inputs runs it only once.

    Args:
        network: a cell that returns the loss, such as a `WithLossCell`.
        sens: a factor on the gradients, 1 unless given.
        return_grad: return `(loss, {parameter's name: gradient})`, not the loss alone.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
    >>> x, y = Tensor([[1.0]]), Tensor([[4.0]])
    >>> print(step(x, y), step(x, y))  # each loss is the one before its update
    9.0 2.25
    """

    def __init__(
        self, network: Cell, optimizer: Any, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(network, Cell) or not hasattr(optimizer, "parameters"):
            raise AttributeError(
                "TrainOneStepCell takes a Cell that returns the loss and then an optimizer, but "
                f"got {type(network).__name__} and {type(optimizer).__name__}. "
                "Write TrainOneStepCell(nn.WithLossCell(net, loss_fn), optimizer)."
            )
        if sens == 0:
            raise ValueError("sens multiplies the gradients, so with 0 nothing would be learnt.")
        self.network = network
        self.network.set_grad()
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.sens, self.return_grad = 1.0 if sens is None else sens, return_grad
        self.grad = GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = GradOperation(get_by_list=True)
        self.parallel_mode = settings.get_auto_parallel_context("parallel_mode")
        self.reducer_flag = settings.is_data_parallel()
        # With several processes, this adds up or averages their gradients.
        self.grad_reducer: Any = Identity()
        if self.reducer_flag:
            self.grad_reducer = DistributedGradReducer(self.weights)
            self.mean, self.degree = self.grad_reducer.mean, self.grad_reducer.degree
            trained = set(self.weights)  # which the reducer has seen to
            start_alike(each for each in network.get_parameters() if each not in trained)

    def construct(self, *inputs: Any) -> Any:
        forward = Forward.run(self.network, inputs, {})
        loss = forward.output
        sens = [filled_like(each, float(self.sens)) for each in tensors_in(loss)]
        if not sens:
            raise wrong_type(
                f"{self.network.cls_name} must return the loss as a Tensor, but it returned "
                f"{type(loss).__name__}. Gradients cannot pass through asnumpy() or float().",
                type(loss),
            )
        grads = self.grad_reducer(forward.backward(loss, sens, tuple(self.weights)))
        self.optimizer(grads)
        if self.return_grad:
            return loss, {weight.name: g for weight, g in zip(self.weights, grads, strict=True)}
        return loss


class ParameterUpdate(Cell):
    """Calling it with a value gives that value to `param`, such as an optimizer's rate."""

    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(param, Parameter):
            raise TypeError(f"param must be a Parameter, not {type(param).__name__}.")
        self._param = param

    def construct(self, x: Tensor) -> Tensor:
        assign(self._param, x)
        return x
