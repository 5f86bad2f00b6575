"""What a Tensor is: how it is made, what it tells, and how it prints."""

import numpy as np

from oracle.expressions import add
from oracle.table import Table, ms

table = Table()

add(
    table,
    """
    Tensor(1); Tensor(0.5); Tensor(True); Tensor([1, 2.5]); Tensor(((1, 2), (3, 4))); Tensor([])
    Tensor(x); Tensor([np.ones(2), np.zeros(2)]); Tensor(np.ones(2)); Tensor(np.float64(2))
    Tensor(np.uint8([1])); Tensor([1.9, -1.9], ms.int32); Tensor([0, 2], ms.bool_)
    Tensor(i, ms.float16); Tensor([v, u]); Tensor([s, s]); Tensor([[s, s], [s, s]])
    Tensor([j[0], j[1]]); Tensor([1 + 2j]); ms.tensor([1, 2])
    Tensor([np.float32(1), np.float32(2)]); Tensor([np.int32(1)]); Tensor.from_numpy(np.arange(3))
    Tensor(shape=(2, 1), dtype=ms.int32, init=ms.common.initializer.One()); x.shape; x.ndim; x.size
    x.itemsize; x.nbytes; x.strides; x.T.strides; x.dim(); x.numel(); len(x); i.tolist(); s.item()
    s.asnumpy(); i.numpy(); float(s); int(s); bool(s); list(i); [7, 8, 9][j[0]]; np.array(i)
    '%.2f' % s; f'{s}'; x.device; x.value(); x.is_floating_point(); sum(i); max(j); str(x); str(s)
    str(i); str(mask); str(empty); str(odd); str(ops.arange(2000)); str([j, s]); repr(x); repr(v)
    repr(s); repr(i); repr(j); repr(mask); repr(mask[0]); repr(cube); repr(image); repr(odd)
    repr(empty); repr(Tensor([])); repr(Tensor(1e-7)); repr(Tensor(1234567.0)); repr(Tensor(-3))
    repr(Tensor(True)); repr(x.half()); repr(s.half()); repr(v.double())
    repr(Tensor([1, 200], ms.uint8)); repr(ops.arange(24)); repr(ops.arange(30))
    repr(ops.arange(12.0)); repr(ops.arange(13.0)); repr(ops.arange(13) > 4); repr(ops.arange(1001))
    repr(ops.arange(1001.0)); repr(Tensor([1 + 2j])); repr(ops.arange(400).reshape(20, 20))
    repr(ops.arange(36).reshape(6, 6)); repr(Tensor(float('nan')))
    repr(ops.arange(98).reshape(7, 2, 7) - 5); repr(ops.ones((7, 1)))
    repr(ops.arange(8).reshape(4, 2)); repr(Tensor([[0, 0, 0, 12345, 0, 0, 0]]))
    repr(Tensor([-1, 10], ms.int8)); repr(Tensor(np.array(['a']))); repr(ops.Add())
    repr(ops.ReduceSum(True)); repr(ops.Concat(1)); repr(ops.MatMul())
    [str(d) + repr(d) for d in (ms.bool_, ms.int8, ms.uint8, ms.int64, ms.float16, ms.complex64)]
    [ms.float, ms.int, ms.half, ms.single, ms.double, ms.long, ms.short, ms.byte, ms.ubyte, ms.bool]
    [ms.intc, ms.intp, ms.uintc, ms.uintp, ms.ushort, ms.cfloat, ms.cdouble]
    [ms.pytype_to_dtype(t) for t in (bool, int, float, np.float32, np.uint8)]
    [ms.dtype_to_nptype(d).__name__ for d in (ms.float32, ms.int64)]
    ms.dtype_to_pytype(ms.int8).__name__; x.dtype == ms.float32; x.dtype == np.float32
    x.dtype in ms.dtype.float_type
    """,
)

add(
    table,
    """
    Tensor(None); Tensor('a'); Tensor(['a']); Tensor([[1], [1, 2]]); Tensor({1: 2})
    Tensor(range(3)); Tensor([1], shape=(1,)); bool(x); float(x); x.item(); len(s); f'{s:.2f}'
    x.backward; x.requires_grad; x.cuda; x.detach; Tensor.from_numpy([1]); Tensor([1, None])
    Tensor(1, np.float32); Tensor(1, float)
    """,
    raises=True,
)


@table.case
def what_shares_memory():
    array = np.zeros((2, 2), np.float32)
    copied, shared = ms.Tensor(array), ms.Tensor.from_numpy(array)
    array[0, 0] = 1
    shared[0][1] = 2
    shared.asnumpy()[1, 0] = 3
    return array, copied, shared


@table.case
def augmented_assignment_makes_a_new_tensor():
    first = second = ms.Tensor([1, 2])
    second += 0.5
    second *= ms.Tensor([[1.0], [2.0]])
    second[0] -= 1
    return first, second
