"""Each kind of fault, written in several styles, gets its cause and its line as the first finding.

A comment marks the line, for the test alone: the doctor reads no comments.
"""

from itertools import pairwise

import numpy as np
import pytest

import english
import mslab as ms
from mslab import Parameter, Tensor, nn, ops
from mslab._base import columns
from mslab._base.translation import speaking
from mslab.dataset import GeneratorDataset, MnistDataset, NumpySlicesDataset, transforms, vision
from mslab.debug import Doctor
from mslab.initializer import Normal, initializer
from mslab_datasets import mnist

FAULTS, HEALTHY = [], []  # the programs take turns at the two modes


def causes(kind):
    return lambda program: FAULTS.append((program, kind, len(FAULTS) % 2))


def healthy(program):
    HEALTHY.append((program, len(HEALTHY) % 2))


def classes(count=960, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, 8)).astype(np.float32)
    return x, x[:, :3].argmax(1).astype(np.int32)


def mlp(*middle, **start):
    return nn.SequentialCell(nn.Dense(8, 24, **start), nn.ReLU(), *middle, nn.Dense(24, 3, **start))


def fit(net, optimizer=None, data=None, loss=None, epochs=2):
    optimizer = optimizer or nn.Momentum(net.trainable_params(), 0.05, 0.9)
    model = ms.Model(net, loss or nn.CrossEntropyLoss(), optimizer, metrics={"loss"})
    model.train(epochs, data or NumpySlicesDataset(classes()).batch(32))
    return model


def loop(forward, optimizer, x, y, steps=60):
    gradient = ms.value_and_grad(forward, None, optimizer.parameters)
    for start in np.arange(steps) * 32 % len(x):
        optimizer(gradient(Tensor(x[start : start + 32]), Tensor(y[start : start + 32]))[1])


class Net(nn.Cell):
    def __init__(self, between=lambda x: x):
        super().__init__()
        self.hidden, self.out, self.between = nn.Dense(8, 24), nn.Dense(24, 3), between

    def construct(self, x):
        return self.out(self.between(ops.relu(self.hidden(x))))


@causes("rate_too_high")
def adam_with_a_named_rate():
    net = mlp()
    rate = 20.0  # cause
    fit(net, nn.Adam(net.trainable_params(), learning_rate=rate))


@causes("rate_too_high")
def regression_that_diverges():
    x, _ = classes()
    net = nn.Dense(8, 1)
    optimizer = nn.SGD(net.trainable_params(), 8.0)  # cause
    loop(lambda x, y: ops.mse_loss(net(x), y), optimizer, x, x[:, :1] * 2)


@causes("rate_too_high")
def a_list_of_rates():
    net = mlp()
    fit(net, nn.Momentum(net.trainable_params(), [30.0] * 60, 0.9))  # cause


@causes("rate_too_high")
def a_rate_raised_on_the_way():
    net = mlp()
    optimizer = nn.Momentum(net.trainable_params(), 0.05, 0.9)
    fit(net, optimizer, epochs=1)
    optimizer.learning_rate.set_data(20.0)  # cause
    fit(net, optimizer)


@causes("rate_too_high")
def updates_without_an_optimizer():
    net, (x, y) = mlp(), classes(64)
    weights = net.trainable_params()
    gradient = ms.grad(lambda x, y: ops.cross_entropy(net(x), y), None, weights)
    for _ in range(30):
        for weight, g in zip(weights, gradient(Tensor(x), Tensor(y)), strict=True):  # cause
            ops.assign_sub(weight, 200 * g)


@causes("rate_too_low")
def still_worse_than_guessing_after_hundreds_of_steps():
    x, net = classes()[0], nn.Dense(8, 1)
    optimizer = nn.SGD(net.trainable_params(), 2e-4)  # cause
    loop(lambda x, y: ops.mse_loss(net(x), y), optimizer, x, x[:, :1] + 2, steps=240)


def train_at(speed):
    net = mlp()
    fit(net, nn.SGD(net.trainable_params(), speed))


@causes("rate_too_low")
def a_rate_passed_to_a_function():
    train_at(1e-5)  # cause


@causes("vanishing_gradients")
def a_stack_of_sigmoids():
    layers = [each for _ in range(6) for each in (nn.Dense(24, 24), nn.Sigmoid())]  # cause
    fit(mlp(*layers))


@causes("vanishing_gradients")
def deep_with_small_weights():
    layers = [nn.Dense(24, 24, Normal(0.01), activation="tanh") for _ in range(8)]  # cause
    fit(mlp(*layers))


@causes("exploding_gradients")
def deep_with_large_weights():
    start = Normal(1.5)  # cause
    fit(mlp(*[nn.Dense(24, 24, weight_init=start, activation="relu") for _ in range(5)]))


@causes("dead_units")
def negative_biases():
    first = nn.Dense(8, 24, bias_init=-8.0)  # cause
    fit(nn.SequentialCell(first, nn.ReLU(), nn.Dense(24, 3)))


@causes("saturated_units")
def tanh_after_large_weights():
    first = nn.Dense(8, 16, weight_init=Normal(30.0))  # cause
    fit(nn.SequentialCell(first, nn.Tanh(), nn.Dense(16, 3)), epochs=3)


@causes("symmetric_start")
def constants_set_afterwards():
    net = mlp()
    for weight in net.get_parameters():
        weight.set_data(initializer(0.1, weight.shape))  # cause
    fit(net, nn.Adam(net.trainable_params(), 0.01))


@causes("loss_has_wrong_sign")
def a_penalty_with_the_wrong_sign():
    encoder, spread, decoder = nn.Dense(8, 8), nn.Dense(8, 8), nn.Dense(8, 8)
    net = nn.CellList([encoder, spread, decoder])

    def forward(x, _):
        mean, log_variance = encoder(x), spread(x)
        code = mean + ops.exp(log_variance / 2) * ops.randn_like(mean)
        divergence = 0.05 * ops.mean(1 + log_variance - mean**2 - ops.exp(log_variance))  # cause
        return ops.mse_loss(decoder(code), x) + divergence

    loop(forward, nn.Adam(net.trainable_params(), 0.1), *classes(), steps=120)


def attend_with(hide, shift=False):
    """Each place is to name the first token, or with `shift` the next, which is 1 or 2 higher."""
    random = np.random.default_rng(0)
    text = random.integers(0, 6, (960, 7))
    if shift:
        text = (text[:, :1] + random.integers(1, 3, text.shape).cumsum(1)) % 6
    x = text[:, :-1].astype(np.int32)
    y = text[:, 1:] if shift else np.repeat(text[:, :1], 6, 1)
    words, places, query, out = nn.Embedding(6, 12), nn.Embedding(6, 12), *dense(12, 12, 6)
    net = nn.CellList([words, places, query, out])

    def forward(x, y):
        states = words(x) + places(ops.arange(6))
        weights = ops.softmax(hide(query(states) @ states.swapaxes(1, 2)), -1)
        return ops.cross_entropy(out(weights @ states).reshape(-1, 6), y.reshape(-1))

    loop(forward, nn.Adam(net.trainable_params(), 0.03), x, y.astype(np.int32), steps=90)


def dense(*sizes):
    return [nn.Dense(*pair) for pair in pairwise(sizes)]


PAST = np.tri(6, dtype=bool)


@causes("mask_inverted")
def a_mask_that_marks_what_to_keep():
    attend_with(lambda scores: scores.masked_fill(Tensor(PAST), -1e9))  # cause


@causes("mask_inverted")
def a_language_model_that_sees_only_the_future():
    attend_with(lambda scores: scores.masked_fill(Tensor(PAST), -np.inf), shift=True)  # cause


@healthy
def a_language_model_with_a_causal_mask():
    attend_with(lambda scores: scores.masked_fill(Tensor(~PAST), -1e9), shift=True)


@healthy
def a_reward_for_entropy():
    net = mlp()

    def forward(x, y):
        logs = ops.log_softmax(net(x))
        return ops.nll_loss(logs, y) + 0.7 * (logs.exp() * logs).sum(1).mean()

    loop(forward, nn.Adam(net.trainable_params(), 0.02), *classes())


@causes("nan")
def log_of_zero():
    fit(Net(lambda x: ops.log(x)))  # cause


@causes("nan")
def gradient_of_a_root_at_zero():
    net = mlp()

    def forward(x, y):
        scores = net(x)
        penalty = ops.sqrt(ops.square(scores - scores.max()).min())  # cause
        return ops.cross_entropy(scores, y) + penalty

    loop(forward, nn.SGD(net.trainable_params()), *classes())


@causes("nan")
def missing_values_that_relu_hides():
    x, y = classes()
    holed = np.where(x > 3, np.float32("nan"), x)  # cause
    fit(mlp(), data=NumpySlicesDataset({"x": holed, "y": y}).batch(32))


@causes("unscaled_inputs")
def a_table_in_its_own_units():
    x, y = classes()
    table = x * np.float32([1, 50, 3000, 1, 1, 1, 1, 1]) + 100  # cause
    fit(mlp(), data=NumpySlicesDataset((table, y)).batch(32))


@causes("unscaled_inputs")
def pixels_into_a_convolution():
    data = MnistDataset(mnist() / "train", num_samples=960)
    data = data.map(vision.Resize((10, 10)), "image")
    data = data.map(vision.Rescale(1.0, 0), "image")  # cause
    data = data.map(vision.HWC2CHW(), "image").map(transforms.TypeCast(ms.int32), "label")
    layers = [nn.Conv2d(1, 4, 3, stride=2), nn.ReLU(), nn.Flatten(), nn.Dense(100, 10)]
    fit(nn.SequentialCell(layers), data=data.batch(32))


@causes("softmax_twice")
def softmax_as_an_activation():
    last = nn.Dense(24, 3, activation="softmax")  # cause
    fit(nn.SequentialCell(nn.Dense(8, 24), nn.ReLU(), last))


@causes("softmax_twice")
def softmax_by_hand_with_one_hot_labels():
    net, (x, y), loss = mlp(), classes(), nn.SoftmaxCrossEntropyWithLogits(reduction="mean")

    def forward(x, y):
        powers = ops.exp(net(x))
        shares = powers / powers.sum(1, keepdims=True)  # cause
        return loss(shares, y)

    loop(forward, nn.SGD(net.trainable_params()), x, np.eye(3, dtype=np.float32)[y])


@causes("softmax_twice")
def sigmoid_before_a_loss_with_logits():
    x, y = classes()
    net = nn.SequentialCell(
        nn.Dense(8, 1),
        nn.Sigmoid(),  # cause
    )
    data = NumpySlicesDataset((x, (y[:, None] == 0).astype(np.float32))).batch(32)
    fit(net, data=data, loss=nn.BCEWithLogitsLoss())


@causes("loss_broadcasts")
def flat_targets_in_a_step_cell():
    x, net = classes(64)[0], nn.Dense(8, 1)
    targets = x[:, 0] - x[:, 1]  # cause
    optimizer = nn.Adam(net.trainable_params(), 0.05)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.L1Loss()), optimizer)
    for _ in range(30):
        step(Tensor(x), Tensor(targets))


@causes("loss_broadcasts")
def squeezed_predictions():
    x, net = classes(32)[0], nn.Dense(8, 1)
    optimizer = nn.SGD(net.trainable_params())
    gradient = ms.grad(lambda x, y: ((net(x)[:, 0] - y) ** 2).mean(), None, optimizer.parameters)
    column = 2 * x.sum(1, keepdims=True)  # cause
    for _ in range(30):
        optimizer(gradient(Tensor(x), Tensor(column)))


@causes("no_gradient")
def a_detour_through_numpy():
    fit(Net(lambda x: Tensor(np.tanh(x.asnumpy()))))  # cause


@causes("no_gradient")
def rounding():
    fit(Net(lambda x: ops.floor(x * 4)))  # cause


@causes("no_gradient")
def a_layer_that_is_never_called():
    net = Net()
    net.extra = nn.Dense(24, 24)  # cause
    fit(net, nn.Momentum(net.trainable_params(), 0.05, 0.9, weight_decay=1e-3))


@causes("parameters_not_optimized")
def layers_in_a_dict():
    class Parts(nn.Cell):
        def __init__(self):
            super().__init__()
            self.parts = {"first": nn.Dense(8, 4)}  # cause
            self.out = nn.Dense(4, 3)

        def construct(self, x):
            return self.out(ops.tanh(self.parts["first"](x)))

    fit(Parts())


@causes("parameters_not_optimized")
def the_optimizer_of_an_older_network():
    optimizer = nn.SGD(mlp().trainable_params())  # cause
    fit(mlp(), optimizer)


@causes("parameters_not_optimized")
def nobody_calls_the_optimizer():
    net, (x, y) = mlp(), classes(32)
    gradient = ms.grad(lambda x, y: ops.cross_entropy(net(x), y), None, net.trainable_params())
    for _ in range(5):
        gradient(Tensor(x), Tensor(y))  # cause


@causes("parameters_made_anew")
def a_layer_made_in_construct():
    fit(Net(lambda x: nn.Dense(24, 24)(x)))  # cause


@causes("parameters_made_anew")
def a_parameter_made_in_construct():
    fit(Net(lambda x: x * Parameter(initializer(Normal(1.0), 24))))  # cause


@causes("sorted_batches")
def a_buffer_that_is_too_small():
    x, y = classes()
    rows = sorted(zip(x, y, strict=True), key=lambda row: row[1])
    data = GeneratorDataset(rows, ["x", "y"], shuffle=False)
    data = data.shuffle(8)  # cause
    fit(mlp(), data=data.batch(32))


@causes("training_mode_on")
def batch_norm_never_switched_off():
    net = mlp(nn.BatchNorm1d(24))
    fit(net)
    net(Tensor(classes(50, seed=1)[0]))  # cause


@causes("training_mode_on")
def the_dropout_function_in_evaluation():
    model = fit(Net(lambda x: ops.dropout(x, 0.5)))  # cause
    model.eval(NumpySlicesDataset(classes(64, seed=1)).batch(32))


@causes("training_mode_off")
def not_switched_back_after_scoring():
    net = mlp(nn.Dropout(p=0.3))
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), nn.SGD(net.get_parameters())
    )
    step.set_train()
    for _ in range(3):
        for x, y in NumpySlicesDataset(classes()).batch(32):
            step(x, y)
        net.set_train(False)  # cause


@causes("overfitting")
def few_noisy_samples():
    (x, y), net = classes(48), nn.SequentialCell(nn.Dense(8, 128), nn.ReLU(), nn.Dense(128, 3))
    y[::3] = 0
    model = ms.Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params(), 0.02), {"acc"})
    valid = NumpySlicesDataset(classes(200, seed=1)).batch(50)
    model.fit(60, NumpySlicesDataset((x, y)).batch(16), valid, 20)  # cause


@causes("constant_output")
def normalising_a_single_value():
    norm = nn.LayerNorm((1,))  # cause
    fit(nn.SequentialCell(nn.Dense(8, 1), norm, nn.Dense(1, 3)))


@causes("outputs_summed")
def has_aux_forgotten():
    net, (x, y) = mlp(), classes(32)
    optimizer = nn.Adam(net.trainable_params(), 0.01)

    def forward(x, y):
        scores = net(x)
        return ops.cross_entropy(scores, y), scores

    gradient = ms.value_and_grad(forward, None, optimizer.parameters)  # cause
    for _ in range(30):
        optimizer(gradient(Tensor(x), Tensor(y))[1])


@causes("outputs_summed")
def a_step_cell_whose_network_also_returns_its_answers():
    class Scored(nn.WithLossCell):
        def construct(self, x, y):
            answers = self._backbone(x)
            return self._loss_fn(answers, y), answers

    x, net = classes(32)[0], nn.Dense(8, 1)
    step = nn.TrainOneStepCell(Scored(net, nn.MSELoss()), nn.SGD(net.trainable_params()))
    for _ in range(30):
        step(Tensor(x), Tensor(x[:, :1]))  # cause


@causes("loss_has_wrong_sign")
def a_log_probability_without_its_minus():
    net, (x, y) = mlp(), classes()

    def forward(x, y):
        return (ops.log_softmax(net(x)) * y).sum(1).mean()  # cause

    loop(forward, nn.Adam(net.trainable_params(), 0.01), x, np.eye(3, dtype=np.float32)[y])


@causes("loss_has_wrong_sign")
def a_negated_error_that_overflows():
    x, net = classes()[0], nn.Dense(8, 1)
    optimizer = nn.SGD(net.trainable_params(), 0.3)
    loop(lambda x, y: -ops.mse_loss(net(x), y), optimizer, x, x[:, :1], steps=240)  # cause


@causes("constant_inputs")
def a_factor_of_zero():
    data = NumpySlicesDataset(classes(), ["x", "y"])
    data = data.map(lambda x: x * (1 // 255) - 0.5, "x")  # cause
    fit(mlp(), data=data.batch(32), epochs=1)


@causes("parameters_not_optimized")
def the_optimizer_of_another_network_with_loaded_weights():
    net = mlp()
    ms.load_param_into_net(net, mlp().parameters_dict())
    fit(net, nn.SGD(mlp().trainable_params()))  # cause


@causes("loss_not_averaged")
def a_loss_for_each_sample():
    x, net = classes()[0], nn.Dense(8, 1)
    loss = nn.MSELoss(reduction="none")  # cause
    loop(lambda x, y: loss(net(x), y), nn.SGD(net.trainable_params(), 0.1), x, x[:, :1])


@causes("too_much_dropout")
def the_share_to_keep_given_as_p():
    fit(mlp(nn.Dropout(p=0.99)))  # cause


@causes("optimizer_made_anew")
def adam_made_in_the_loop():
    net, (x, y) = mlp(), classes(32)
    gradient = ms.grad(lambda x, y: ops.cross_entropy(net(x), y), None, net.trainable_params())
    for _ in range(25):
        nn.Adam(net.trainable_params(), 0.02)(gradient(Tensor(x), Tensor(y)))  # cause


@healthy
def plain_sgd_made_in_the_loop():
    net, (x, y) = mlp(), classes(32)
    gradient = ms.grad(lambda x, y: ops.cross_entropy(net(x), y), None, net.trainable_params())
    for step in range(25):
        nn.SGD(net.trainable_params(), 1 / (1 + step))(gradient(Tensor(x), Tensor(y)))


@healthy
def two_optimizers_that_take_turns():
    net, (x, y) = mlp(), classes(32)
    gradient = ms.grad(lambda x, y: ops.cross_entropy(net(x), y), None, net.trainable_params())
    for optimizer in [nn.Adam(net.trainable_params()), nn.RMSProp(net.trainable_params())] * 13:
        optimizer(gradient(Tensor(x), Tensor(y)))


@healthy
def two_losses_that_are_meant_to_be_summed():
    net, (x, y) = mlp(), classes()

    def forward(x, y):
        scores = net(x)
        return ops.cross_entropy(scores, y), 1e-4 * ops.square(scores).sum(1), scores.argmax(1)

    loop(forward, nn.Adam(net.trainable_params(), 0.02), x, y)


@healthy
def a_likelihood_that_falls_below_zero():
    x, net, spread = classes()[0], nn.Dense(8, 1), Parameter(Tensor(0.0), "log_spread")

    def forward(x, y):
        return (ops.square((net(x) - y) / ops.exp(spread)) / 2 + spread).mean()

    loop(forward, nn.Adam([*net.trainable_params(), spread], 0.05), x, x[:, :1])


@healthy
def a_similarity_that_is_maximised():
    x, net = classes()[0], nn.Dense(8, 4)

    def forward(x, y):
        answers = net(x)
        return -((answers * y).sum(1) / ops.sqrt(ops.square(answers).sum(1))).mean()

    loop(forward, nn.Adam(net.trainable_params(), 0.2), x, x[:, :4])


@healthy
def accuracy_logged_on_training_batches():
    net = mlp(nn.Dropout(p=0.2)).set_train()
    optimizer = nn.Adam(net.trainable_params(), 0.01)
    gradient = ms.value_and_grad(
        lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters
    )
    for x, y in NumpySlicesDataset(classes()).batch(16):
        net(x)
        optimizer(gradient(x, y)[1])
        net(x)
    net.set_train(False)
    net(Tensor(classes(seed=1)[0]))


@healthy
def fine_tuning_a_head():
    source, net = mlp(), mlp()
    fit(source)
    ms.load_param_into_net(net, {k: v for k, v in source.parameters_dict().items() if k < "2"})
    fit(net, nn.Adam(net[2].trainable_params(), 0.02))


@healthy
def a_schedule_and_loss_scaling():
    net = mlp()
    optimizer = nn.Adam(net.trainable_params(), nn.CosineDecayLR(0.0, 0.02, 60))
    scaling = ms.amp.DynamicLossScaleManager()
    model = ms.Model(net, nn.CrossEntropyLoss(), optimizer, loss_scale_manager=scaling)
    model.train(2, NumpySlicesDataset(classes()).batch(32))


@healthy
def an_autoencoder():
    net, (x, _) = nn.SequentialCell(nn.Dense(8, 4), nn.Tanh(), nn.Dense(4, 8)), classes()
    loop(lambda x, _: ops.mse_loss(net(x), x), nn.Adam(net.trainable_params(), 0.01), x, x)


@healthy
def a_recurrent_network_over_tokens():
    class Reader(nn.Cell):
        def __init__(self):
            super().__init__()
            self.embed, self.rnn = nn.Embedding(40, 8), nn.GRU(8, 8, batch_first=True)
            self.out = nn.Dense(8, 2)

        def construct(self, tokens):
            return self.out(self.rnn(self.embed(tokens))[0][:, -1])

    tokens = np.random.default_rng(0).integers(40, size=(640, 3)).astype(np.int32)
    net, data = Reader(), NumpySlicesDataset((tokens, tokens[:, -1] % 2)).batch(32)
    fit(net, nn.Adam(net.trainable_params(), 0.03), data)


def tag_time_first(shape, from_dataset):
    """The first axis is time here, so it is right that its places influence each other."""
    rnn, head, random = nn.GRU(1, 8), nn.Dense(8, 1), np.random.default_rng(0)
    net = nn.CellList([rnn, head])
    xs = random.normal(size=(60, *shape, 1)).astype(np.float32)
    ys = xs + np.roll(xs, 1, 1) / 2 + random.normal(size=xs.shape).astype(np.float32)
    optimizer = nn.Adam(net.trainable_params(), 0.03)

    def forward(x, y):
        return ops.mse_loss(head(rnn(x.reshape(len(x), -1, 1))[0]).reshape(y.shape), y)

    gradient = ms.grad(forward, None, optimizer.parameters)
    pairs = zip(map(Tensor, xs), map(Tensor, ys), strict=True)
    for x, y in NumpySlicesDataset((xs, ys)) if from_dataset else pairs:
        optimizer(gradient(x, y))


@healthy
def ready_made_batches_with_time_first():
    tag_time_first((6, 10), True)


@healthy
def one_long_series_for_each_step():
    tag_time_first((40,), False)


@healthy
def a_gan():
    maker, critic = mlp(nn.BatchNorm1d(24)).set_train(), nn.Dense(3, 1)
    ours, theirs = (nn.Adam(each.trainable_params(), 0.002) for each in (maker, critic))
    fool = ms.grad(lambda z: ops.softplus(-critic(maker(z))).mean(), None, ours.parameters)

    def doubt(real, fake):
        return (ops.softplus(-critic(real)) + ops.softplus(critic(fake))).mean()

    tell = ms.grad(doubt, None, theirs.parameters)
    for _ in range(40):
        theirs(tell(ops.randn(32, 3) + 1, maker(ops.randn(32, 8))))
        ours(fool(ops.randn(32, 8)))


@healthy
def fitting_two_numbers():
    slope, offset = Parameter(Tensor(0.0), "slope"), Parameter(Tensor(0.0), "offset")
    x = classes()[0][:, 0]
    loop(lambda x, y: ((slope * x + offset - y) ** 2).mean(), nn.SGD([slope, offset]), x, 3 * x + 1)


@healthy
def a_cell_with_its_own_gradient():
    class Twice(nn.Cell):
        def construct(self, x):
            return x * 2

        def bprop(self, x, out, g):
            return (g * 2,)

    fit(mlp(Twice()))


@pytest.mark.parametrize(("program", "kind", "mode"), FAULTS)
def test_the_first_finding_is_the_cause(program, kind, mode, capsys):
    ms.set_context(mode=mode)
    with Doctor() as doctor:
        program()
    report = capsys.readouterr().out
    assert [each.kind for each in doctor.findings[:1]] == [kind], report
    first = doctor.findings[0]
    assert first.line.text.endswith("# cause"), report
    assert "Could not" not in report and "could not" not in report and "lost track" not in report
    assert not first.withdrawn, report
    assert len(doctor.findings) == 1, report


@pytest.mark.once
@pytest.mark.parametrize(("kind", "program"), {kind: each for each, kind, _ in FAULTS}.items())
def test_each_kind_is_found_and_told_in_chinese(kind, program, capsys):
    with speaking("zh"), Doctor() as doctor:
        program()
    report, first = capsys.readouterr().out, doctor.findings[0]
    for line in (first.line, *first.related):
        report = report.replace(line.text, "")
    assert first.kind == kind and report.startswith("医生：发现 1 个问题")
    assert english.left_in(report) == [], report
    assert all(columns.width(line) <= 100 for line in report.splitlines())


@pytest.mark.parametrize(("program", "mode"), HEALTHY)
def test_a_healthy_run_gets_no_finding(program, mode, capsys):
    ms.set_context(mode=mode)
    with Doctor():
        program()
    report = capsys.readouterr().out
    assert report.startswith("Doctor: no problems found\n"), report
    assert "Could not" not in report and "lost track" not in report and "No training" not in report


def test_a_run_whose_loss_rose_is_not_told_to_train_on():
    net, (x, y) = mlp(), classes(32)
    optimizer = nn.Adam(net.trainable_params(), 0.01)
    gradient = ms.grad(lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters)
    with Doctor(False) as doctor:
        for _ in range(30):
            optimizer(tuple(-g for g in gradient(Tensor(x), Tensor(y))))
    assert not doctor.findings, doctor.report
    assert "the sign of the update" in doctor.report.notes[0] and doctor.report.state == "open"


def test_a_loss_without_a_floor_gets_a_note():
    net = mlp()
    with Doctor(False) as doctor:
        fit(net, loss=nn.NLLLoss())
    assert "log_softmax" in doctor.report.notes[0], doctor.report


@pytest.mark.parametrize("grouped", [False, True])
def test_trials_go_on_where_the_list_of_rates_ran_out(grouped):
    net, rates = mlp(), [30.0] * 40
    weights = [{"params": net.trainable_params(), "lr": rates}]
    optimizer = nn.Adam(weights) if grouped else nn.Adam(net.trainable_params(), rates)
    with pytest.raises(RuntimeError, match="only 40"), Doctor(False) as doctor:
        fit(net, optimizer)
    assert doctor.try_fix().helped and doctor.findings[0].kind == "rate_too_high"
    assert not doctor.report.notes


def test_a_run_that_did_not_learn_is_never_called_well():
    x, y = classes()
    with Doctor(False) as doctor:
        fit(mlp(), data=NumpySlicesDataset((x, np.roll(y, 1))).batch(32))
    assert not doctor.findings and "still open" in doctor.report.verdict
    assert "do the labels belong to their inputs" in doctor.report.notes[-1]


@pytest.mark.parametrize(
    ("depth", "start", "rate", "kinds"),
    [
        (8, None, 1e-5, ["vanishing_gradients", "rate_too_low"]),
        (0, "zeros", 50.0, ["symmetric_start", "rate_too_high"]),
    ],
)
def test_two_faults_that_hide_each_other_are_both_named(depth, start, rate, kinds):
    layers = [each for _ in range(depth) for each in (nn.Dense(24, 24), nn.Sigmoid())]
    net = mlp(*layers, weight_init=start, bias_init=start)
    with Doctor(False) as doctor:
        fit(net, nn.Momentum(net.trainable_params(), rate, 0.9))
    assert [each.kind for each in doctor.findings] == kinds, doctor.report
    assert doctor.try_fix().helped and "Set the rate to" in doctor.try_fix().change


def test_a_mask_is_not_the_source_of_a_nan():
    hidden = Tensor(np.arange(24) > 20)

    def attend(x):
        scores = x.masked_fill(hidden, float("-inf"))
        return ops.softmax(scores, 1) * scores  # 0 times infinity

    with Doctor(False) as doctor:
        fit(Net(attend), epochs=1)
    assert doctor.findings[0].title.endswith("comes from Mul"), doctor.report


@pytest.mark.parametrize("function", [ops.log, ops.sqrt, lambda x: x**0.5])
def test_no_tiny_number_is_advised_against_negative_inputs(function):
    with Doctor(False) as doctor:
        fit(Net(lambda x: function(x - 0.5)), epochs=1)
    assert "is negative" in doctor.findings[0].fix, doctor.report


def test_no_op_is_blamed_for_the_overflow_of_a_loss_without_a_floor():
    net = mlp()
    with Doctor(False) as doctor:
        loop(lambda x, _: -ops.exp(net(x)).mean(), nn.SGD(net.trainable_params(), 0.3), *classes())
    assert "right sign?" in doctor.findings[0].fix, doctor.report


def test_a_head_that_was_replaced_after_the_optimizer_was_made():
    net = mlp()
    optimizer = nn.Adam(net.trainable_params(), 0.01)
    net[2] = nn.Dense(24, 3)
    with Doctor(False) as doctor:
        loop(lambda x, y: ops.cross_entropy(net(x), y), optimizer, *classes())
    assert "after the last change" in doctor.findings[0].fix, doctor.report
