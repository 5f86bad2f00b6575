"""Check gradients against finite differences, which know nothing of the gradient rules."""

import numpy as np

import mslab as ms


def assert_gradients(function, *arrays, step=1e-6, tolerance=1e-5, order=1):
    """Check the gradient of `function(*tensors)` by each float array, in float64.

    Outputs are weighted unevenly before they are summed, so that a misplaced element shows.
    With `order=2` the second derivatives are checked too.
    """
    arrays = [np.asarray(array) for array in arrays]
    arrays = [array.astype(np.float64) if array.dtype.kind == "f" else array for array in arrays]
    positions = tuple(i for i, array in enumerate(arrays) if array.dtype.kind == "f")
    assert positions, "there is no float input to differentiate by"

    def total(*inputs):
        output = function(*inputs)
        outputs = output if isinstance(output, tuple | list) else [output]
        random = np.random.default_rng(0)
        floats = [x for x in outputs if x.is_floating_point()]
        assert floats, "there is no float output to differentiate"
        return sum((x * ms.Tensor(np.array(random.uniform(0.5, 2, x.shape)))).sum() for x in floats)

    def nudged(position, index, amount):
        changed = [array.copy() for array in arrays]
        changed[position][index] += amount
        return total(*map(ms.Tensor, changed)).item()

    gradient = ms.grad(total, positions)
    grads = gradient(*map(ms.Tensor, arrays))
    for position, found in zip(positions, grads if len(positions) > 1 else [grads], strict=True):
        expected = np.zeros(arrays[position].shape)
        for index in np.ndindex(expected.shape):
            rise = nudged(position, index, step) - nudged(position, index, -step)
            expected[index] = rise / (2 * step)
        assert found.shape == expected.shape
        np.testing.assert_allclose(
            found.asnumpy(), expected, tolerance, tolerance, False, f"gradient of input {position}"
        )
    if order > 1:
        assert_gradients(gradient, *arrays, step=step, tolerance=tolerance, order=order - 1)
