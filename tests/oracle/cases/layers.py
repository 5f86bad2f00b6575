"""Layers and their ops: values, and gradients of inputs and weights."""

import numpy as np

from oracle.table import Table, ms, sample, with_gradients

nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor
table = Table()

IMAGE, SIGNAL, ROWS = sample(1, 2, 5, 4), sample(2, 2, 7), sample(3, 4)
TIES = np.array([[[[1, 1, 0, 2], [1, 1, 2, 2], [0, 0, 3, 1]]]], np.float32)


def filled(cell):
    """The same weights under both frameworks."""
    for seed, parameter in enumerate(cell.get_parameters()):
        low = 0.5 if "variance" in parameter.name else -1
        parameter.set_data(Tensor(sample(*parameter.shape, low=low, high=1, seed=seed)))
    return cell


def flat(value):
    return [x for item in value for x in flat(item)] if isinstance(value, tuple) else [value]


def layer(name, make, *arrays, train=False):
    def run():
        cell = filled(make()).set_train(train)
        weights = cell.trainable_params() or None
        result = with_gradients(lambda *xs: flat(cell(*xs)), *arrays, weights=weights)
        return result, [p.name for p in cell.get_parameters()], cell.untrainable_params()

    table.add(name, run, tolerance=1e-4)


def op(name, function, *arrays):
    table.add(name, lambda: with_gradients(function, *arrays), tolerance=1e-4)


def values(name, function, *arrays):
    table.add(name, lambda: function(*map(Tensor, arrays)))


def layers(array, *specs, train=False):
    """Each spec is (class name, arguments...), with a dict of keywords last if there are any."""
    for kind, *args in specs:
        kwargs = args.pop() if args and isinstance(args[-1], dict) else {}
        name = f"{kind}{tuple(args)} {kwargs or ''} on {array.shape}" + " in training" * train
        layer(name, lambda k=kind, a=args, kw=kwargs: getattr(nn, k)(*a, **kw), array, train=train)


layers(
    ROWS,
    ("Dense", 4, 2), ("Dense", 4, 1, {"has_bias": False}), ("Dense", 4, 3, {"activation": "relu"}),
    ("Linear", 4, 2), ("Identity", 7), ("Flatten",), ("Dropout", {"p": 0.5}), ("BatchNorm1d", 4),
    ("LayerNorm", (4,)), ("Unflatten", 1, (2, 2)), ("Pad", ((1, 0), (0, 2))),
    ("Pad", ((1, 1), (2, 0)), "REFLECT"), ("Pad", ((1, 1), (2, 0)), "SYMMETRIC"),
    ("MaxPool1d", 2), ("PReLU", 4),
)  # fmt: skip
layers(sample(4), ("Dense", 4, 2))
layers(
    sample(2, 4, 2, 2), ("PixelShuffle", 2), ("GroupNorm", 2, 4), ("Conv2d", 4, 2, 1, {"group": 2})
)
layers(
    IMAGE,
    ("Dense", 4, 1), ("Flatten",), ("Flatten", 0, 1), ("Flatten", -3, -2),
    ("Conv2d", 2, 2, 3), ("Conv2d", 2, 1, 2, {"has_bias": True}), ("Conv2d", 2, 1, 3, 2),
    ("Conv2d", 2, 1, 1, 3), ("Conv2d", 2, 1, (3, 2), (1, 2), "valid"),
    ("Conv2d", 2, 1, 3, 2, "pad", 1), ("Conv2d", 2, 1, 2, 1, "pad", (2, 0, 0, 1)),
    ("Conv2d", 2, 1, 2, {"dilation": (3, 2)}), ("Conv2d", 2, 4, 2, 2, "valid", 0, 2, 2),
    ("MaxPool2d", 2), ("MaxPool2d", 2, 2), ("MaxPool2d", 3, 2, "same"),
    ("MaxPool2d", (3, 2), (1, 2), "SAME"), ("MaxPool2d", 3, 2, "pad", 1),
    ("MaxPool2d", 2, 2, "pad", (1, 0), 1, True), ("MaxPool2d", 2, 1, "pad", 0, 2, True),
    ("MaxPool2d", 2, 2, "pad", 0, 1, True, True), ("MaxPool2d", 2, 2, "pad", 1, 1, False, True),
    ("AvgPool2d", 2), ("AvgPool2d", 3, 2, "same"), ("AvgPool2d", (2, 3), 1, "same"),
    ("AvgPool2d", 3, 2, "pad", 1), ("AvgPool2d", 3, 2, "pad", (1, 0), False, False),
    ("AvgPool2d", 3, 2, "pad", 1, True), ("AvgPool2d", 2, 2, "pad", 0, True, False),
    ("AvgPool2d", 2, 2, {"divisor_override": 3}),
    ("AdaptiveAvgPool2d", 1), ("AdaptiveAvgPool2d", (3, 3)), ("AdaptiveAvgPool2d", (None, 2)),
    ("AdaptiveMaxPool2d", 1), ("AdaptiveMaxPool2d", (3, 3), True),
    ("BatchNorm2d", 2), ("BatchNorm2d", 2, {"use_batch_statistics": True}),
    ("GroupNorm", 1, 2), ("GroupNorm", 2, 2, 0.1, False), ("LayerNorm", (5, 4), 2, 2),
    ("LayerNorm", (4,), 1, -1, {"epsilon": 0.1}),
    ("ZeroPad2d", 1), ("ZeroPad2d", (1, 0, -1, 2)), ("ConstantPad2d", (0, 1, 1, 0), 2.5),
    ("ReflectionPad2d", (2, 1, 0, 1)), ("ReplicationPad2d", 1),
    ("Upsample", (7, 3)), ("Upsample", (3, 6), None, "nearest-exact"),
    ("Upsample", (3, 6), None, "bilinear"), ("Upsample", (7, 2), None, "bilinear", True),
    ("Upsample", None, 0.7, "area"), ("Upsample", None, 1.5, "nearest", None, True),
)  # fmt: skip
layers(
    sample(1, 2, 2, 3),
    ("Conv2dTranspose", 2, 1, 3, 2), ("Conv2dTranspose", 2, 1, 2, 1, "valid", {"has_bias": True}),
    ("Conv2dTranspose", 2, 1, 1, 2, "valid"), ("Conv2dTranspose", 2, 1, 4, 2, "pad", 1),
    ("Conv2dTranspose", 2, 1, 3, 2, "pad", (1, 0, 1, 2), 1, {"has_bias": True}),
    ("Conv2dTranspose", 2, 2, 2, 1, "valid", {"dilation": 2, "group": 2}),
)  # fmt: skip
layers(
    SIGNAL,
    ("Conv1d", 2, 3, 4), ("Conv1d", 2, 1, 3, 2, "pad", 2, 2, 1, True),
    ("Conv1dTranspose", 2, 1, 3, 2),
    ("MaxPool1d", 3, 2), ("MaxPool1d", 2, 2, "same"), ("MaxPool1d", 3, 2, "pad", 1, 1, True),
    ("AvgPool1d", 3, 2), ("AvgPool1d", 3, 3, "pad", 1, False, False), ("MaxPool2d", 2),
    ("AdaptiveAvgPool2d", (1, 3)), ("BatchNorm1d", 2), ("ConstantPad1d", 1, 2.0),
    ("ReflectionPad1d", (2, 1)), ("ReplicationPad1d", 2), ("Upsample", 4, None, "linear"),
    ("Upsample", 9),
)  # fmt: skip
VOLUME = sample(1, 2, 3, 4, 3)
layers(
    VOLUME,
    ("Conv3d", 2, 1, 2), ("Conv3d", 2, 2, (3, 1, 2), (2, 1, 2), "same", {"has_bias": True}),
    ("Conv3d", 2, 4, 2, 2, "pad", (1, 0, 0, 1, 1, 1), {"group": 2}),
    ("Conv3d", 2, 1, 2, 1, "valid", 0, (2, 1, 2)),
    ("MaxPool3d", 2), ("MaxPool3d", (2, 3, 1), 2, "same"), ("MaxPool3d", 3, 2, "pad", (1, 0, 1)),
    ("MaxPool3d", 2, 2, "pad", 1, 1, True), ("MaxPool3d", 2, 2, "pad", 0, 1, False, True),
    ("MaxPool3d", 2, 1, "pad", 0, 2),
    ("AvgPool3d", 2), ("AvgPool3d", 3, 2, "same"), ("AvgPool3d", 3, 2, "pad", 1),
    ("AvgPool3d", 3, 2, "pad", (1, 0, 1), False, False), ("AvgPool3d", 2, 2, "pad", 0, True),
    ("AvgPool3d", 2, 2, {"divisor_override": 3}),
    ("AdaptiveAvgPool3d", 1), ("AdaptiveAvgPool3d", (2, None, 2)), ("AdaptiveMaxPool3d", 2, True),
    ("BatchNorm3d", 2), ("Dropout3d",), ("ConstantPad3d", (0, 1, 0, 0, 1, 0), 2.5),
    ("ReplicationPad3d", (0, 0, 0, 1, 1, 0)), ("ReflectionPad3d", (0, 0, 0, 1, 1, 0)),
    ("Upsample", (4, 2, 2)), ("Upsample", (2, 3, 4), None, "trilinear"),
    ("Upsample", (4, 2, 2), None, "trilinear", True), ("Upsample", None, (2.0, 0.5, 1.0)),
)  # fmt: skip
layers(VOLUME, ("BatchNorm3d", 2, 0.1, 0.6), train=True)
layers(VOLUME[0], ("MaxPool3d", 2), ("AvgPool3d", 2), ("AdaptiveAvgPool3d", 2))
layers(
    sample(1, 2, 2, 1, 2),
    ("Conv3dTranspose", 2, 1, 3, 2), ("Conv3dTranspose", 2, 1, 2, 1, "valid", {"has_bias": True}),
    ("Conv3dTranspose", 2, 1, 1, 2, "valid"),
    ("Conv3dTranspose", 2, 1, 3, 2, "pad", 1, {"output_padding": (1, 0, 1)}),
    ("Conv3dTranspose", 2, 1, 2, 1, "pad", (1, 0, 0, 1, 1, 1), (1, 2, 2)),
)  # fmt: skip
layers(sample(1, 2, 6), ("AdaptiveAvgPool1d", 3), ("AdaptiveMaxPool1d", 2))
layers(TIES, ("MaxPool2d", 2), ("MaxPool2d", 2, 1, "pad", 0, 1, True), ("AdaptiveMaxPool2d", 2))
layers(ROWS, ("BatchNorm1d", 4), ("Dropout", 1.0), train=True)
layers(SIGNAL, ("BatchNorm1d", 2), train=True)
layers(
    sample(2, 2, 3, 2),
    ("BatchNorm2d", 2), ("BatchNorm2d", 2, 0.1, 0.6, False),
    ("BatchNorm2d", 2, {"use_batch_statistics": False}),
    train=True,
)  # fmt: skip
layers(np.array([[0, 3], [3, 1]], np.int32), ("Embedding", 4, 2), ("Embedding", 5, 1, True))

SEQUENCE, LENGTHS = sample(3, 2, 2), np.array([3, 1], np.int32)
layers(
    SEQUENCE,
    ("RNN", 2, 3), ("RNN", 2, 2, 2, False, {"nonlinearity": "relu"}), ("GRU", 2, 2),
    ("GRU", 2, 1, 2, True, True, 0.5, True), ("LSTM", 2, 2),
    ("LSTM", 2, 1, 2, True, True, 0.0, True),
)  # fmt: skip
layer(
    "GRU with lengths", lambda: nn.GRU(2, 1, bidirectional=True), SEQUENCE, sample(2, 2, 1), LENGTHS
)
layer("RNNCell", lambda: nn.RNNCell(4, 2), ROWS / 2, sample(3, 2))
layer("GRUCell", lambda: nn.GRUCell(4, 1, False), ROWS, sample(3, 1))
op(
    "LSTMCell",
    lambda x, h, c: filled(nn.LSTMCell(4, 2))(x, (h, c)),
    *(ROWS, sample(3, 2), sample(3, 2, seed=1)),
)
values(
    "LSTM with a state and lengths",
    lambda x, h, n: filled(nn.LSTM(2, 2))(x, (h, -h), n),
    *(SEQUENCE, sample(1, 2, 2), LENGTHS),
)

FILTERS, PAIR = sample(2, 2, 2, 3), sample(2)
STATISTICS = (PAIR, PAIR * 2, sample(2, seed=1), sample(2, low=0.5))
op("conv2d", lambda x, w, b: ops.conv2d(x, w, b, (2, 1), "pad", (1, 0)), IMAGE, FILTERS, PAIR)
CUBES = sample(2, 2, 2, 1, 2)
op("conv3d", lambda x, w, b: ops.conv3d(x, w, b, 2, "pad", (1, 0, 1)), VOLUME, CUBES, PAIR)
op("Conv3D", lambda x, w: ops.Conv3D(2, (2, 1, 2), stride=(1, 2, 1))(x, w), VOLUME, CUBES)
op("conv3d_transpose", lambda x, w: ops.conv3d_transpose(x, w), CUBES[:1], CUBES)
op("Conv3DTranspose", lambda x, w: ops.Conv3DTranspose(2, 2, (2, 1, 2))(x, w), CUBES[:1], CUBES)
op("max_pool3d", lambda x: ops.max_pool3d(x, 2, None, 1, 1, False, True), VOLUME)
op("avg_pool3d", lambda x: ops.avg_pool3d(x, 2, 2, 1), VOLUME)
op("MaxPool3D", lambda x: ops.MaxPool3D(2, 2, "pad", 0, True)(x), VOLUME)
op("AvgPool3D", lambda x: ops.AvgPool3D(2, 2, "same")(x), VOLUME)
op("conv1d", lambda x, w, b: ops.conv1d(x, w, b, 2, "same"), SIGNAL, sample(2, 2, 3), PAIR)
op("Conv2D", lambda x, w: ops.Conv2D(2, (2, 3))(x, w), IMAGE, FILTERS)
op("Conv2D padded", lambda x, w: ops.Conv2D(2, (2, 3), 1, "pad", 1, 2)(x, w), IMAGE, FILTERS)
op(
    "Conv2DTranspose",
    lambda x, w: ops.Conv2DTranspose(2, (2, 3))(x, w, (1, 2, 3, 4)),
    *(sample(1, 2, 2, 2), FILTERS),
)
op("dense", lambda x, w, b: ops.dense(x, w, b), SIGNAL, sample(2, 7), PAIR)
op("BiasAdd", lambda x, b: ops.BiasAdd()(x, b), SIGNAL, PAIR)
op("bias_add", lambda x, b: ops.bias_add(x, b), sample(3, 2), PAIR)
op("MaxPool", lambda x: ops.MaxPool(2, 2, "same")(x), IMAGE)
op("AvgPool", lambda x: ops.AvgPool(3, (2, 1), "same")(x), IMAGE)
op("max_pool2d", lambda x: ops.max_pool2d(x, 2), IMAGE)
op("max_pool2d with indices", lambda x: ops.max_pool2d(x, 3, 2, 1, 1, True, True), IMAGE)
op("avg_pool2d", lambda x: ops.avg_pool2d(x, 2), IMAGE)
op("avg_pool2d padded", lambda x: ops.avg_pool2d(x, 3, 2, (1, 0, 0, 1), False, False), IMAGE)
op("avg_pool1d", lambda x: ops.avg_pool1d(x, 2, 2, 0, True), SIGNAL)
op("AdaptiveAvgPool2D", lambda x: ops.AdaptiveAvgPool2D((7, 2))(x), IMAGE)
op("AdaptiveMaxPool2D", lambda x: ops.AdaptiveMaxPool2D((2, 3))(x), IMAGE)
op("BatchNorm", lambda x, *given: ops.BatchNorm()(x, *given)[0], IMAGE, *STATISTICS)
op("batch_norm", lambda x, g, b, m, v: ops.batch_norm(x, m, v, g, b, eps=0.1), IMAGE, *STATISTICS)
op("LayerNorm", lambda x, g: ops.LayerNorm()(x, g, -g)[0], ROWS, sample(4))
values("LayerNorm's statistics", lambda x, g: ops.LayerNorm()(x, g, -g), ROWS, sample(4))
op("group_norm", lambda x: ops.group_norm(x, 2), SIGNAL)
op("L2Normalize", lambda x: ops.L2Normalize(1)(x), ROWS)
op("ResizeBilinearV2", lambda x: ops.ResizeBilinearV2()(x, (3, 6)), IMAGE)
op("ResizeNearestNeighbor", lambda x: ops.ResizeNearestNeighbor((3, 6))(x), IMAGE)
op("ResizeNearestNeighbor at corners", lambda x: ops.ResizeNearestNeighbor((4, 6), True)(x), IMAGE)
values("OneHot", lambda x: nn.OneHot(0, 3, 2.0, -1.0)(x), np.array([2, 0], np.int32))
values("Dropout that keeps all", lambda x: ops.Dropout(1.0)(x)[0], ROWS)
values("dropout switched off", lambda x: ops.dropout(x, 0.9, False), ROWS)
values(
    "NaN through Conv2d", lambda x: filled(nn.Conv2d(1, 1, 2))(x), np.where(TIES == 3, np.nan, TIES)
)
values("NaN through AvgPool2d", lambda x: nn.AvgPool2d(2)(x), np.where(TIES == 3, np.nan, TIES))


@table.case(tolerance=1e-4)
def batch_norm_moves_the_statistics_it_is_given():
    gamma, beta, mean, variance = (ms.Parameter(Tensor(array)) for array in STATISTICS)
    output = ops.BatchNorm(True, momentum=0.3)(Tensor(IMAGE), gamma, beta, mean, variance)
    return len(output), output[0], mean, variance


@table.case(tolerance=0.02)
def shares_that_dropout_keeps():
    x = Tensor(np.ones((200, 100, 2, 1), np.float32))
    layers = [nn.Dropout(0.8), nn.Dropout(p=0.8), nn.Dropout(), nn.Dropout2d(0.25)]
    outputs = [each.set_train()(x) for each in layers] + [
        ops.dropout(x, 0.8),
        ops.Dropout(0.8)(x)[0],
    ]
    return [[float((y.asnumpy() > 0).mean()), float(y.asnumpy().max())] for y in outputs]


@table.case
def empty_batches():
    layers = [nn.Conv2d(2, 3, 3), nn.AvgPool2d(2), nn.BatchNorm2d(2), nn.Dense(4, 1)]
    return [each(Tensor(sample(0, 2, 4, 4))) for each in layers]


@table.case
def half_precision():
    x = Tensor(IMAGE, ms.float16)
    layers = [nn.MaxPool2d(2), nn.AvgPool2d(2, 1, "same"), nn.BatchNorm2d(2), nn.LayerNorm((4,))]
    layers += [nn.BatchNorm2d(2).set_train(), nn.GroupNorm(1, 2), nn.Dropout(p=0.5).set_train()]
    return [str(each(x).dtype) for each in layers]


table.add("Embedding's dtype", lambda: nn.Embedding(1, 1, False, "ones", ms.float16)(Tensor([0])))
table.add("padding_idx", lambda: nn.Embedding(3, 2, False, "ones", padding_idx=1).embedding_table)

for name, function in {
    "Dense of float64": lambda: nn.Dense(4, 2)(Tensor(ROWS, ms.float64)),
    "Dense of ints": lambda: nn.Dense(4, 2)(Tensor(ROWS, ms.int32)),
    "Dense of an array": lambda: nn.Dense(4, 2)(ROWS),
    "Dense's in_channels": lambda: nn.Dense(5, 2)(Tensor(ROWS)),
    "Dense(4.0, 2)": lambda: nn.Dense(4.0, 2),
    "Dense(0, 2)": lambda: nn.Dense(0, 2),
    "Dense's weight_init": lambda: nn.Dense(4, 2, Tensor(ROWS)),
    "Dense's activation": lambda: nn.Dense(4, 2, activation=ops.relu),
    "Conv2d of float64": lambda: nn.Conv2d(2, 1, 1)(Tensor(IMAGE, ms.float64)),
    "Conv2d without a batch": lambda: nn.Conv2d(2, 1, 1)(Tensor(IMAGE[0])),
    "Conv2d's channels": lambda: nn.Conv2d(4, 1, 1)(Tensor(IMAGE)),
    "Conv2d's window": lambda: nn.Conv2d(2, 1, 5, 1, "valid")(Tensor(IMAGE)),
    "Conv2d's padding": lambda: nn.Conv2d(2, 1, 3, padding=1),
    "Conv2d's two paddings": lambda: nn.Conv2d(2, 1, 3, 1, "pad", (1, 1)),
    "Conv2d's pad_mode": lambda: nn.Conv2d(2, 1, 3, 1, "full"),
    "Conv2d's group": lambda: nn.Conv2d(2, 3, 3, group=2),
    "Conv2d's stride": lambda: nn.Conv2d(2, 3, 3, 0),
    "Conv2d's data_format": lambda: nn.Conv2d(2, 3, 3, data_format="NHWC"),
    "MaxPool2d's window": lambda: nn.MaxPool2d(6)(Tensor(IMAGE)),
    "MaxPool2d of ints": lambda: nn.MaxPool2d(2)(Tensor(IMAGE, ms.int32)),
    "MaxPool2d of rows": lambda: nn.MaxPool2d(2)(Tensor(ROWS)),
    "MaxPool2d's padding": lambda: nn.MaxPool2d(2, padding=1),
    "MaxPool2d's ceil_mode": lambda: nn.MaxPool2d(2, ceil_mode=True),
    "AvgPool2d's window": lambda: nn.AvgPool2d(6)(Tensor(IMAGE)),
    "BatchNorm2d's channels": lambda: nn.BatchNorm2d(3)(Tensor(IMAGE)),
    "BatchNorm2d of rows": lambda: nn.BatchNorm2d(4)(Tensor(ROWS)),
    "BatchNorm2d of float64": lambda: nn.BatchNorm2d(2)(Tensor(IMAGE, ms.float64)),
    "BatchNorm1d of images": lambda: nn.BatchNorm1d(2)(Tensor(IMAGE)),
    "BatchNorm2d's momentum": lambda: nn.BatchNorm2d(2, momentum=1.5),
    "GroupNorm's groups": lambda: nn.GroupNorm(2, 3),
    "LayerNorm(4)": lambda: nn.LayerNorm(4),
    "LayerNorm's shape": lambda: nn.LayerNorm((3,))(Tensor(ROWS)),
    "Dropout(0.0)": lambda: nn.Dropout(0.0),
    "Dropout(p=1)": lambda: nn.Dropout(p=1),
    "Flatten of a vector": lambda: nn.Flatten()(Tensor(PAIR)),
    "Embedding of floats": lambda: nn.Embedding(3, 2)(Tensor(PAIR)),
    "Embedding's range": lambda: nn.Embedding(3, 2)(Tensor([3])),
    "Upsample's scale_factor": lambda: nn.Upsample(scale_factor=2.0)(Tensor(IMAGE)),
    "LSTM's state": lambda: nn.LSTM(2, 2)(Tensor(SEQUENCE), Tensor(sample(1, 2, 2))),
}.items():
    table.add(name, function, raises=True)
