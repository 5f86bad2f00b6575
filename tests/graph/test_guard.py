"""A graph stands in for a function only while all that the function reads can be compared."""

import array
import builtins
import copy
import dataclasses
import enum
import functools
import io
import itertools
import logging
import threading
from collections import OrderedDict, defaultdict, namedtuple
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest

import mslab as ms
from mslab import Parameter, Tensor, nn, ops
from mslab._base import notices
from mslab.graph import compiled

X = Tensor([1.0, 2.0])
HELD = None


@pytest.fixture(autouse=True)
def traces(monkeypatch):
    made, trace = [], compiled.capture
    monkeypatch.setattr(notices, "_said", set())
    monkeypatch.setattr(compiled, "capture", lambda *given: made.append(1) or trace(*given))
    return made


class Slotted:
    __slots__ = ("__hidden",)

    def __init__(self):
        self.__hidden = 1

    def get(self):
        return self.__hidden

    def put(self, value):
        self.__hidden = value


@dataclasses.dataclass
class Settings:
    scale: float = 1.0


class Dotted(dict):
    __getattr__ = dict.__getitem__


class Leaky(nn.LeakyReLU):
    pass


def tagged():
    tensor = Tensor(1.0)
    tensor.notes = [1]
    return tensor


class Twice(Settings):
    def get(self):
        return 2


class Once(Settings):
    def get(self):
        return 1


class Weighted(float):
    weight = 1


def matched(settings):
    match settings:
        case Settings(value):
            return value


def member():
    return enum.Enum("Task", "A B", module=__name__).A


def rename(space, n):
    space["k" * (n + 2)] = space.pop(next(iter(space)))


def put(key):
    return lambda thing, n: thing.__setitem__(key, n)


def set_to(name):
    return lambda thing, n: setattr(thing, name, n)


def nothing(thing, n):
    pass


# How to make the thing, how a function reads a number from it, and how it changes between calls.
COMPARABLE = {
    "renamed key": (lambda: {"k": 1}, lambda d: len(next(iter(d))), rename),
    "renamed attribute": (Settings, lambda s: hasattr(s, "kkkkk"), lambda s, n: rename(vars(s), n)),
    "reordered dict": (
        lambda: OrderedDict(a=1, b=2, c=3),
        lambda d: next(iter(d.values())),
        lambda d, n: d.move_to_end(next(iter(d))),
    ),
    "set": (lambda: {1}, max, lambda s, n: (s.clear(), s.add(n))),
    "dict with dots": (lambda: Dotted(a=1), lambda d: d.a, put("a")),
    "defaultdict": (lambda: defaultdict(int, a=1), lambda d: d["a"], put("a")),
    "proxy": (
        lambda: MappingProxyType({"a": [1]}),
        lambda d: d["a"][0],
        lambda d, n: d["a"].insert(0, n),
    ),
    "small array": (lambda: np.ones(3), lambda a: a[0], put(0)),
    "reshaped array": (lambda: np.ones(12), len, lambda a, n: a.resize((n, 12 // n))),
    "class": (Once, lambda s: s.get(), lambda s, n: setattr(s, "__class__", Twice)),
    "match": (Settings, matched, set_to("scale")),
    "format": (Settings, lambda s: float("{0.scale}".format(s)), set_to("scale")),  # noqa: UP030, UP032
    "enum": (member, lambda task: getattr(task, "weight", 1), set_to("weight")),
    "number with attributes": (Weighted, lambda x: x.weight, set_to("weight")),
    "private slot": (Slotted, Slotted.get, Slotted.put),
    "asdict": (Settings, lambda s: sum(dataclasses.asdict(s).values()), set_to("scale")),
    "astuple": (Settings, lambda s: dataclasses.astuple(s)[0], set_to("scale")),
    "copy": (Settings, lambda s: copy.copy(s).scale, set_to("scale")),
    "setting of a layer": (Leaky, lambda layer: layer(-X), set_to("alpha")),
    "attribute of a tensor": (tagged, lambda t: t.notes[0], lambda t, n: t.notes.insert(0, n)),
    "defaults": (
        lambda: lambda a=1: a,
        lambda f: f(),
        lambda f, n: setattr(f, "__defaults__", (n,)),
    ),
    "partial": (
        lambda: functools.partial(sum, [1]),
        lambda f: f(),
        lambda f, n: f.args[0].append(n),
    ),
    "context": (
        int,
        lambda _: ms.get_context("max_call_depth"),
        lambda _, n: ms.set_context(max_call_depth=n + 1),
    ),
}
NOT_COMPARABLE = {
    "Generator": (lambda: np.random.default_rng(0), lambda rng: rng.normal(), nothing),
    "its method": (lambda: np.random.default_rng(0).normal, lambda draw: draw(), nothing),
    "RandomState": (lambda: np.random.RandomState(0), lambda rng: rng.rand(), nothing),
    "iterator": (itertools.count, next, nothing),
    "its __next__": (lambda: itertools.count().__next__, lambda f: f(), nothing),
    "generator": (lambda: (n for n in range(99)), next, nothing),
    "large array": (lambda: np.ones(400_000, np.float32), lambda a: a[0], put(0)),
    "long tuple": (lambda: ([1],) * 6000, lambda t: t[0][0], lambda t, n: t[0].insert(0, n)),
    "long dict": (lambda: Dotted.fromkeys(range(6000), 1), lambda d: d[0], put(0)),
    "objects": (lambda: np.array([{0: 1}]), lambda a: a[0][0], lambda a, n: put(0)(a[0], n)),
    "mask": (
        lambda: np.ma.ones(9),
        lambda a: a.count(),
        lambda a, n: a.__setitem__(n, np.ma.masked),
    ),
    "bytearray": (lambda: bytearray(1), lambda b: b[0], put(0)),
    "array.array": (lambda: array.array("i", [1]), lambda a: a[0], put(0)),
    "memoryview": (lambda: memoryview(bytearray(1)), lambda m: m[0], put(0)),
    "file": (lambda: io.StringIO("123456789"), lambda file: int(file.read(1)), nothing),
    "local": (threading.local, lambda local: getattr(local, "a", 1), set_to("a")),
    "Event": (threading.Event, lambda event: event.is_set(), lambda event, n: event.set()),
    "Logger": (
        lambda: logging.Logger("own"),
        lambda log: log.level,
        lambda log, n: log.setLevel(n),
    ),
    "cache": (lambda: functools.cache(lambda: [1]), lambda f: f()[0], lambda f, n: put(0)(f(), n)),
}


def as_an_argument(thing, read, wrap):
    return functools.partial(wrap(lambda x, given: x * read(given)), X, thing)


def in_a_keyword(thing, read, wrap):
    return functools.partial(wrap(lambda **named: X * read(named["a"][0])), a=[thing])


def as_a_default(thing, read, wrap):
    return wrap(lambda given=thing: X * read(given))


def in_a_closure(thing, read, wrap):
    return wrap(lambda: X * read(thing))


def as_a_global(thing, read, wrap):
    globals()["HELD"] = SimpleNamespace(inner=(thing,))
    return wrap(lambda: X * read(HELD.inner[0]))


def in_a_cell(thing, read, wrap):
    class Net(nn.Cell):
        def construct(self):
            return X * read(self._observers["a"])

    return wrap(Net().add_flags(_observers={"a": thing}))


def in_a_hook(thing, read, wrap):
    net = nn.Identity()
    net.register_forward_hook(functools.partial(lambda given, *call: X * read(given), thing))
    return functools.partial(wrap(net), X)


@pytest.mark.parametrize(
    "place",
    [as_an_argument, in_a_keyword, as_a_default, in_a_closure, as_a_global, in_a_cell, in_a_hook],
)
@pytest.mark.parametrize("kind", [*COMPARABLE, *NOT_COMPARABLE])
def test_a_change_is_noticed_or_there_is_no_graph(kind, place, capsys, traces):
    make, read, change = (COMPARABLE | NOT_COMPARABLE)[kind]
    results = []
    for wrap in (lambda function: function, ms.jit):
        ms.set_context(max_call_depth=9)
        thing = make()
        call, seen = place(thing, read, wrap), []
        for n in range(3):
            seen += [call().tolist() for _ in range(3)]
            change(thing, n + 2)
        results.append(seen)
    assert results[0] == results[1] and results[0][0] != results[0][-1]
    assert ("op by op" in capsys.readouterr().err) == (kind in NOT_COMPARABLE)
    assert len(traces) <= 3


@pytest.mark.parametrize(
    ("owner", "name", "new"),
    [
        (nn.Tanh, "construct", lambda self, x: x),
        (ops, "relu", ops.exp),
        (np, "e", 3.0),
        (builtins, "SCALE", 2.0),
    ],
)
def test_what_is_replaced_in_a_library_takes_effect(owner, name, new, monkeypatch, capsys):
    def function(x):
        return ops.relu(layer(x)) * np.e * SCALE  # noqa: F821

    monkeypatch.setattr(builtins, "SCALE", 1.0, raising=False)
    layer, fast = nn.Tanh(), ms.jit(function)
    before = [fast(X).tolist() for _ in range(2)]
    monkeypatch.setattr(owner, name, new)
    assert fast(X).tolist() == function(X).tolist() != before[1]
    assert capsys.readouterr().err == ""


def test_the_notice_names_the_argument_and_its_line(capsys):
    @ms.jit
    def noisy(x, rng):
        y = x * 2
        return y + float(rng.normal())

    noisy(X, np.random.default_rng(0))
    said = capsys.readouterr().err
    assert "uses rng (Generator)" in said and "return y + float(rng.normal())" in said


Pair = namedtuple("Pair", "first second")
Kind = enum.Enum("Kind", "SMALL LARGE")


def test_what_is_only_carried_around_costs_no_graph(capsys, traces):
    class Net(nn.Cell):
        log = logging.getLogger("own")

        def __init__(self, rng=np.random.default_rng(0)):  # noqa: B008
            super().__init__()
            self.rng, self.data, self.losses = rng, np.ones(400_000), []
            self.kind, self.sizes, self.folder = Kind.LARGE, Pair(2, 1), Path("runs")
            self.dense, self.drop = nn.Dense(2, 2), ops.Dropout(0.5, 1, 2)

        def construct(self, x):
            size = int(np.prod(self.sizes)) * self.sizes.second * len(self.folder.name) // 4
            return self.drop(self.dense(x.reshape(-1, size)))[0] * (self.kind is Kind.LARGE)

    ms.set_context(mode=ms.GRAPH_MODE)
    net = Net()
    for _ in range(30):
        net.losses.append(net(X).tolist())
    assert capsys.readouterr().err == "" and len(traces) == 1 and ms.graph.stages(net)


def test_a_graph_follows_parameters_to_new_memory_without_a_new_trace(capsys, traces):
    def train(wrap):
        ms.set_seed(1)
        net, kept = nn.Dense(2, 3), []
        optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
        step = wrap(nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer))
        for n in range(30):
            step(X[None], ops.ones((1, 3)))
            kept.append(net.weight.asnumpy())
            net.weight.set_data(Tensor(kept[-1] * 0.9))
            optimizer.learning_rate.set_data(0.1 / (n + 1))
        return kept

    np.testing.assert_allclose(train(ms.jit), train(lambda step: step), atol=1e-6)
    assert capsys.readouterr().err == "" and len(traces) == 1


def test_set_data_inside_a_graph_leaves_earlier_views_alone(capsys, traces):
    class Counter(nn.Cell):
        def __init__(self):
            super().__init__()
            self.total = Parameter(ops.zeros(2))

        def construct(self, x):
            before = self.total[:1]
            self.total = self.total + x
            return before * 1, self.total

    ms.set_context(mode=ms.GRAPH_MODE)
    net, kept = Counter(), []
    for n in range(4):
        before, total = net(X)
        assert before.tolist() == [n] and total is net.total
        kept.append(total.asnumpy())
    assert np.array(kept).tolist() == [[n, 2 * n] for n in range(1, 5)]
    assert capsys.readouterr().err == "" and len(traces) == 1


def test_two_tensors_on_one_array_part_when_one_of_them_moves():
    weight = Parameter(ops.ones(2))
    alias = ops.assign(weight, X)
    both = ms.jit(lambda: weight * 10 + alias)
    assert both().tolist() == both().tolist() == [11, 22]
    weight.set_data(ops.zeros(2))
    assert both().tolist() == both().tolist() == [1, 2]
