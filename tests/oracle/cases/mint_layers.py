"""The layers of `mint.nn`: their weights' names and shapes, a step in training, and evaluation."""

from oracle.expressions import ARRAYS, NAMES, lines
from oracle.table import Table, ms, sample, with_gradients

table = Table()


def run(expression):
    making, _, inputs = expression.partition(" on ")
    cell = eval(f"mint.nn.{making}", dict(NAMES))
    for weight in (weights := cell.trainable_params()):
        weight.set_data(ms.Tensor(sample(*weight.shape)))
    arrays = [ARRAYS[name] for name in inputs.split()]
    cell.set_train(True)
    trained = with_gradients(cell, *arrays, weights=weights or None)
    cell.set_train(False)
    state = {name: weight * 1 for name, weight in sorted(cell.parameters_dict().items())}
    return trained, state, cell(*map(ms.Tensor, arrays)) if state else None


for expression in lines("""
    Linear(3, 2) on x; Linear(3, 1, False) on v; Conv1d(2, 1, 2, 2, 1) on rows
    Conv1d(2, 2, 2, padding='same', padding_mode='circular') on rows
    Conv2d(2, 1, 2, bias=False) on images; Conv2d(2, 2, 3, 2, 1, groups=2) on images
    Conv2d(1, 1, (2, 3), padding=(1, 2), padding_mode='reflect') on image
    Conv3d(2, 1, 2, padding=(0, 1, 0)) on volume; ConvTranspose2d(1, 2, 3, 2, 1, 1) on image
    BatchNorm1d(3) on sq; BatchNorm1d(2, momentum=None) on rows; BatchNorm2d(2, 0.1, 0.3) on images
    BatchNorm2d(2, affine=False) on images; BatchNorm1d(3, track_running_stats=False) on sq
    BatchNorm3d(2) on volume; GroupNorm(1, 2) on rows; LayerNorm(3) on x
    LayerNorm((3, 2), bias=False) on cube; LayerNorm(3, elementwise_affine=False) on x
    Embedding(3, 2) on k; Embedding(3, 2, 0) on k; PReLU() on x; PReLU(3) on x
    Dropout(0.0) on x; Dropout2d(0.0) on image; Flatten() on cube; Flatten(0, 1) on cube
    Identity() on v; ReLU() on v; ReLU6() on v; ELU(0.5) on v; GELU() on v; GELU('tanh') on v
    SELU() on v; SiLU() on v; Mish() on v; Sigmoid() on v; LogSigmoid() on v; Tanh() on v
    Hardshrink() on v; Softshrink(0.1) on v; Hardsigmoid() on v; Hardswish() on v; GLU() on cube
    Hardtanh(0, 1) on v; Threshold(0.1, 2.0) on v; Softmax(0) on x; LogSoftmax(1) on x
    MaxPool2d(2) on image; MaxPool2d(2, 1, 1, return_indices=True) on image; AvgPool1d(2) on rows
    AvgPool2d(2, ceil_mode=True) on image; AvgPool3d(2) on volume; AdaptiveAvgPool1d(2) on rows
    AdaptiveAvgPool2d(1) on images; AdaptiveAvgPool3d(1) on volume; AdaptiveMaxPool1d(2) on rows
    AdaptiveMaxPool2d((1, 2)) on image; Unfold(2, stride=2) on image; Fold((2, 3), (2, 1)) on x
    Upsample((2, 3)) on image; UpsamplingNearest2d(scale_factor=2.0) on image
    UpsamplingBilinear2d((2, 5)) on image; ZeroPad1d(1) on x; ZeroPad2d((1, 0, 0, 1)) on image
    ZeroPad3d((1, 0, 0, 0, 0, 1)) on volume; ConstantPad1d((0, 1), 2.0) on x
    ConstantPad2d(1, 2.0) on image; ReflectionPad1d(1) on x; ReflectionPad2d(1) on image
    ReflectionPad3d((1, 0, 0, 0, 0, 1)) on volume; ReplicationPad1d((2, 0)) on x
    ReplicationPad2d(1) on image; ReplicationPad3d((1, 0, 0, 0, 0, 1)) on volume
    L1Loss() on x y; MSELoss(reduction='sum') on x y; SmoothL1Loss(beta=0.5) on x y
    BCEWithLogitsLoss() on x unit; KLDivLoss(reduction='sum') on x unit; NLLLoss() on x labels
    CrossEntropyLoss(label_smoothing=0.2) on x labels; CrossEntropyLoss(ignore_index=0) on x labels
    """):
    table.add(expression, lambda expression=expression: run(expression), 1e-4)
