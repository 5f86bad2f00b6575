"""Shapes, indexing, joining, scattering, sorting and creation."""

import operator

from oracle.expressions import add
from oracle.table import Table, ms, sample

table = Table()
ops = ms.ops

# These are checked against finite differences too.
SMOOTH = """
x.reshape(3, 2); x.reshape((-1,)); x.view(1, -1); ops.reshape(cube, (3, -1))
ops.Reshape()(x, (6, 1)); cube.flatten(); ops.flatten(cube); ops.flatten(v)
cube.flatten(start_dim=1); ops.Flatten()(cube); ops.flatten(image, start_dim=0, end_dim=2)
x.ravel(); image.squeeze(); image.squeeze(0); x.squeeze(0); ops.Squeeze(1)(col)
ops.squeeze(image, (0, 1)); x.unsqueeze(-1); ops.expand_dims(x, 1); ops.ExpandDims()(s, 0); cube.T
x.t(); cube.transpose(0, 1); cube.transpose(1, 2, 0); cube.transpose(); cube.transpose((1, 0, 2))
cube.permute(2, 0, 1); ops.Transpose()(cube, (0, 2, 1)); cube.mT; ops.swapaxes(cube, -1, 1)
ops.moveaxis(image, (0, 2), (3, 1)); ops.broadcast_to(col, (2, 2, 3)); ops.BroadcastTo((-1, 3))(col)
v.expand_as(x); ops.flip(cube, (0, -1)); ops.fliplr(x); ops.flipud(x); ops.ReverseV2([1])(x)
ops.rot90(x, 1, (0, 1)); ops.rot90(x, 3, (0, 1)); x.copy(); ops.Identity()(x); x[1]; x[-1, 1]
x[:, 1:]; w[::2, 1::2]; cube[..., 0]; x[None, :, None]; x[:, j]; w[j]; x[[1, 1, 0]]; x[k, j]
cube[:, [0, 2], [1, 1]]; x[mask]; x[x > 0]; x[mask[:, 0]]; x[0][1]; w[1:, [4, -1]]; s[None]
ops.gather(w, j, 0); ops.gather(x, k, -1); ops.Gather()(w, j[0], 1); ops.gather(x, k, 1, 1)
ops.gather_elements(x, 0, k); x.gather(1, k); ops.GatherD()(w, 1, k); ops.gather_nd(cube, points)
ops.index_select(x, 1, j); ops.masked_select(x, mask); w.take(j); w.take(i, 1, 'wrap')
ops.narrow(w, 1, 1, 3); ops.slice(w, (1, 2), (2, 2)); ops.Slice()(x, (0, 1), (1, 2))
ops.StridedSlice()(w, (0, 1), (3, 9), (2, 1)); ops.strided_slice(cube, (1,), (2,), (1,))
ops.StridedSlice(shrink_axis_mask=2)(cube, (0, 2, 0), (2, 3, 2), (1, 1, 1)); changed(x, 0, v)
changed(x, (slice(None), 1), 5.0); changed(x, mask, 0.0); changed(x, (0, 1), s)
changed(w, [0, 2], w[:2] * 2); changed(x, (..., slice(1, None)), col); ops.concat((x, y))
ops.cat([x, col], -1); ops.Concat(1)((col, x, y)); ops.stack([x, y], -1); ops.Stack()([s, s])
ops.vstack((v, x)); ops.hstack((v, u)); ops.hstack((x, col)); ops.dstack((x, y))
ops.column_stack((v, u)); ops.split(w, 2, 1); ops.split(w, [1, 2]); w.split(3, 1)
ops.Split(1, 3)(x); ops.chunk(w, 2, 1); ops.tensor_split(w, 3, 1); ops.unstack(x, 1)
ops.Unstack()(x); x.unbind(1); ops.tile(x, (2, 1, 2)); ops.Tile()(x, (2,)); v.tile((2,))
ops.repeat_interleave(x, 2, 1); ops.repeat_elements(x, 2, 0); ops.meshgrid(v, w[0])
ops.meshgrid(v, w[0], indexing='ij'); ops.Pad(((1, 0), (0, 2)))(x); ops.pad(x, (1, 2), value=7.0)
ops.pad(w, (-1, 1, 0, -1)); ops.pad(image, (2, 1, 1, 0), 'reflect')
ops.pad(image, (1, 2, 0, 1), 'replicate'); ops.pad(image, (1, 1, 1, 0), 'circular')
ops.MirrorPad('SYMMETRIC')(w, points); ops.sort(w); ops.sort(x, 0, True); ops.Sort()(v); x.sort()
ops.topk(w, 2); ops.TopK()(w, 3); ops.topk(w, 1, 0, False); ops.median(w, 1)
ops.ScatterNd()(points, v[:2], (2, 3)); ops.scatter_nd(j.reshape(3, 1), w, (4, 5))
ops.tensor_scatter_add(x, points, v[:2]); ops.tensor_scatter_sub(x, points, v[:2])
ops.TensorScatterUpdate()(x, points, v[:2]); ops.scatter(sq, 0, k, x); ops.hsplit(x, 3)
ops.vsplit(w, [1]); ops.index_fill(x, 1, j[:2], 3.0); ops.unsorted_segment_sum(w, j, 4)
ops.depend(x, y)
"""
add(table, SMOOTH, gradients=True)
add(table, "ops.InsertGradientOf(ops.neg)(x) * y", gradients=True)
add(table, "x.astype(ms.float64); ops.Cast()(x, ms.float64); ops.topk(ties, 2)", gradients=True)

add(
    table,
    """
    ops.cast(x, ms.int32); x.astype('float16'); i.astype(np.float32); i.astype(float); i.float()
    x.int(); x.long(); i.bool(); x.half(); x.double(); x.to(ms.int8); i.type_as(x)
    ops.cast(2, ms.float32); ops.shape(cube); ops.Shape()(s); ops.rank(x); ops.size(cube)
    ops.DType()(i); ops.Size()(x); ops.TensorShape()(x); ops.is_tensor(x); ops.is_floating_point(i)
    x.flatten(order='F'); empty.reshape(3, 0); ops.flatten(empty); ops.concat((empty, x))
    empty[:, 1]; x[2:]; x[x > 9]; x[True]; w[::2, ::-2]; w[j[1] : j[0]]; w[-j]; w.take(i)
    ops.repeat_interleave(v, [1, 0, 2])
    ops.StridedSlice(begin_mask=1, end_mask=2)(w, (2, 1), (3, 2), (1, 1))
    ops.slice(w, (1, 2), (2, -1)); ops.StridedSlice()(w, (0, 4), (3, 0), (2, -1))
    x.masked_scatter(mask, w); ops.ravel(x); x.index_put((k[0], j.long()), v[:1], True)
    cube.transpose(dim0=0, dim1=1); ops.scalar_cast(2.5, ms.int64); ops.nonzero(i)
    ops.NonZero()(mask); ops.argwhere(ties); changed(i, 0, 1.9); changed(x, 1, [1, 2, 3])
    changed(x, (k[0], j), 0); ops.sort(ties); ops.sort(ties, descending=True); ops.argsort(ties)
    x.argsort(0, True); ops.sort(i); ops.InTopK(1)(sq, j); ops.unique(j)
    ops.Unique()(ties.flatten()); ops.unique(k[0]); ops.median(w[:, :4]); ops.bincount(j)
    ops.bincount(j, v, 4); ops.histc(x, 3, -2.0, 2.0); ops.searchsorted(ties[0], v + 2)
    ops.searchsorted(ties[0], ties[0], right=True); ops.zeros((2, 1)); ops.zeros(2, ms.int32)
    ops.Zeros()((2,), ms.float16); ops.ones([2, 0]); ops.Ones()((1, 2), ms.int32); ops.ones_like(i)
    ops.zeros_like(x, dtype=ms.bool_); ops.OnesLike()(x); ops.ZerosLike()(mask); ops.full((2,), 3)
    ops.full((2,), 1.5, dtype=ms.float32); ops.full_like(x, 2); ops.Fill()(ms.float32, (2, 1), 0.5)
    ops.fill(ms.int32, (), 3); ops.FillV2()((2,), s); x.new_ones((2,)); i.new_zeros((1,))
    ops.eye(2); ops.eye(2, 3, ms.int32); ops.Eye()(2, 2, ms.float32); ops.arange(3)
    ops.arange(1, 2, 0.25); ops.arange(5, 0, -2); ops.arange(3, dtype=ms.float32); ops.arange(3.0)
    ops.range(0, 4, 2); ops.linspace(0, 1, 5); ops.logspace(Tensor(0.0), Tensor(2.0), 3)
    ops.scalar_to_tensor(2); ops.scalar_to_tensor(2, ms.int32); ops.tuple_to_array((1, 2))
    ops.one_hot(j, 3); ops.one_hot(i, 4, 1.0, 0.0); ops.one_hot(j, 4, axis=0)
    ops.sequence_mask(j, 3); ops.OneHot()(j, 3, Tensor(1.0), Tensor(0.0))
    ops.OneHot(1)(k, 2, Tensor(5, ms.int32), Tensor(1, ms.int32))
    ops.GatherNd()(x, points); ops.MaskedSelect()(x, mask); ops.Meshgrid('ij')((v, u))
    ops.Diag()(v); ops.LinSpace()(s, s + 1, 3); ops.Range()(0, 5, 2)
    ops.ScalarToTensor()(1, ms.int32); ops.top_k(w, 2); ops.TupleToArray()((1.0, 2.0))
    ops.MaskedFill()(x, mask, 0.5); ops.Depend()(x, y)
    ops.tensor_scatter_elements(x, k, y, 0, 'add'); ops.UnsortedSegmentSum()(w, j, 3)
    ops.reverse(x, [0])
    """,
)

add(
    table,
    """
    x.reshape(4, 2); x.reshape(-1, -1); x.reshape(2.0, 3); x.unsqueeze(4)
    ops.transpose(cube, (0, 0, 1)); v.transpose(0, 1); ops.broadcast_to(x, (3, 3)); x[2]; x[0, 0, 0]
    x[1.0]; x[j]; x[v]; s[0]; ops.gather(x, j, 0); ops.gather(x, v, 0); ops.concat((x, w))
    ops.concat((x, v)); ops.stack((x, w)); ops.stack((x, i)); ops.concat(x, y); ops.Split(1, 2)(x)
    ops.split(x, [1, 2]); ops.topk(x, 4); ops.ones(2, 3); ops.zeros(2, np.float32)
    ops.cast(x, np.int32); ops.zeros((-1,)); ops.one_hot(v, 3); ops.Pad(((1, 1),))(x)
    ops.arange(0, 3, 0); ops.assign(Parameter(v), x); ops.assign_add(Parameter(j), v)
    changed(x, 0, w[0]); changed(x, 5, 0); ops.scatter_nd(points, v, (2, 3))
    ops.reshape(np.ones(2), (2,))
    """,
    raises=True,
)


def _changing(change):
    def case():
        parameter = ms.Parameter(ms.Tensor(sample(3, 2)), "p")
        change(parameter, ms.Tensor(sample(3, 2, seed=1)), ms.Tensor([2, 0, 1], ms.int32))
        return parameter.asnumpy()

    return case


for _name, _change in {
    "assign": lambda p, x, rows: ops.assign(p, x),
    "Assign": lambda p, x, rows: ops.Assign()(p, x),
    "assign_add": lambda p, x, rows: ops.assign_add(p, x),
    "assign_sub": lambda p, x, rows: ops.assign_sub(p, 0.1 * x),
    "setitem": lambda p, x, rows: p.__setitem__(1, x[0]),
    "isub": lambda p, x, rows: operator.isub(p, x),
    "scatter_update": lambda p, x, rows: ops.scatter_update(p, rows, x),
    "scatter_add": lambda p, x, rows: ops.ScatterAdd()(p, rows // 2, x),
    "ScatterSub": lambda p, x, rows: ops.ScatterSub()(p, rows // 2, x),
    "scatter_mul": lambda p, x, rows: ops.scatter_mul(p, rows // 2, x),
    "scatter_div": lambda p, x, rows: ops.scatter_div(p, rows, x),
    "scatter_max": lambda p, x, rows: ops.scatter_max(p, rows // 2, x),
    "scatter_min": lambda p, x, rows: ops.scatter_min(p, rows, x),
    "ScatterNdUpdate": lambda p, x, rows: ops.ScatterNdUpdate()(p, rows.reshape(3, 1), x),
    "scatter_nd_add": lambda p, x, rows: ops.scatter_nd_add(p, rows.reshape(3, 1), x),
    "scatter_nd_sub": lambda p, x, rows: ops.scatter_nd_sub(p, rows.reshape(3, 1), x),
    "index_add": lambda p, x, rows: ops.index_add(p, rows, x, 0),
}.items():
    table.add(f"a parameter after {_name}", _changing(_change))


@table.case
def clipping_with_hyper_map():
    clip = ops.MultitypeFuncGraph("clip")

    @clip.register("Number", "Tensor")
    def _by_number(limit, gradient):
        return ops.clip_by_value(gradient, -limit, limit)

    @clip.register("Tensor", "Tensor")
    def _by_tensor(scale, gradient):
        return gradient * scale

    a, b = ms.Tensor(sample(3)), ms.Tensor(sample(2, 2))
    return (
        ops.HyperMap()(ops.partial(clip, 0.5), (a, (b, a))),
        ops.HyperMap(clip)((a, b), (a, b)),
        ops.Map()(ops.Partial()(clip, ms.Tensor(2.0)), (a, b)),
    )


@table.case
def constexpr_is_an_ordinary_call():
    return ops.constexpr(lambda n: n + 1)(2)
