"""Train a main workload with JAX: one compiled step, on data prepared beforehand."""

import jax
import numpy as np
import optax
from jax import lax
from workloads import now, read_digits, report, request

random = np.random.default_rng(1)


def forward(weights, x):
    """Images have their channels last. Weights that do not exist yet are made on the way."""

    def weight(name, *shape, start=None):
        if name not in weights:
            spread = random.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[:-1]))
            weights[name] = np.float32(spread if start is None else np.full(shape, start))
        return weights[name]

    for i, (kind, *sizes) in enumerate(workload.layers):
        width = x.shape[-1]
        if kind == "conv":
            channels, side, stride, padding = sizes
            kernel = weight(f"{i}", side, side, width, channels)
            axes = ("NHWC", "HWIO", "NHWC")
            x = lax.conv_general_dilated(
                x, kernel, (stride,) * 2, [(padding,) * 2] * 2, None, None, axes
            )
        elif kind == "dense":
            x = x @ weight(f"{i}", width, *sizes) + weight(f"{i} bias", *sizes, start=0)
        elif kind == "norm":
            x = jax.nn.standardize(x, (0, 1, 2))
            x = x * weight(f"{i}", width, start=1) + weight(f"{i} shift", width, start=0)
        elif kind == "max":
            x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2, width).max((2, 4))
        else:
            x = x.reshape(len(x), -1) if kind == "flatten" else getattr(jax.nn, kind)(x)
    return x


def prepared(split, count):
    images, labels = (each[:count] for each in read_digits(folder, split))
    shape = (len(images), workload.side, workload.side, 1)
    images = jax.image.resize(np.float32(images.transpose(0, 2, 3, 1)), shape, "bilinear")
    return np.asarray((images / 255 - 0.13) / 0.31), np.int32(labels)


def step(weights, state, x, y):
    def loss(weights):
        return optax.softmax_cross_entropy_with_integer_labels(forward(weights, x), y).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    changes, state = optimizer.update(gradients, state)
    return optax.apply_updates(weights, changes), state, value


workload, _, folder = request()
images, labels = prepared("train", workload.steps * workload.batch)
weights, ticks = {}, []
forward(weights, images[:2])
optimizer = optax.adam(0.001) if workload.optimizer == "adam" else optax.sgd(0.01, 0.9)
state, step = optimizer.init(weights), jax.jit(step, donate_argnums=(0, 1))
for rows in random.permutation(len(labels)).reshape(workload.steps, -1):
    weights, state, value = step(weights, state, images[rows], labels[rows])
    value.block_until_ready()
    ticks.append(now())
images, labels = prepared("test", 2000)
report(ticks, float((forward(weights, images).argmax(1) == labels).mean()))
