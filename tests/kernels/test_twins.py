"""Each native kernel gives what its twin gives, and stays inside its arrays.

`test_processes.py` runs this file again with NUMBA_BOUNDSCHECK=1, which checks every address.
"""

import gc
import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mslab.kernels import (
    channels,
    convolution,
    elementwise,
    images,
    loss,
    machine,
    matrix,
    pooling,
    recurrence,
    reduction,
    update,
    views,
)
from mslab.kernels.block import Block
from mslab.kernels.elementwise import Pointwise
from mslab.kernels.program import Program, Table
from mslab.kernels.window import Window

GUARD, GUARD_BYTES = 0xFF, 256  # as a float32 it is NaN, so reading a guard shows as well

batches = st.sampled_from([1, 2, 3, 5, 8, 10, 16, 17, 32, 37, 64])
seeds = st.integers(0, 2**16)


def pair(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


windows = st.builds(Window, pair(1, 4), pair(1, 3), st.tuples(*[st.integers(0, 2)] * 4), pair(1, 2))


def scattered(rng, *shape, values=None):
    """Random numbers in a random layout: permuted, and perhaps with gaps or backwards."""
    values = rng.standard_normal(shape).astype(np.float32) if values is None else values
    last = [*range(1, values.ndim), 0][: values.ndim]
    order = [range(values.ndim), last, rng.permutation(values.ndim)][rng.integers(3)]
    steps = [rng.choice([1, 1, 1, 1, 1, 1, 2, -1]) for _ in order]
    room = np.empty(
        [values.shape[axis] * abs(s) for axis, s in zip(order, steps, strict=True)], values.dtype
    )
    array = room[(*[slice(None, None, s) for s in steps], ...)].transpose(np.argsort(order))
    array[...] = values
    return array


def between_guards(kernel, arrays, attrs):
    """Run the native code with guard bytes around everything that it writes."""
    program, inputs = Program(), [Block.of(x) for x in arrays]
    result = kernel.plan(program, inputs, attrs)
    memories = list(dict.fromkeys(memory for job in program.jobs for memory in job.memories))
    rooms = {
        m: np.full(m.size + 2 * GUARD_BYTES, GUARD, np.uint8) for m in memories if m.array is None
    }
    inner = {memory: room[GUARD_BYTES:-GUARD_BYTES] for memory, room in rooms.items()}
    Table(program.jobs, memories).run(tuple(inner.get(m, m.array) for m in memories))
    for room in rooms.values():
        assert (room[:GUARD_BYTES] == GUARD).all() and (room[-GUARD_BYTES:] == GUARD).all()
    return [block.view(inner[block.memory]) for block in listed(result)]


def listed(result):
    return list(result) if isinstance(result, tuple) else [result]


def assert_like_twin(kernel, *arrays, tolerance=1e-5, **attrs):
    exact = [x.astype(np.float64) if x.dtype == np.float32 else x for x in arrays]
    with np.errstate(all="ignore"):
        expected, results = listed(kernel.twin(*exact, **attrs)), listed(kernel(*arrays, **attrs))
    for ours, twins in zip(results, expected, strict=True):
        assert ours.shape == twins.shape and ours.dtype in (np.float32, twins.dtype)
        size = np.abs(twins[np.isfinite(twins)]).max(initial=1)
        np.testing.assert_allclose(ours, twins, rtol=0, atol=tolerance * size)
    if machine.NATIVE:
        for guarded, ours in zip(between_guards(kernel, arrays, attrs), results, strict=True):
            np.testing.assert_array_equal(guarded, ours)


@given(batches, st.integers(1, 3), pair(1, 9), pair(1, 9), windows, st.booleans(), seeds)
def test_convolution(batch, groups, widths, size, window, fused, seed):
    assume(window.fits(size))
    check_convolution(batch, groups, widths, size, window, fused, seed)


@pytest.mark.parametrize(
    ("batch", "widths", "size", "window"),
    [
        (32, (1, 6), (32, 32), Window((5, 5))),
        (3, (40, 110), (5, 6), Window((3, 3), padding=(1, 1, 1, 1))),
        (48, (37, 20), (8, 8), Window((3, 3), (2, 2), (0, 1, 0, 1))),
        (1, (2, 3), (50, 60), Window((7, 7), (1, 1), (3, 3, 3, 3))),
        (16, (2, 2), (2, 2), Window((1, 1), (1, 1), (2, 2, 2, 2))),
    ],
)
def test_convolutions_that_need_many_tasks_and_panels(batch, widths, size, window):
    check_convolution(batch, 1, widths, size, window, True, 0)


@given(
    st.sampled_from([32, 37, 48]),
    st.sampled_from([(16, 32), (19, 17), (128, 128)]),
    pair(6, 9),
    windows,
    seeds,
)
@settings(max_examples=15)
def test_winograd_convolution(batch, widths, size, window, seed):
    check_convolution(
        batch, 1, widths, size, Window((3, 3), padding=window.padding), seed % 2 == 0, seed
    )


@given(batches, st.integers(1, 20), pair(1, 9), windows, seeds)
def test_depthwise_convolution(batch, groups, size, window, seed):
    assume(window.fits(size))
    check_convolution(batch, groups, (1, 1), size, window, seed % 2 == 0, seed)


def check_convolution(batch, groups, widths, size, window, fused, seed):
    rng, how = np.random.default_rng(seed), {"window": window, "groups": groups}
    x = scattered(rng, batch, groups * widths[0], *size)
    weight = scattered(rng, groups * widths[1], widths[0], *window.kernel)
    g = scattered(rng, batch, groups * widths[1], *window.output_size(size))
    bias = [scattered(rng, len(weight))] if fused else []
    assert_like_twin(convolution.conv2d, x, weight, *bias, relu=fused, **how)
    assert_like_twin(convolution.conv2d_input_grad, g, weight, size=size, **how)
    assert_like_twin(convolution.conv2d_weight_grad, g, x, **how)


@given(batches, *[st.sampled_from([1, 7, 33, 130, 700])] * 2, *[st.booleans()] * 3, seeds)
def test_matmul(rows, depth, columns, transpose_a, transpose_b, fused, seed):
    rng = np.random.default_rng(seed)
    a = scattered(rng, *(rows, depth)[:: -1 if transpose_a else 1])
    b = scattered(rng, *(depth, columns)[:: -1 if transpose_b else 1])
    bias = [scattered(rng, columns)] if fused else []
    flags = {"transpose_a": transpose_a, "transpose_b": transpose_b}
    assert_like_twin(matrix.matmul, a, b, *bias, relu=fused, **flags)


@given(batches, st.integers(1, 5), pair(1, 12), windows | st.just(Window((2, 2), (2, 2))), seeds)
def test_pooling_with_ties_and_nan(batch, depth, size, window, seed):
    assume(window.fits(size))
    rng = np.random.default_rng(seed)
    x = scattered(rng, batch, depth, *size)
    g = scattered(rng, batch, depth, *window.output_size(size))
    assert_like_twin(pooling.sum_pool, x, window=window, scale=0.25)
    assert_like_twin(pooling.sum_pool_grad, g, window=window, scale=0.25, size=size)
    x[...] = np.where(x > 2, np.nan, np.round(x))
    assert_like_twin(pooling.max_pool, x, window=window, relu=seed % 2 == 0, tolerance=0)
    which = scattered(rng, values=pooling.max_pool(x, window=window)[1])
    assert_like_twin(pooling.max_pool_grad, g, which, window=window, size=size)


shapes = st.lists(st.sampled_from([1, 2, 3, 8, 19]), max_size=4)


@given(shapes | st.sampled_from([(3, 700), (40, 33), (2, 5, 1030)]), seeds)
def test_elementwise_with_broadcasting_and_masks(shape, seed):
    rng = np.random.default_rng(seed)
    a = scattered(rng, *shape)
    b = scattered(rng, *[n if rng.random() < 0.6 else 1 for n in shape[rng.integers(2) :]])
    mask = scattered(rng, values=np.asarray(rng.random(shape[rng.integers(2) :]) < 0.5))
    for name in ("relu", "tanh", "sigmoid"):
        assert_like_twin(getattr(elementwise, name), a, tolerance=3e-7)
    for name in ("relu_grad", "tanh_grad", "sigmoid_grad"):
        assert_like_twin(getattr(elementwise, name), a, b)
    choice = Pointwise("b if a else c * c", lambda a, b, c: np.where(a, b, c * c))
    assert_like_twin(choice, mask, a, b)
    assert_like_twin(Pointwise("a >= b", np.greater_equal), a, b, tolerance=0)


FORMULAS = {x.formula: x for x in gc.get_objects() if type(x) is Pointwise}
SETTINGS = {"alpha": 0.25, "lambd": 0.5, "low": -1.0, "high": 3.0, "thr": 0.5, "value": 7.0}


@pytest.mark.skipif(not machine.NATIVE, reason="Only native code follows the formulas.")
@pytest.mark.parametrize("formula", sorted(FORMULAS.keys() - {"a ** b", "b if a else c"}))
def test_every_formula_says_what_its_twin_does_at_kinks_and_at_nan_too(formula):
    kernel, names = FORMULAS[formula], set(re.findall(r"[a-z]+", formula))
    count = max(1, len(names & set("abcde")))
    attrs = {name: value for name, value in SETTINGS.items() if name in names}
    attrs |= {"value": 7.0} if "thr" in attrs else {}
    numbers = np.array([0, 1e-3, 0.5, 0.8, 1, 2.5, 3, 6, 9, 30, np.nan], np.float32)
    arrays = np.random.default_rng(0).choice([*numbers, *-numbers], (count, 3000))
    with np.errstate(all="ignore"):
        expected = kernel.twin(*arrays.astype(float), **attrs)
    (ours,) = between_guards(kernel, list(arrays), attrs)
    np.testing.assert_allclose(ours, expected, rtol=3e-6, atol=1e-5)


@given(shapes.filter(len) | st.sampled_from([(600, 9), (3, 300, 270), (40, 5000)]), seeds)
def test_reductions(shape, seed):
    rng = np.random.default_rng(seed)
    x, one = scattered(rng, *shape), int(rng.integers(len(shape)))
    axis = tuple(i for i in range(len(shape)) if i == one or rng.random() < 0.4)
    for kernel in (reduction.total, reduction.average):
        assert_like_twin(kernel, x, axis=axis, keepdims=seed % 2 == 0, tolerance=1e-4)
    assert_like_twin(reduction.standardize, x, axis=axis, eps=1e-2)
    x[x < -1.5] = -np.inf
    assert_like_twin(reduction.softmax, x, axis=one)
    assert_like_twin(reduction.log_softmax, x, axis=one)


@given(pair(1, 9), pair(1, 70), st.sampled_from([np.int32, np.int64]), seeds)
def test_an_embeddings_gradient(ids_shape, shape, id_type, seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(shape[0], size=ids_shape).astype(id_type)
    assert_like_twin(reduction.sum_by_row, scattered(rng, *ids_shape, shape[1]), ids, shape=shape)


@given(pair(2, 20), seeds)
def test_slices_that_overlap_add_up(shape, seed):
    rng = np.random.default_rng(seed)
    keys = (0,), ((None, None, -2),), ((None, None, None), (1, None, None)), (..., -1)
    keys = keys if seed % 3 else (((None, 1, None),), ((1, None, None),))  # or that make a whole
    parts = [scattered(rng, *np.empty(shape)[views.as_slices(key)].shape) for key in keys]
    order = (0, 1) if seed % 2 else (1, 0)
    assert_like_twin(views.sum_of_slices, *parts, keys=keys, shape=shape, order=order)


@given(st.sampled_from([(), (3,), (2, 5)]), *[st.sampled_from([1, 7, 16, 45])] * 3, seeds)
def test_stacks_of_matrices(stack, rows, depth, columns, seed):
    rng = np.random.default_rng(seed)
    a = scattered(rng, *stack, rows, depth)
    b = scattered(rng, *[n if rng.random() < 0.7 else 1 for n in stack[seed % 2 :]], depth, columns)
    assert_like_twin(matrix.batch_matmul, a, b)


@given(st.sampled_from([*recurrence.GATES]), batches, pair(1, 6), st.integers(1, 40), seeds)
def test_recurrent_layers(kind, batch, sizes, size, seed):
    rng, how = np.random.default_rng(seed), {"kind": kind, "reverse": seed % 2 == 0}
    (steps, inputs), wide = sizes, recurrence.GATES[kind] * size
    x, first = (
        scattered(rng, steps, batch, inputs),
        scattered(rng, 1 + (kind == "lstm"), batch, size),
    )
    valid = (np.arange(steps)[:, None] <= rng.integers(steps, size=batch)).astype(np.float32)
    weights = [scattered(rng, wide, *rest) / 4 for rest in ([inputs], [size], [], [])]
    assert_like_twin(recurrence.recur, x, valid, first, *weights, **how)
    states, gates = recurrence.recur(x, valid, first, *weights, **how)
    g = scattered(rng, *states.shape)
    assert_like_twin(recurrence.recur_grad, g, x, valid, *weights[:2], states, gates, **how)


@pytest.mark.parametrize("kernel", [elementwise.relu, elementwise.tanh, elementwise.sigmoid])
def test_activations_keep_their_digits_at_the_extremes(kernel):
    sizes = np.concatenate([np.geomspace(1e-20, 80, 5000), [0, 200, 1e30, np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(kernel(x), kernel.twin(x.astype(float)), rtol=1e-6, atol=1e-38)


@given(batches, st.integers(1, 9), st.sampled_from([(), (5,), (3, 4), (17, 19)]), seeds)
def test_channels(batch, depth, rest, seed):
    rng = np.random.default_rng(seed)
    x, g = scattered(rng, batch, depth, *rest), scattered(rng, batch, depth, *rest)
    gamma, beta = scattered(rng, depth), scattered(rng, depth)
    assert_like_twin(channels.bias_add, x, beta)
    assert_like_twin(channels.channel_sum, x, tolerance=1e-4)
    assert_like_twin(channels.batch_norm, x, gamma, beta, eps=1e-2)
    _, mean, variance = channels.batch_norm(x, gamma, beta, eps=1e-2)
    assert_like_twin(channels.batch_norm_infer, x, gamma, beta, mean, variance, eps=1e-2)
    assert_like_twin(
        channels.batch_norm_grad, g, x, gamma, mean, variance, eps=1e-2, tolerance=1e-4
    )


@given(
    batches,
    st.integers(1, 40),
    st.sampled_from([np.int32, np.int64]),
    st.sampled_from([1, 300]),
    seeds,
)
def test_cross_entropy(batch, classes, label_type, scale, seed):
    rng = np.random.default_rng(seed)
    logits = scattered(rng, batch, classes)
    logits *= scale
    labels = scattered(rng, values=rng.integers(classes, size=batch).astype(label_type))
    assert_like_twin(loss.sparse_cross_entropy, logits, labels)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_cross_entropy_of_logits_that_are_not_finite(odd):
    logits = np.where(np.eye(9), odd, 1).astype(np.float32)
    assert_like_twin(loss.sparse_cross_entropy, logits, np.arange(9) // 2)


@pytest.mark.parametrize("label", [-1, 3, 2**32, -(2**40)])
def test_a_label_out_of_range_never_reaches_the_kernel(label):
    logits = np.zeros((2, 3), np.float32)
    loss.sparse_cross_entropy(logits, np.array([0, 2]))
    with pytest.raises(ValueError, match=f"A label is {label}"):
        loss.sparse_cross_entropy(logits, np.array([0, label]))


@given(shapes, st.sampled_from([0.0, 0.1]), st.booleans(), seeds)
def test_updates(shape, decay, nesterov, seed):
    rng = np.random.default_rng(seed)
    rate, momentum, g = (
        np.array(0.1, np.float32),
        np.array([0.9], np.float32)[0, ...],
        scattered(rng, *shape),
    )
    adam = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-3, "decay": decay}
    for kernel, count, numbers, attrs in [
        (update.momentum_update, 2, (rate, momentum), {"decay": decay, "nesterov": nesterov}),
        (update.adam_update, 3, (rate,), adam),
    ]:
        ours = rng.random((count, g.size + 2), np.float32)  # the ends of each row are guards
        twins = ours.copy()
        kernel(*[row[1:-1].reshape(shape) for row in ours], g, *numbers, **attrs)
        kernel.twin(*[row[1:-1].reshape(shape) for row in twins], g, *numbers, **attrs)
        np.testing.assert_allclose(ours, twins, atol=1e-5)
        np.testing.assert_array_equal(ours[:, [0, -1]], twins[:, [0, -1]])


@given(st.sampled_from([1, 5, 32, 700]), st.integers(1, 20), st.integers(1, 130), seeds)
def test_adam_of_a_product(batch, rows, columns, seed):
    rng = np.random.default_rng(seed)
    inputs = scattered(rng, batch, rows), scattered(rng, batch, columns), np.array(0.1, np.float32)
    adam = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-3, "decay": 0.1}
    ours = rng.random((3, rows * columns + 2), np.float32)  # the ends of each row are guards
    twins = ours.copy()
    for kernel, state in [(update.adam_of_product, ours), (update.adam_of_product.twin, twins)]:
        kernel(*[row[1:-1].reshape(rows, columns) for row in state], *inputs, **adam)
    np.testing.assert_allclose(ours, twins, rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(ours[:, [0, -1]], twins[:, [0, -1]])


@given(batches, st.integers(1, 3), pair(1, 30), pair(1, 40), seeds)
def test_images_agree_to_the_bit(batch, depth, old, new, seed):
    rng = np.random.default_rng(seed)
    pixels = scattered(rng, values=rng.integers(256, size=(batch, *old, depth), dtype=np.uint8))
    assert_like_twin(images.resize_bilinear, pixels, size=new, tolerance=0)
    assert_like_twin(images.look_up, pixels, scattered(rng, depth, 256), tolerance=0)


def ones(*shape):
    return np.ones(shape, np.float32)


THREE = {"window": Window((3, 3)), "groups": 1}


@pytest.mark.parametrize(
    "call",
    [
        lambda: convolution.conv2d(ones(8, 2, 5, 5), ones(4, 3, 3, 3), **THREE),
        lambda: convolution.conv2d(ones(8, 3, 5, 5), ones(4, 3, 2, 2), **THREE),
        lambda: convolution.conv2d(ones(8, 3, 5, 5), ones(4, 3, 3, 3), ones(3), **THREE),
        lambda: convolution.conv2d_weight_grad(ones(8, 4, 9, 9), ones(8, 3, 5, 5), **THREE),
        lambda: convolution.conv2d_input_grad(
            ones(8, 4, 2, 2), ones(4, 3, 3, 3), size=(9, 9), **THREE
        ),
        lambda: matrix.matmul(ones(8, 3), ones(400, 5), transpose_a=False, transpose_b=False),
        lambda: channels.bias_add(ones(8, 300), ones(2)),
        lambda: elementwise.relu_grad(ones(800), ones(2)),
        lambda: loss.sparse_cross_entropy(ones(800, 3), np.zeros(2, np.int32)),
        lambda: update.momentum_update(
            ones(900), ones(2), ones(900), ones(), ones(), decay=0, nesterov=False
        ),
        lambda: update.momentum_update(
            np.frombuffer(bytes(8), np.float32),
            ones(2),
            ones(2),
            ones(),
            ones(),
            decay=0,
            nesterov=False,
        ),
    ],
)
def test_inputs_that_do_not_fit_raise(call):
    with pytest.raises((ValueError, IndexError)):
        call()


def test_other_dtypes_empty_and_unaligned_arrays_go_to_the_twin():
    unaligned = np.zeros(3, [("a", np.uint8), ("b", np.float32)])["b"]
    unaligned[:] = [-1, 2, 3]
    for x in (np.array([-1.0, 2.0]), ones(0, 3), np.array([-4, 4], np.int8), unaligned):
        np.testing.assert_array_equal(elementwise.relu(x), np.maximum(x, 0), strict=True)


def test_a_result_that_is_kept_is_never_used_again():
    kept = [elementwise.relu(np.full(50, i, np.float32))[10:] for i in range(40)]
    assert [x[0] for x in kept] == list(range(40))
