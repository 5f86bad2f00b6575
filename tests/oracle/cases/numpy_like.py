"""`mindspore.numpy`."""

from oracle.expressions import add
from oracle.table import Table

table = Table()

# These are checked against finite differences too.
SMOOTH = """
mnp.dot(v, u); mnp.dot(x, w); mnp.dot(x, v); mnp.dot(x, cube); mnp.dot(s, x); mnp.matmul(x, w)
mnp.tensordot(x, y); mnp.outer(v, u); mnp.inner(v, u); mnp.log(pos); mnp.tanh(x); mnp.power(pos, x)
mnp.sum(x); mnp.sum(x, 1, keepdims=True); mnp.mean(x, 0); mnp.max(x, 1); mnp.amin(x); mnp.std(x, 1)
mnp.var(x); mnp.average(x, 1, pos[0]); mnp.cumsum(x); mnp.cumprod(x, 1); mnp.norm(x)
mnp.clip(x, -1, 1); mnp.concatenate((x, y), 1); mnp.stack((v, u), 1); mnp.append(x, v)
mnp.where(mask, x, v); mnp.diag(v, 1); mnp.diag(sq, -1); mnp.pad(x, 1); mnp.take_along_axis(x, k, 1)
mnp.roll(x, 1); mnp.roll(x, -1, 1); mnp.repeat(x, 2, 0); mnp.split(x, 3, 1)
mnp.tile(v, 2)
"""
add(table, SMOOTH, gradients=True)

add(
    table,
    """
    mnp.array([1, 2]); mnp.array([1.5]); mnp.array(True); mnp.array([1], mnp.float32)
    mnp.array(v, ndmin=2); mnp.asarray([[1, 2]], 'float32'); mnp.asarray([1.5], int)
    mnp.asfarray([1]); mnp.copy(i); mnp.zeros(2); mnp.ones((1, 2), mnp.int32); mnp.full((2,), 3)
    mnp.full((2, 2), [1.5, 2]); mnp.zeros_like(i); mnp.ones_like(x, shape=(2,)); mnp.full_like(x, 2)
    mnp.arange(3); mnp.arange(0, 1, 0.25); mnp.arange(4, dtype=mnp.float32); mnp.linspace(0, 1, 3)
    mnp.linspace(0, 1, 4, False, True); mnp.logspace(0, 2, 3); mnp.eye(2, 3, 1); mnp.identity(2)
    mnp.tri(2); mnp.meshgrid(v, j.float()); mnp.meshgrid(v, u, sparse=True); mnp.randn(2, 3).shape
    mnp.rand((2,)).dtype; mnp.randint(5).shape; mnp.reshape(x, (3, 2)); mnp.ravel(x)
    mnp.expand_dims(v, 0); mnp.squeeze(col); mnp.transpose(cube); mnp.transpose(x, (1, 0))
    mnp.swapaxes(x, 0, 1); mnp.moveaxis(cube, 0, -1); mnp.atleast_1d(s); mnp.atleast_2d(v)
    mnp.vstack((v, u)); mnp.hstack((v, u)); mnp.vsplit(x, 2); mnp.hsplit(x, 3)
    mnp.array_split(w, 2, 1); mnp.split(w, [1, 3], 1); mnp.rot90(x); mnp.tril(sq); mnp.triu(sq, 1)
    mnp.where(mask, 1, 0); mnp.take(x, j); mnp.unique(j); mnp.searchsorted(ties[0], v)
    mnp.size(x, 1); mnp.argwhere(i); mnp.trace(sq); mnp.diagonal(w); mnp.add(i, j)
    mnp.divide(i, j + 1); mnp.mod(i, j + 1); mnp.multiply(x, y, mnp.int32); mnp.abs(i)
    mnp.sqrt(pos); mnp.exp(x); mnp.sin(x); mnp.arctan2(x, y); mnp.floor(x); mnp.around(x)
    mnp.sign(x); mnp.maximum(x, 0); mnp.equal(i, j); mnp.less(x, y); mnp.logical_and(mask, x > 0)
    mnp.isnan(odd); mnp.isclose(x, y); mnp.array_equal(x, x); mnp.sum(i); mnp.sum(mask); mnp.mean(i)
    mnp.argmax(x); mnp.argmin(x, 1); mnp.count_nonzero(i); mnp.ptp(x); mnp.diff(w)
    mnp.pad(x, ((0, 1), (2, 0)), 'edge'); mnp.pad(w, 2, 'reflect'); mnp.log(2.0); mnp.sin(j)
    mnp.concatenate((x, i)); mnp.flip(x, 1); mnp.nansum(odd[::3]); mnp.nanmean(odd[::3])
    mnp.dot(j, j); mnp.pi; [mnp.int_, mnp.float_, mnp.uint]
    """,
)
