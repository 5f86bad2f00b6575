"""The other signature of each Tensor method that has two, and a few rare functions."""

from oracle.expressions import add
from oracle.table import Table, ms, sample, with_gradients

table = Table()

add(
    table,
    """
    x.index_select(dim=1, index=labels); x.index_select(axis=1, index=labels); x.take(index=k)
    x.take(indices=labels, axis=1); x.median(dim=1); x.median(dim=0, keepdim=True); x.median(axis=1)
    x.tile(reps=(2, 1)); x.tile(dims=(1, 2)); sq.index_add(0, labels, x); x.view(3, 2); x.view((6,))
    sq.index_add(dim=0, index=labels, source=x, alpha=2); sq.scatter(axis=0, index=k, src=x)
    sq.scatter(dim=0, index=k, src=x); sq.scatter(0, k, value=2.0); x.split(split_size=2, dim=1)
    x.split(split_size_or_sections=2, axis=1); x.split([1, 2], 1); v.expand_as(x=y)
    x.matmul(tensor2=w); x.nansum(dim=1, keepdim=True); x.narrow(dim=1, start=1, length=2)
    x.narrow(axis=1, start=1, length=2); x.remainder(divisor=pos); x.select(dim=1, index=2)
    x.select(condition=mask, y=y); x.sub(y=y); v.broadcast_to((2, 3)); v.diag(1)
    sq.diag(diagonal=-1); v.dot(u); x.dot(w); x.repeat(repeats=(2, 1))
    x.repeat_interleave(2, 1, output_size=6); x.std(dim=1, correction=1)
    x.var(dim=0, correction=0, keepdim=True); x.var(1); cube.permute(2, 0, 1)
    cube.permute((1, 0, 2)); cube.permute(dims=(1, 0, 2)); image.squeeze(); image.squeeze(dim=0)
    image.squeeze(axis=1); image.squeeze(0, 1); image.squeeze((0, 1)); x.unsqueeze(dim=0)
    x.where(mask, y); x.where(mask, other=y); x.where(condition=mask, y=y); sq.scatter_add(1, k, x)
    x.scatter_add(indices=points, updates=v[:2]); x.sinc(); unit.erfinv(); x.kthvalue(2)
    x.logaddexp2(y); v.addmv(sq, u); (x * 1).sigmoid_(); (sq * 1).index_add_(0, labels, x)
    (sq * 1).scatter_(0, k, x); (sq * 1).scatter_add_(1, k, x); (x * 1).copy_(y, non_blocking=True)
    ops.unfold(images, 2); ops.unfold(image, (2, 1), 2, 1, (1, 2)); ops.grid_sample(images, grid)
    images.unfold(2); ops.sinc(x); ops.erfinv(unit)
    """,
    gradients=True,
)
add(
    table,
    """
    x.view(ms.int32); x.view(dtype=ms.int32); k.view(ms.int32); x.to(ms.int32); x.to(i)
    x.to(dtype=ms.float64); x.round(decimals=1); i.count_nonzero(dim=1); i.gcd(j); i.bitwise_not()
    sq.scatter(0, k, 2.0, reduce='add'); mask.logical_and(other=mask); k.unique(dim=1)
    (x * 1).floor_divide_(pos); (x * 1).remainder_(pos); (x * 1).masked_scatter_(mask, y)
    (x * 1).index_fill_(1, labels, 5.0); pos.float_power(2); mnp.bincount(j); mnp.bincount(j, v)
    mnp.bincount(j, minlength=5); mnp.bincount(j, length=2); mnp.bincount(i.flatten())
    ops.fold(images.reshape(1, 8, 6), Tensor([3, 4]), 2); ops.unique_consecutive(i, True, True)

    ops.gcd(i, i + 2); ms.JitConfig('O0', 'auto').jit_config_dict['exc_mode']
    ops.max_unpool2d(image[..., :1, :2], Tensor([[[[1, 6]]]]), 2)
    """,
)


@table.case
def custom_op_with_two_outputs():
    def bprop(a, b, out, dout):
        return dout[0] * b + dout[1], dout[0] * a - dout[1]

    shapes, dtypes = (lambda a, b: (a, b)), (lambda a, b: (a, b))
    op = ms.ops.Custom(lambda a, b: (a * b, a - b), shapes, dtypes, "pyfunc", bprop)
    return with_gradients(op, sample(3), sample(3, seed=1))
