"""Inputs at the edge: nothing counted, nothing visible, no length, no spread, no doubt."""

from oracle.expressions import add
from oracle.table import Table

table = Table()

add(
    table,
    """
    ops.cross_entropy(x, j[:2] * 0, ignore_index=0); ops.nll_loss(x, j[:2] * 0, ignore_index=0)
    ops.cross_entropy(x, j[:2] * 0, ignore_index=0, reduction='sum')
    ops.cross_entropy(x, j[:2] * 0, ignore_index=0, reduction='none')
    ops.cross_entropy(x, j[:2] * 0, Tensor([1.0, 2.0, 3.0]), ignore_index=0)
    ms.nn.CrossEntropyLoss(ignore_index=0, label_smoothing=0.1)(x, j[:2] * 0)
    ms.nn.CrossEntropyLoss(ignore_index=0)(cube, points * 0)
    ms.nn.NLLLoss(ignore_index=0)(cube, points * 0)
    ops.softmax(x + Tensor([[0.0], [-np.inf]])); ops.softmax(x + Tensor([0.0, -np.inf, 0.0]))
    ms.nn.FocalLoss()(x + Tensor([0.0, -np.inf, 0.0]), j[:2].reshape(2, 1))
    ops.LpNorm(1)(x * Tensor([[0.0], [1.0]])); ops.xlogy(x - ops.stop_gradient(x), pos)
    ms.nn.MultiMarginLoss()(x - ops.stop_gradient(x) + k, k[:, 0])
    ms.nn.HingeEmbeddingLoss()(x - ops.stop_gradient(x) + 1, -ops.ones((2, 3)))
    ms.nn.BCELoss()(x - ops.stop_gradient(x) + k, k.float()); ms.nn.DiceLoss()(x * 0, y * 0)
    ms.nn.BCEWithLogitsLoss()(x * 1e4, k.float()); ops.cosine_similarity(x * 0, y)
    ops.cross_entropy(x, j[:2], pos[0]); ops.cross_entropy(x, j[:2], pos[0], label_smoothing=0.2)
    ops.cross_entropy(y.T, j // 2, v[:2] ** 2, ignore_index=0, reduction='none')
    ops.nll_loss(x, j[:2], pos[0], reduction='sum'); ops.NLLLoss()(x, j[:2], pos[0])[0]
    """,
    gradients=True,
)
add(
    table,
    """
    ops.cross_entropy(x, j[:2] * 0, Tensor([0.0, 1.0, 1.0])); ms.nn.CrossEntropyLoss()(empty, j[:0])
    ms.nn.CosineEmbeddingLoss()(x * Tensor([[0.0], [1.0]]), y, Tensor([-1, 1]))
    ops.AvgPool(2)(ops.full((1, 1, 2, 2), 6e4, dtype=ms.float16))
    ms.nn.BatchNorm1d(3, dtype=ms.float16).set_train()(k.half() * 1000)
    ms.nn.ClipByNorm()(k.half() * 512, Tensor([1.0]))
    ops.adaptive_avg_pool2d(changed(image, (0, 0, 0, 0), np.nan), (2, 3))
    ops.adaptive_avg_pool2d(changed(image, (0, 0, 0, 0), -np.inf), (2, 3))
    ops.interpolate(changed(image, (0, 0, 0, 0), np.nan), (2, 3), mode='bilinear')
    mnp.std(j * 3); mnp.var(j * 3); ms.grad(ops.sum, sens_param=True)(x, ops.ones((1,)) * 2)
    """,
)
add(
    table,
    """
    ms.grad(ops.square, sens_param=True)(x, v); ms.grad(ops.square, sens_param=True)(x, s)
    ms.grad(ops.square, sens_param=True)(x, 2.0); ms.grad(ops.square, sens_param=True)(x, y.half())
    ms.grad(ops.square, sens_param=True)(x, None); ms.grad(ops.square, sens_param=True)(x, y.T)
    ops.GradOperation(sens_param=True)(ops.square)(x, y[:1]); ms.vjp(ops.square, x)[1](col)
    ms.grad(ops.mul, (0, 0))(x, y); ops.searchsorted(v, u, right=True, side='left')
    ms.vjp(ops.square, x)[1](2.0); ms.nn.ForwardValueAndGrad(ms.nn.Tanh(), sens_param=True)(x, v)
    ms.nn.WithGradCell(ms.nn.Dense(3, 2), None, ops.ones((1, 2)))(x)
    """,
    raises=True,
)
