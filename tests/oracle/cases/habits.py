"""Habits of real programs that no other family covers: keywords, older layers and small helpers."""

import random
import tempfile
from pathlib import Path

import numpy as np

from oracle import expressions
from oracle.table import Table, ms, sample, with_gradients

nn, ops, ds, Tensor = ms.nn, ms.ops, ms.dataset, ms.Tensor
table = Table()

expressions.add(
    table,
    """
    ms.nn.Norm(1)(x); ms.nn.Norm(0, True)(x); ms.nn.Moments(1, True)(x); ms.nn.ReduceLogSumExp(1)(x)
    ms.nn.ClipByNorm()(x, Tensor([1.0])); ms.nn.ClipByNorm()(x, Tensor([9.0]))
    ms.nn.MatMul()(x, w); ms.nn.MatMul(transpose_x2=True)(x, y); ms.nn.Tril()(x); ms.nn.Triu()(x, 1)
    ms.nn.LRN(1, 2.0, 0.5, 0.75)(image.reshape(1, 4, 3, 1)); ops.LRN()(image.reshape(1, 4, 3, 1))
    ms.nn.ChannelShuffle(2)(image.reshape(1, 6, 2, 1)); ops.LpNorm(1, 3)(x)
    ops.sqrt(x=pos); ops.transpose(x, dims=(1, 0)); ops.true_divide(dividend=x, divisor=pos)
    ops.reduce_sum(x=x, axis=1); x.multiply(value=y); mnp.swapaxes(x=x, axis1=0, axis2=1)
    ops.baddbmm(s, batch1=cube, batch2=cube.mT, beta=2); mnp.vstack(tup=(x, y))
    """,
    gradients=True,
)
expressions.add(
    table,
    """
    ops.cov(x); ops.cov(v, correction=0); ms.float32.itemsize
    ops.relu(odd); ms.nn.ReLU()(odd); ms.nn.Range(3)(); ms.nn.Range(1, 2, 0.5)()
    ops.EqualCount()(j, j[::-1]); ops.svd(x, compute_uv=False); [t.abs() for t in ops.Svd()(x)]
    ops.mixed_precision_cast(ms.float16, (x, j, 1.5)); x.to("CPU"); x.move_to("CPU")
    ms.common.initializer.initializer("ones", (2,)).init_data(); ops.Add().shard(((1,), (1,)))(v, u)
    ms.grad(ops.square, sens_param=True)(x, y)
    ms.value_and_grad(lambda a: (a * a, a), has_aux=True, sens_param=True)(x, sens=y)
    str(ops.assign_add(Parameter(Tensor([1.0])), Tensor([2.0])))
    str(ops.ApplyGradientDescent()(Parameter(Tensor([1.0])), 0.5, Tensor([1.0])))
    """,
)


@table.case
def set_seed_seeds_pythons_random():
    ms.set_seed(3)
    return random.random()


@table.case
def a_hook_sees_the_gradient():
    seen = []
    hook = ops.HookBackward(lambda gradients: seen.append(gradients))
    return ms.grad(lambda x: hook(x * 2) * 3)(Tensor([1.0])), seen


@table.case
def buffers():
    inner = nn.Dense(1, 1)
    inner.register_buffer("count", Tensor([1.0]))
    inner.register_buffer("scratch", Tensor([2.0]), persistent=False)
    net = nn.SequentialCell(inner)
    net.load_state_dict(net.state_dict() | {"0.count": Tensor([5.0])})
    return dict(net.named_buffers()), list(net.state_dict()), list(net.parameters_dict())


@table.case
def open_input_shapes():
    net = nn.Dense(3, 2, "ones", "zeros")
    net.set_inputs(Tensor(shape=[None, 3], dtype=ms.float32))
    return net(Tensor(sample(2, 3))), len(net.get_inputs())


def rows(kind, text, **settings):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.txt")
        path.write_bytes(text.encode())
        data = kind(str(path), shuffle=False, **settings)
        found = list(data.create_dict_iterator(num_epochs=1, output_numpy=True))
    return [
        {k: str(v) if v.dtype.kind == "U" else np.array(v) for k, v in r.items()} for r in found
    ]


table.add("CSV with a heading", lambda: rows(ds.CSVDataset, 'a,b\n1,"x, ""y"""\n\n2,z\n'))
table.add(
    "CSV with types",
    lambda: rows(
        ds.CSVDataset,
        "1;2.5;u\r\n3;4;v",
        field_delim=";",
        column_defaults=[0, 0.0, ""],
        column_names=["a", "b", "c"],
    ),
)
table.add("CSV with a short row", lambda: rows(ds.CSVDataset, "a,b\n1,2\n3\n"), raises=True)
table.add(
    "CSV with a gap", lambda: rows(ds.CSVDataset, "a,b\n1,\n", column_defaults=[0, 0]), raises=True
)
table.add("lines of text", lambda: rows(ds.TextFileDataset, "one two\n\nthree\n"))


@table.case
def what_a_subclass_asks_of_optimizer():
    fixed, listed = (nn.Optimizer(r, nn.Dense(1, 1).trainable_params()) for r in (0.1, [0.1, 0.2]))
    return [
        (each.optim_filter, each.use_parallel, each.target, each._is_dynamic_lr_or_weight_decay())
        for each in (fixed, listed)
    ], (fixed.reciprocal_scale, fixed.need_scale, fixed.exec_weight_decay)


def spelling(reduction, steps=(4, 3)):
    loss = nn.CTCLoss(1, reduction)
    rest = [Tensor(np.int32(each)) for each in ([[2, 2], [0, 1]], steps, [2, 1])]
    return with_gradients(lambda x: loss(ops.log_softmax(x, -1), *rest), sample(4, 2, 3))


table.add("CTCLoss", lambda: [spelling(each) for each in ("mean", "sum", "none")], tolerance=1e-4)
table.add("CTCLoss with too few steps", lambda: spelling("none", (2, 3))[0], tolerance=1e-4)
table.add(
    "MultiClassDiceLoss",
    lambda: [
        with_gradients(nn.MultiClassDiceLoss(*settings), sample(2, 3), sample(2, 3, low=0))
        for settings in ((), (Tensor(sample(3, 1)), 1, "sigmoid"))
    ],
)


@table.case
def bleu():
    scores = []
    for settings in ((1,), (2,), (2, True), (4,)):
        metric = ms.train.BleuScore(*settings)
        metric.update([list("aabcd"), list("xy")], [[list("abcabb"), list("aab")], [list("xyz")]])
        scores.append(float(metric.eval()))
    return scores


@table.case
def less_common_transforms():
    image = sample(2, 2, 3)
    return (
        ds.vision.NormalizePad([0.5] * 3, [2.0] * 3, is_hwc=False)(image.T.copy()),
        ds.vision.LinearTransformation(sample(12, 12), sample(12))(image.T.copy()),
    )
