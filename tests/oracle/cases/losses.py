"""Every loss: value, dtype, shape and gradient, and what each refuses."""

import contextlib
import functools

import numpy as np

from oracle.table import Table, ms, plain, sample, with_gradients

table = Table()
nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor

X, Y, Z = sample(3, 4), sample(3, 4, seed=1), sample(3, 4, seed=2)
P, Q = sample(3, 4, low=0.05, high=0.95), sample(3, 4, low=0.05, high=0.95, seed=1)
CLASSES = np.array([2, 0, 3], np.int32)
ONE_HOT = np.eye(4, dtype=np.float32)[CLASSES]
SOFT = Q / Q.sum(1, keepdims=True)
SIGNS = np.sign(Y)
WEIGHT = np.array([0.5, 1, 2, 3], np.float32)
EXTREME = np.array([[1000, 0, -1000, 5], [-90, 90, 0, 0], [95, 95, 95, 95]], np.float32)
WITH_NAN = np.where(np.arange(12).reshape(3, 4) == 5, np.nan, X).astype(np.float32)
IMAGE, PIXELS = sample(2, 4, 1, 3), np.array([[[0, 3, 1]], [[2, 2, 0]]], np.int32)


def add(name, make, *inputs, fixed=(), tolerance=2e-5):
    """The loss that `make()` gives, differentiated by `inputs`, with the `fixed` ones after."""

    def case():
        loss, others = make(), [Tensor(each) for each in fixed]
        return with_gradients(lambda *tensors: loss(*tensors, *others), *inputs)

    table.add(name, case, tolerance)


def add_cell(name, *inputs, fixed=(), note="", **settings):
    def make():
        as_tensors = {k: Tensor(v) for k, v in settings.items() if isinstance(v, np.ndarray)}
        return getattr(nn, name)(**settings | as_tensors)

    shown = [key if isinstance(v, np.ndarray) else f"{key}={v}" for key, v in settings.items()]
    add(f"{name}({', '.join(shown)}) {note}".strip(), make, *inputs, fixed=fixed)


for how in ({}, {"reduction": "none"}, {"reduction": "sum"}, {"reduction": "mean"}):
    add_cell("SoftmaxCrossEntropyWithLogits", X, CLASSES, sparse=True, **how)
    add_cell("SoftmaxCrossEntropyWithLogits", X, ONE_HOT, **how)
    add_cell("SmoothL1Loss", X, Y, **how)
for how in ({}, {"reduction": "none"}, {"reduction": "sum"}):
    for name in ("MSELoss", "L1Loss", "MAELoss", "HuberLoss"):
        add_cell(name, X, Y, **how)
    add_cell("BCELoss", P, Q, **how)
    add_cell("BCEWithLogitsLoss", X, Q, **how)
    add_cell("KLDivLoss", np.log(P), fixed=[SOFT], **how)
    for name in ("CrossEntropyLoss", "NLLLoss"):
        add_cell(name, X, CLASSES, **how)
        add_cell(name, X, CLASSES, weight=WEIGHT, ignore_index=0, **how)
        add_cell(name, IMAGE, PIXELS, note="image", weight=WEIGHT, **how)
    smoothed = {"weight": WEIGHT, "label_smoothing": 0.2, **how}
    add_cell("CrossEntropyLoss", X, CLASSES, ignore_index=3, **smoothed)
    add_cell("CrossEntropyLoss", X, SOFT, note="probabilities", **smoothed)

for note, logits in {"extreme": EXTREME, "nan": WITH_NAN}.items():
    add_cell("SoftmaxCrossEntropyWithLogits", logits, ONE_HOT, note=note)
    add_cell("SoftmaxCrossEntropyWithLogits", logits, CLASSES, note=note, sparse=True)
    add_cell("CrossEntropyLoss", logits, CLASSES, note=note, reduction="none")
    add_cell("BCEWithLogitsLoss", logits, fixed=[ONE_HOT], note=note, reduction="none")
    add_cell("MSELoss", logits, Y, note=note)
    add_cell("SmoothL1Loss", logits, fixed=[Y], note=note)

add_cell("SoftmaxCrossEntropyWithLogits", X, CLASSES.astype(np.int64), note="int64", sparse=True)
add_cell("SoftmaxCrossEntropyWithLogits", X, Q, note="rows that do not sum to 1")
add_cell("CrossEntropyLoss", X, np.array([2, -100, 3], np.int32), note="ignored by default")
add_cell("CrossEntropyLoss", X, ONE_HOT, note="one-hot")
add_cell("CrossEntropyLoss", X, CLASSES, label_smoothing=0.1)
add_cell("CrossEntropyLoss", X[0], np.array(2, np.int32), note="one sample")
add_cell("CrossEntropyLoss", IMAGE[:, :, 0], PIXELS[:, 0], note="sequence")
add_cell("CrossEntropyLoss", IMAGE, np.abs(IMAGE), note="soft image", weight=WEIGHT)
add_cell("MSELoss", X[:, :1], Y[:, 0], note="broadcast")
add_cell("MSELoss", X, fixed=[Y.astype(np.int32)], note="int labels")
add_cell("L1Loss", X, X, note="no error")
add_cell("RMSELoss", X, Y)
add_cell("SmoothL1Loss", X, Y, beta=0.3)
add_cell("HuberLoss", X, Y, delta=2)
add_cell("BCELoss", P, Q, weight=np.abs(Z))
add_cell("BCELoss", ONE_HOT, fixed=[ONE_HOT[::-1].copy()], note="certain", reduction="none")
add_cell("BCEWithLogitsLoss", X, fixed=[Q], weight=np.abs(Z), pos_weight=WEIGHT)
add_cell("KLDivLoss", np.log(P), fixed=[ONE_HOT], reduction="batchmean")
add_cell("MultiLabelSoftMarginLoss", X, ONE_HOT, weight=WEIGHT, reduction="none")
add_cell("DiceLoss", P, Q)
add_cell("FocalLoss", X, CLASSES[:, None])
add_cell("FocalLoss", X, SOFT, gamma=1.5, reduction="none")
add_cell("FocalLoss", IMAGE, PIXELS[:, None], reduction="none")
add_cell("GaussianNLLLoss", X, Y, P)
add_cell("GaussianNLLLoss", X, Y, P[:, 0], full=True, reduction="none")
add_cell("PoissonNLLLoss", X, Q)
add_cell("PoissonNLLLoss", P, fixed=[np.round(Q * 4)], log_input=False, full=True)
add_cell("HingeEmbeddingLoss", X, fixed=[SIGNS], margin=0.5, reduction="none")
add_cell("MarginRankingLoss", X, Z, fixed=[SIGNS], margin=0.5, reduction="none")
add_cell("CosineEmbeddingLoss", X, Z, np.array([1, -1, -1], np.int32), margin=-0.5)
add_cell("MultiMarginLoss", X, CLASSES.astype(np.int64))
add_cell("MultiMarginLoss", X, CLASSES.astype(np.int64), p=2, weight=WEIGHT, reduction="none")
add_cell("TripletMarginWithDistanceLoss", X, Y, Z, swap=True, margin=2.0)

for name, inputs in {
    "mse_loss": (X, Y),
    "l1_loss": (X, Y),
    "smooth_l1_loss": (X, Y),
    "huber_loss": (X, Y),
    "binary_cross_entropy": (P, Q),
    "binary_cross_entropy_with_logits": (X, Q),
    "cross_entropy": (X, CLASSES.astype(np.int64)),
    "nll_loss": (X, CLASSES[:, None]),
}.items():
    add(name, functools.partial(getattr, ops, name), *inputs)

add("ops.SmoothL1Loss", lambda: ops.SmoothL1Loss(0.5), X, Y)
add("ops.SigmoidCrossEntropyWithLogits", ops.SigmoidCrossEntropyWithLogits, X, fixed=[Q])
add("ops.SparseSoftmaxCrossEntropy", ops.SparseSoftmaxCrossEntropyWithLogits, X, CLASSES)
add("ops.BinaryCrossEntropy", lambda: ops.BinaryCrossEntropy("sum"), P, fixed=[Q, np.abs(Z)])
add("ops.BCEWithLogitsLoss", ops.BCEWithLogitsLoss, X, fixed=[Q, np.abs(Z), WEIGHT])
add("ops.KLDivLoss", lambda: ops.KLDivLoss("sum"), X, fixed=[SOFT])
add("ops.L2Loss", ops.L2Loss, X)


def add_value(name, make, *inputs, raises=False, tolerance=2e-5):
    def case():
        try:
            return plain(make()(*map(Tensor, inputs)))
        finally:
            # MindSpore computes in the background, where an error can linger until the next op.
            with contextlib.suppress(Exception):
                (Tensor(1.0) + 1).asnumpy()

    table.add(name, case, tolerance, raises)


def sparse():
    return nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")


add_value("ops.SoftmaxCrossEntropyWithLogits", ops.SoftmaxCrossEntropyWithLogits, X, ONE_HOT)
add_value("ops.NLLLoss", ops.NLLLoss, X, CLASSES, WEIGHT)
add_value("is_grad", lambda: ops.SparseSoftmaxCrossEntropyWithLogits(True), X, CLASSES)
add_value("every label ignored", nn.CrossEntropyLoss, X, np.full(3, -100, np.int32))
add_value("MSELoss of ints", nn.MSELoss, CLASSES, CLASSES * 2)
add_value("mse_loss of ints", lambda: ops.mse_loss, CLASSES, CLASSES * 2)
add_value("MSELoss float64 labels", nn.MSELoss, X, Y.astype(np.float64))
for name, make in {"sparse": sparse, "CrossEntropyLoss": nn.CrossEntropyLoss}.items():
    add_value(f"{name} float16", make, X.astype(np.float16), CLASSES, tolerance=2e-3)
add_value("MSELoss float16", nn.MSELoss, X.astype(np.float16), Y.astype(np.float16), tolerance=2e-3)

WRONG_LABELS = {
    "uint32": CLASSES.astype(np.uint32),
    "float": CLASSES.astype(np.float32),
    "column": CLASSES[:, None],
    "too few": CLASSES[:2],
    "int one-hot": ONE_HOT.astype(np.int32),
    "float64 one-hot": ONE_HOT.astype(np.float64),
}
for name, make in {
    "sparse": sparse,
    "one-hot": nn.SoftmaxCrossEntropyWithLogits,
    "CrossEntropyLoss": nn.CrossEntropyLoss,
}.items():
    for note, labels in WRONG_LABELS.items():
        add_value(f"{name} refuses {note} labels", make, X, labels, raises=True)
    add_value(f"{name} refuses float64", make, X.astype(np.float64), CLASSES, raises=True)
    add_value(f"{name} refuses swapped inputs", make, CLASSES, X, raises=True)
add_value("sparse refuses one-hot", sparse, X, ONE_HOT, raises=True)
add_value("sparse refuses images", sparse, IMAGE, CLASSES[:2], raises=True)
add_value("CrossEntropyLoss refuses int64", nn.CrossEntropyLoss, X, np.int64(CLASSES), raises=True)
add_value("BCELoss refuses logits", nn.BCELoss, X, Q, raises=True)
add_value("MSELoss refuses other shapes", nn.MSELoss, X, Y[:2], raises=True)
for name in ("BCELoss", "BCEWithLogitsLoss", "SmoothL1Loss", "KLDivLoss"):
    add_value(f"{name} refuses a column", getattr(nn, name), P[:, :1], Q[:, 0], raises=True)
    add_value(f"{name} refuses ints", getattr(nn, name), P, np.int32(ONE_HOT), raises=True)
add_value("BCEWithLogitsLoss refuses float64", nn.BCEWithLogitsLoss, X, np.float64(Q), raises=True)
table.add("bare array", lambda: nn.MSELoss()(Tensor(X), Y), raises=True)
table.add("unknown reduction", lambda: nn.MSELoss("average"), raises=True)
table.add("sparse is no bool", lambda: nn.SoftmaxCrossEntropyWithLogits("mean"), raises=True)
table.add("weight is a list", lambda: nn.CrossEntropyLoss([1.0, 2.0]), raises=True)
table.add("smoothing above 1", lambda: nn.CrossEntropyLoss(label_smoothing=1.5), raises=True)


@table.case
def own_loss():
    class Quartic(nn.LossBase):
        def construct(self, x, y):
            errors = self.mul(x - y, x - y)
            return self.get_loss(errors * errors, Tensor(WEIGHT)) + self.reduce_mean(errors)

    return [with_gradients(Quartic(how), X, Y) for how in ("mean", "sum", "none")]
