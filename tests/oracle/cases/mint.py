"""The functions of `mint`, with their gradients and their dtypes."""

from oracle.expressions import add
from oracle.table import Table

table = Table()


def each(pattern, names):
    return ";".join(pattern.format(name) for name in names.split()) + ";"


add(
    table,
    each(
        "mint.{}(unit)",
        """abs acos arccos arcsin arcsinh arctan arctanh asin asinh atan atanh ceil clone cos cosh
        erf erfc erfinv exp exp2 expm1 fix floor frac log log10 log1p log2 neg negative reciprocal
        round rsqrt sigmoid sign sin sinc sinh sqrt square tan tanh trunc
        special.erfc special.sinc""",
    )
    + each(
        "mint.{}(v, u)",
        """add arctan2 atan2 cross div divide dot fmod logaddexp logaddexp2 max maximum min minimum
        mul outer remainder sub vdot""",
    )
    + each("mint.{}(x)", "amax amin max mean median min nansum norm prod ravel std sum t var")
    + each("mint.{}(x, 1)", "cummax cummin cumprod cumsum diff max min softmax std_mean var_mean")
    + each(
        "mint.{}(x, dim=0, keepdim=True)",
        "amax amin logsumexp max mean median min nansum prod std sum var",
    )
    + each("mint.{}([x, y], dim=1)", "cat concat stack")
    + each("mint.{}(x)", "flatten tril triu unbind linalg.norm")
    + """
    mint.acosh(pos + 1); mint.arccosh(pos + 1); mint.add(v, u, alpha=2); mint.sub(v, 1, alpha=3)
    mint.pow(pos, y); mint.pow(2, v); mint.float_power(pos, 2); mint.xlogy(x, pos)
    mint.lerp(x, y, 0.3); mint.clamp(x, -1, 1); mint.clip(x, max=0.5); mint.where(mask, x, y)
    mint.where(mask, x, 0.0); mint.addcmul(x, y, pos, value=2); mint.addcdiv(x, y, pos, value=2)
    mint.var(x, 1, correction=0); mint.std(cube, (0, 2), correction=2); mint.sum(cube, (0, 2))
    mint.norm(x, 1, 1, True); mint.norm(cube, 3); mint.norm(x, float('inf'), 0); mint.trace(sq)
    mint.sort(x); mint.sort(x, dim=0, descending=True); mint.topk(x, 2); mint.kthvalue(x, 2)
    mint.topk(x, 1, 0, False); mint.kthvalue(x, 1, 0, True); mint.median(image)
    mint.matmul(x, w); mint.mm(x, w); mint.mv(x, v); mint.bmm(cube, cube.swapaxes(1, 2))
    mint.addmm(v, x, sq, beta=2, alpha=3); mint.addmv(v, sq, u, beta=2, alpha=3)
    mint.baddbmm(sq, cube, cube.swapaxes(1, 2), beta=2, alpha=3); mint.inverse(sq)
    mint.addbmm(sq, cube, cube.swapaxes(1, 2), beta=2, alpha=3); mint.einsum('ij,jk->ik', x, w)
    mint.cdist(x, sq); mint.cdist(x, sq, 1.0); mint.linalg.inv(sq); mint.linalg.matrix_norm(cube)
    mint.linalg.vector_norm(x, 1, 1, True); mint.linalg.norm(x, 1); mint.special.log_softmax(x, 0)
    mint.conv_tbc(cube, taps, pair, 1); mint.conv2d(images, filters)
    mint.reshape(x, (3, -1)); mint.permute(cube, (2, 0, 1)); mint.transpose(cube, 0, 2)
    mint.transpose(x, 0, 1); mint.swapaxes(cube, 0, 1); mint.flatten(cube, 1); mint.unsqueeze(x, -1)
    mint.squeeze(image, 0); mint.squeeze(image, (0, 2)); mint.squeeze(x, 0); mint.tile(v, (2, 2))
    mint.broadcast_to(v, (2, -1)); mint.flip(x, (1,)); mint.roll(x, 1); mint.roll(x, -1, 1)
    mint.hstack([x, y]); mint.dstack([x, y]); mint.chunk(w, 2, 1); mint.split(w, 2, 1)
    mint.split(w, [1, 2]); mint.narrow(w, 1, -3, 2); mint.select(x, 1, -1); mint.diag(v, -1)
    mint.diag(w, 1); mint.tril(w, 1); mint.triu(w, -1); mint.meshgrid(v, u, indexing='xy')
    mint.meshgrid(v, u); mint.gather(x, 1, k); mint.gather(w, 0, k); mint.take(x, k)
    mint.index_select(x, 1, labels); mint.masked_select(x, mask); mint.repeat_interleave(x, 2)
    mint.repeat_interleave(x, labels, 0); mint.index_add(sq, 0, labels, x, alpha=2)
    mint.scatter(sq, 0, k, x); mint.scatter(sq, 0, k, 2.0)
    mint.scatter_add(sq, 1, k, x); mint.diff(x, 2); mint.diff(x, 1, 0, y, pos)
    """
    + each(
        "F.{}(x * 3)",
        """elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_softmax logsigmoid mish
        normalize relu relu6 selu sigmoid silu softmax softplus softshrink""",
    )
    + each("F.{}(x, y)", "l1_loss mse_loss smooth_l1_loss binary_cross_entropy_with_logits")
    + each("F.{}(x, labels)", "cross_entropy nll_loss")
    + each("F.{}(x, labels, Tensor([1.0, 2.0, 0.5]), ignore_index=0)", "cross_entropy nll_loss")
    + each("F.pad(image, (1, 2, 1, 0), '{}')", "constant reflect replicate circular")
    + each("F.interpolate(image, (4, 5), mode='{}')", "nearest bilinear bicubic")
    + each("F.grid_sample(images, grid, 'bilinear', '{}', False)", "zeros border reflection")
    + each("F.grid_sample(images, grid, 'nearest', '{}', True)", "zeros reflection")
    + """
    F.tanh(unit)
    F.gelu(x, approximate='tanh'); F.elu(x, 0.5); F.threshold(x, 0.5, 9.0); F.glu(cube)
    F.prelu(x, v); F.softplus(x, 2, 1); F.softmax(cube); F.softmax(cube, 1); F.relu_(x * 1)
    F.silu(x * 1, True); F.hardtanh_(x * 1, 0, 1); F.elu_(x * 1); F.threshold_(x * 1, 0.0, 2.0)
    F.linear(x, sq, v); F.linear(v, x); F.embedding(k, x); F.embedding(k, x, 0)
    F.dropout(x, 0.5, False); F.dropout2d(image, 0.0); F.normalize(x, 1.0, 0)
    F.conv1d(rows, taps, pair, 2, 1); F.conv1d(x, taps, padding='same')
    F.conv2d(images, filters, pair, (2, 1), (0, 1)); F.conv2d(cube, filters, None, 1, 'same')
    F.conv2d(images, filters[:, :1], dilation=2, groups=2)
    F.conv3d(volume, filters[None], padding=1)
    F.conv_transpose2d(images[:1], filters, pair, 2, 1, 1)
    F.conv_transpose2d(cube, filters[:, :1], groups=2, dilation=2); F.avg_pool1d(rows, 2)
    F.avg_pool1d(rows, 2, 2, 1, True, False); F.avg_pool2d(images, 2)
    F.avg_pool2d(rows, 2, 1, 1, divisor_override=3); F.avg_pool3d(volume, 2)
    F.max_pool2d(images, 2); F.max_pool2d(image, 2, 2, 1, 1, True); F.max_pool2d(rows, (1, 2))
    F.max_pool2d(images, 2, return_indices=True); F.adaptive_avg_pool1d(rows, 2)
    F.adaptive_avg_pool2d(images, (2, None)); F.adaptive_avg_pool3d(volume, (1, 2, 1))
    F.adaptive_max_pool1d(rows, 2); F.adaptive_max_pool1d(rows, 3, True)
    F.adaptive_max_pool2d(images, 2)
    F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2)
    F.batch_norm(images, None, None, training=True); F.layer_norm(x, (3,), v, u)
    F.batch_norm(x, Tensor([1.0, 0.0, 2.0]), Tensor([1.0, 3.0, 2.0]), v, u); F.group_norm(images, 2)
    F.pad(v, (1, -1), value=2.0); F.pixel_shuffle(images.reshape(1, 4, 3, 4), 2)
    F.unfold(images, 2); F.unfold(rows, (2, 1), 2, 1, (1, 2))
    F.fold(images.reshape(1, 8, 6), (3, 4), 2); F.fold(image.reshape(4, 3), (1, 5), 2, 1, 1, 2)
    F.upsample(image, scale_factor=2.0); F.interpolate(rows, 3, mode='linear')
    F.interpolate(image, None, 1.5, 'bilinear', True); F.interpolate(image, scale_factor=0.5)
    F.interpolate(image, scale_factor=1.5, mode='bilinear'); F.interpolate(volume, scale_factor=2.0)
    F.interpolate(volume, (3, 2, 3), mode='trilinear')
    F.cross_entropy(x, labels, label_smoothing=0.1); F.cross_entropy(x, unit, reduction='none')
    F.cross_entropy(cube, k[:, :2], reduction='sum'); F.binary_cross_entropy(unit, (y > 0) * 1.0)
    F.binary_cross_entropy_with_logits(x, unit, None, 'sum', Tensor([1.0, 2.0, 3.0]))
    F.smooth_l1_loss(x, y, reduction='none', beta=0.5); F.mse_loss(x, y, reduction='sum')
    F.soft_margin_loss(x, mask * 2.0 - 1); F.kl_div(x, unit)
    F.kl_div(x, y, reduction='sum', log_target=True); F.kl_div(x, unit, reduction='batchmean')
    F.cosine_embedding_loss(x, y, labels - 1, 0.1)
    """,
    gradients=True,
)
add(
    table,
    each(
        "mint.{}(i)",
        """abs all any argmax argmin argsort bitwise_not ceil cos count_nonzero exp floor
        logical_not max median nonzero ones_like prod sigmoid sign sort square sum tanh unique
        unique_consecutive zeros_like""",
    )
    + each(
        "mint.{}(i, j + 1)",
        """add atan2 bitwise_and bitwise_or bitwise_xor div eq floor_divide fmod gcd ge greater
        greater_equal gt le less less_equal logical_and logical_or logical_xor lt ne not_equal pow
        remainder""",
    )
    + each("mint.{}(odd)", "isfinite isinf isnan isneginf nan_to_num")
    + each("mint.{}(i, 1)", "all any argmax argmin count_nonzero cumprod cumsum max sum topk")
    + """
    mint.sqrt(j); mint.rsqrt(j); mint.reciprocal(j); mint.log(j); mint.sum(mask)
    mint.cumsum(mask, 1); mint.sum(i, dtype=ms.float32); mint.sum(i, dtype=ms.int32)
    mint.mean(i, dtype=ms.float32); mint.div(i, 2, rounding_mode='floor')
    mint.div(x, y, rounding_mode='trunc'); mint.trace(i); mint.equal(x, x); mint.equal(x, y)
    mint.equal(x, v); mint.allclose(x, x + 1e-9); mint.isclose(x, y, 1.0)
    mint.scatter(w, 1, k[:, :2], x); mint.round(x, decimals=1); mint.where(mask)
    mint.nonzero(i, as_tuple=True); mint.bincount(j); mint.bincount(j, v, 4); mint.histc(x, 3)
    mint.searchsorted(mint.arange(4.0), x, right=True); mint.unique(i, True, True, True)
    mint.unique(k, True, True, True, 1); mint.argsort(ties, stable=True)
    mint.unique_consecutive(i, True, True); mint.unique_consecutive(k[[0, 0, 1]], True, True, 0)
    mint.sort(ties, descending=True, stable=True); mint.max(ties, 1); mint.argmax(x, 0, True)
    mint.arange(3); mint.arange(1, 2, 0.5); mint.arange(3, dtype=ms.float32); mint.linspace(0, 1, 3)
    mint.linspace(0, 4, 3, dtype=ms.int32); mint.eye(2); mint.eye(2, 3, dtype=ms.int32)
    mint.zeros(2); mint.ones((2, 1), dtype=ms.int32); mint.full((2,), 3); mint.full((2,), 0.5)
    mint.full((2,), True); mint.full_like(i, 2.5); mint.empty(2, 3).shape; mint.empty((2,)).shape
    mint.empty_like(i).shape; mint.rand(2, 3) * 0; mint.randn((2,)) * 0; mint.rand_like(x) * 0
    mint.randn_like(x) * 0; mint.randint(3, 4, (2,)); mint.randint(1, (2,)); mint.randint_like(x, 1)
    mint.randint_like(i, 3, 4); mint.sort(mint.randperm(4))[0]; mint.normal(v, 0.0)
    mint.normal(2.0, 0.0, (2,)); mint.bernoulli(mask * 1.0); mint.multinomial(mint.eye(3), 1)
    F.one_hot(k); F.one_hot(labels, 4); mint.real(mint.polar(pos, x)); mint.imag(mint.polar(pos, x))
    mint.linalg.qr(sq); mint.triangular_solve(w, sq)
    mint.triangular_solve(w, sq, False, True, True); mint.special.round(x)
    """,
)
