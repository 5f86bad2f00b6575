"""Losses: cells that turn outputs and labels into the number that training makes small."""

import math

import numpy as np

from mslab import ops
from mslab._base import checks
from mslab._base.facts import wrong_type
from mslab.nn.calling import cast
from mslab.nn.cell import Cell
from mslab.ops.arguments import check_tensors
from mslab.ops.nn import entropy, kernel_ops
from mslab.ops.nn.loss import difference
from mslab.ops.nn.reducing import check_reduction, reduce_loss
from mslab.ops.precision import in_float32
from mslab.tensor import Tensor


class LossBase(Cell):
    """The base of all losses. In your own, end `construct` with `return self.get_loss(losses)`.

    Args:
        reduction: 'mean' or 'sum' over all elements, or 'none' to keep each element's loss.
    """

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = self.__reduction = check_reduction(reduction)
        # MindSpore's losses have these, so subclasses written for it may use them.
        self.reduce, self.average = reduction != "none", reduction != "sum"
        self.reduce_mean, self.reduce_sum = ops.ReduceMean(), ops.ReduceSum()
        self.mul, self.cast = ops.Mul(), ops.Cast()

    def get_loss(self, x: Tensor, weights: float | Tensor = 1.0) -> Tensor:
        """Multiply the losses `x` by `weights`, and reduce them as `reduction` says."""
        if isinstance(weights, Tensor) or weights != 1:
            return reduce_loss(x * weights, self.__reduction).astype(x.dtype)
        return reduce_loss(x, self.__reduction)

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        """All the axes of `x`."""
        return tuple(range(x.ndim))


# Choosing one class


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Softmax, then minus the log of the right class's probability. Give it the logits.

    Args:
        sparse: the labels are int class numbers, not one-hot rows of floats.
        reduction: 'none' gives each sample's loss. To train, you usually want 'mean'.

    A sample's loss is `-log(softmax(logits)[label])`. The logits are (N, classes).

    >>> loss_fn = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    >>> print(loss_fn(Tensor([[0.0, 0.0]]), Tensor([1], mindspore.int32)))  # -log(0.5)
    0.69314...
    """

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = checks.flag("sparse", sparse)
        self.softmax_cross_entropy = ops.SoftmaxCrossEntropyWithLogits()

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        if not self.sparse:
            return self.get_loss(self.softmax_cross_entropy(logits, labels)[0])
        entropy.check_logits("SoftmaxCrossEntropyWithLogits", logits, labels)
        entropy.check_class_indices("SoftmaxCrossEntropyWithLogits", logits, labels)
        return self.get_loss(kernel_ops.sparse_cross_entropy(logits, labels)[0])


class NLLLoss(LossBase):
    """`CrossEntropyLoss` for a network that ends in LogSoftmax."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        if weight is not None:
            check_tensors(self.cls_name, weight=weight)
        self.weight = weight
        self.ignore_index = checks.plain_int("ignore_index", ignore_index, low=-math.inf)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.nll_loss(
            logits, labels, cast(self, self.weight), self.ignore_index, self.reduction
        )


class CrossEntropyLoss(LossBase):
    """Softmax, then minus the log of the right class's probability. Give it the logits.

    The labels are int32 class numbers, or float probabilities in the shape of the logits.

    Args:
        weight: a Tensor that says how much each class counts.
        ignore_index: samples with this label are left out.
        label_smoothing: the share of the target that is spread evenly over all classes.

    A sample's loss is `-log(softmax(logits)[label])`. Logits (N, classes) and labels (N,) give one
    number, or with `reduction='none'` one for each sample.

    >>> logits, labels = Tensor([[0.0, 0.0]]), Tensor([1], mindspore.int32)
    >>> print(nn.CrossEntropyLoss()(logits, labels))  # -log(0.5)
    0.69314...
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        if weight is not None:
            check_tensors("CrossEntropyLoss", weight=weight)
        self.weight = weight
        self.ignore_index = checks.plain_int("ignore_index", ignore_index, low=-math.inf)
        self.label_smoothing = checks.plain_float("label_smoothing", label_smoothing, "[0, 1]")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        entropy.check_logits("CrossEntropyLoss", logits, labels, flat=False)
        if labels.ndim != logits.ndim:
            entropy.check_class_indices("CrossEntropyLoss", logits, labels, (np.int32,))
        elif labels._data.dtype not in (np.float16, np.float32):
            raise wrong_type(
                f"CrossEntropyLoss got {labels.dtype} labels of shape {labels.shape}, but takes "
                "int32 class numbers without a class axis (a column needs reshape(-1)), or "
                f"float32 probabilities of shape {logits.shape} (one-hot rows need astype).",
                labels.dtype,
            )
        options = cast(self, self.weight), self.ignore_index, self.reduction, self.label_smoothing
        return ops.cross_entropy(logits, labels, *options)


class FocalLoss(LossBase):
    """Cross-entropy times `(1 - probability) ** gamma`, so that easy samples count less.

    The labels keep the class axis: with size 1 for class numbers, or else as one-hot rows.
    """

    def __init__(
        self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        if weight is not None:
            check_tensors("FocalLoss", weight=weight)
        self.weight, self.gamma = weight, checks.plain_float("gamma", gamma)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        entropy.check_logits("FocalLoss", logits, labels, flat=False)
        numbers = (len(logits), 1, *logits.shape[2:])
        if logits.ndim < 2 or logits.shape[1] < 2 or labels.shape not in (numbers, logits.shape):
            raise ValueError(
                f"FocalLoss needs logits for two or more classes, and labels of shape {numbers} "
                f"or {logits.shape}, but the labels have {labels.shape}."
            )
        log_p = ops.log_softmax(logits.reshape((*logits.shape[:2], -1)), 1)
        labels = labels.reshape((*labels.shape[:2], -1))
        weights = labels if self.weight is None else labels * self.weight.reshape((-1, 1))
        if labels.shape[1] == 1:  # the other classes do not count, not even with logits of -inf
            log_p = ops.gather_elements(log_p, 1, labels.int())
            weights = 1 if self.weight is None else self.weight[labels.int()]
        # With gamma below 1, the power is infinitely steep at a probability of exactly 1.
        p_wrong = (1 - log_p.exp()).clamp(min=float(np.finfo(logits._data.dtype).tiny))
        losses = -(p_wrong**self.gamma) * log_p * weights
        return self.get_loss(losses.mean((1, 2) if labels.shape[1] == 1 else 2))


# Predicting numbers


class MSELoss(LossBase):
    """The mean squared error, `mean((predictions - targets) ** 2)`.

    Shapes broadcast, so give the targets the shape of the predictions.

    >>> print(nn.MSELoss()(Tensor([1.0, 2.0]), Tensor([1.0, 5.0])))  # (0 + 9) / 2
    4.5
    """

    @in_float32
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.get_loss(difference("MSELoss", logits, labels).square())


class RMSELoss(LossBase):
    """The root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()

    @in_float32
    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return self.get_loss(difference("RMSELoss", logits, label).square()).sqrt()


class L1Loss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.l1_loss(logits, labels, self.reduction)


class MAELoss(L1Loss):
    """The absolute error: another name for `L1Loss`."""


class SmoothL1Loss(LossBase):
    """The absolute error, with its corner rounded off within `beta` of 0."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = beta

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """Half the squared error up to an error of `delta`, and a straight line beyond."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = delta

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.huber_loss(logits, labels, self.reduction, self.delta)


class GaussianNLLLoss(LossBase):
    """For a network that predicts a mean and a variance: see `ops.gaussian_nll_loss`."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full, self.eps = full, eps

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        return ops.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class PoissonNLLLoss(LossBase):
    """For counts: `rate - target * log(rate)`. With `log_input`, the input is `log(rate)`.

    `full` adds Stirling's estimate of `log(target!)`, which has no effect on training.
    """

    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    @in_float32
    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        check_tensors("PoissonNLLLoss", input=input, target=target)
        rate, log_rate = (
            (input.exp(), input) if self.log_input else (input, (input + self.eps).log())
        )
        count = target.astype(input.dtype)
        losses = rate - count * log_rate
        if self.full:
            n = count.clamp(min=1)
            losses = losses + (count > 1) * ((n + 0.5) * n.log() - n + math.log(2 * math.pi) / 2)
        return self.get_loss(losses)


# Predicting probabilities


class BCELoss(LossBase):
    """Binary cross-entropy, for a network that ends in Sigmoid. The labels are floats."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """Sigmoid and `BCELoss` in one, which is safer. `pos_weight` weighs the labels that are 1.

    With `p = sigmoid(logit)`, a label y costs `-y * log(p) - (1 - y) * log(1 - p)`.
    The logits and the labels are floats of one shape.

    >>> loss = nn.BCEWithLogitsLoss(reduction="none")  # unsure, right and wrong:
    >>> print(loss(Tensor([0.0, 2.0, 2.0]), Tensor([1.0, 1.0, 0.0])).round(decimals=2))
    [0.69 0.13 2.13]
    """

    def __init__(
        self,
        reduction: str = "mean",
        weight: Tensor | None = None,
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        options = self.weight, self.pos_weight, self.reduction
        return ops.binary_cross_entropy_with_logits(input, target, *options)


class MultiLabelSoftMarginLoss(LossBase):
    """`BCEWithLogitsLoss`, averaged over each sample's classes first."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return ops.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class SoftMarginLoss(LossBase):
    """`log(1 + exp(-labels * logits))`, for labels of 1 and -1."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.soft_margin_loss(logits, labels, self.reduction)


class KLDivLoss(LossBase):
    """How far log-probabilities are from the probabilities `labels`: see `ops.kl_div`."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__("mean" if reduction == "batchmean" else reduction)
        self.reduction = reduction

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.kl_div(logits, labels, self.reduction)


class DiceLoss(LossBase):
    """1 less the overlap of two masks. `smooth` keeps empty masks from dividing by 0."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = checks.plain_float("smooth", smooth, "(0, inf)")

    @in_float32
    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        check_tensors("DiceLoss", logits=logits, label=label)
        if logits.shape != label.shape:
            raise ValueError(f"DiceLoss needs equal shapes, not {logits.shape} and {label.shape}.")
        sizes = logits.square().sum() + label.square().sum()
        return 1 - 2 * (logits * label).sum() / (sizes + self.smooth)
