"""The ways to ask for a gradient, and the structure of what they give."""

from oracle.table import Table, ms, sample

nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor
table = Table()


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = ms.Parameter(Tensor(sample(2, seed=5)), "w")
        self.unused = ms.Parameter(Tensor([1.0]), "unused")

    def construct(self, x, y):
        return x * x * y * self.w


def xy():
    return Tensor(sample(2)), Tensor(sample(2, seed=1))


def two_outputs(x, y):
    return x * y, x + x * x


def on_net(name, make, *more):
    def run():
        net = Net()
        return make(net, net.trainable_params())(*xy(), *map(Tensor, more))

    table.add(name, run)


def on_xy(name, make, **options):
    table.add(name, lambda: make()(*xy()), **options)


for position in (0, 1, (0,), (0, 1), (1, 0)):
    on_net(f"position {position}", lambda net, w, p=position: ms.grad(net, p))
    on_net(f"position {position} and weights", lambda net, w, p=position: ms.grad(net, p, w))
on_net("weights", lambda net, w: ms.grad(net, None, w))
on_net("one weight", lambda net, w: ms.grad(net, None, w[0]))
on_net("a list of one weight", lambda net, w: ms.grad(net, None, w[:1]))
on_net("a ParameterTuple", lambda net, w: ms.value_and_grad(net, None, ms.ParameterTuple(w)))
on_net("value and all", lambda net, w: ops.value_and_grad(net, (0, 1), w))
on_net("ids", lambda net, w: ms.grad(net, (0, 1), w, return_ids=True))
on_net("ids of weights", lambda net, w: ms.value_and_grad(net, None, w, return_ids=True))
on_net("GradOperation", lambda net, w: ops.GradOperation()(net))
on_net("get_all", lambda net, w: ops.GradOperation(get_all=True)(net))
on_net("get_by_list", lambda net, w: ops.GradOperation(False, True)(net, ms.ParameterTuple(w)))
on_net("both", lambda net, w: ops.GradOperation(True, True)(net, ms.ParameterTuple(w)))
on_net("sens", lambda net, w: ops.GradOperation(True, False, True)(net), sample(2, seed=2))
on_net("second derivative", lambda net, w: ms.grad(ms.grad(net), (0, 1), w))
on_net("third derivative", lambda net, w: ms.grad(ms.grad(ms.grad(net)), 1))

on_xy("several outputs", lambda: ms.value_and_grad(two_outputs, (0, 1)))
on_xy("grad with aux", lambda: ms.grad(two_outputs, (0, 1), has_aux=True))
on_xy("value_and_grad with aux", lambda: ms.value_and_grad(two_outputs, has_aux=True))
on_xy("stop_gradient", lambda: ms.grad(lambda x, y: x * ops.stop_gradient(x * y), (0, 1)))
on_xy("an unused input", lambda: ms.grad(lambda x, y: x * 2, (0, 1)))
on_xy("the input itself", lambda: ms.grad(lambda x, y: x, (0, 1)))
on_xy("a branch", lambda: ms.grad(lambda x, y: x * y if x.sum() > y.sum() else x / y))
on_xy("through asnumpy", lambda: ms.grad(lambda x, y: x * Tensor(x.asnumpy())))
on_xy("a list as output", lambda: ms.grad(lambda x, y: [x * y, x]))
on_xy("a penalty", lambda: ms.grad(lambda x, y: (ms.grad(two_outputs)(x, y) ** 2).sum(), (0, 1)))
table.add("a number as input", lambda: ms.grad(lambda x, n: x * n)(xy()[0], 3))
table.add("a keyword", lambda: ms.grad(lambda x, n=1: x * n)(xy()[0], n=3))
table.add("ints as input", lambda: ms.grad(lambda x, n: x * n, (0, 1))(xy()[0], Tensor([1, 2]))[0])
table.add("broadcasting", lambda: ms.grad(two_outputs, (0, 1))(Tensor(sample(3, 1)), xy()[0]))
table.add("get_all of one", lambda: ops.GradOperation(True)(lambda x: x * x)(xy()[0]))
table.add("sens of two", lambda: ops.GradOperation(sens_param=True)(two_outputs)(*xy(), xy()))


@table.case
def get_grad():
    net = Net()
    grads = ms.grad(net, (0, 1), net.trainable_params(), return_ids=True)(*xy())
    return ms.get_grad(grads, 1), ms.get_grad(grads, net.w)


@table.case
def a_frozen_weight():
    net = Net()
    net.w.requires_grad = False
    return ms.grad(net, 0, [net.w, net.unused])(*xy())


@table.case
def a_parameter_as_input():
    net = Net()
    return ms.grad(lambda w, x: w * w * x)(net.w, xy()[0])


@table.case
def through_data_and_value():
    net = Net()
    by = [lambda x: net.w.data * x, lambda x: net.w.value() * x]
    return [ms.grad(function, None, net.w)(xy()[0]) for function in by]


class OwnGradient(nn.Cell):
    def construct(self, x, y):
        return x * y

    def bprop(self, x, y, out, dout):
        return dout + out, dout * 7 + x


class OwnWithWeight(Net):
    def __init__(self):
        super().__init__()
        self.internal_params = [self.w]

    def bprop(self, x, y, out, dout):
        return (dout * 2, y), {self.w: dout * 3}


class OwnWithTwoOutputs(nn.Cell):
    def construct(self, x, y):
        return x * y, x + y

    def bprop(self, x, y, out, dout):
        return dout[0] + out[1], dout[1] + 1


class OwnWithTooFew(OwnGradient):
    def bprop(self, x, y, out, dout):
        return (dout,)


on_xy("bprop", lambda: ms.value_and_grad(lambda x, y: OwnGradient()(x * 2, y) * 3, (0, 1)))
on_xy("bprop of two outputs", lambda: ms.grad(lambda *xs: OwnWithTwoOutputs()(*xs)[0], (0, 1)))


@table.case
def bprop_of_a_weight():
    net = OwnWithWeight()
    return ms.grad(net, (0, 1), [net.w])(*xy())


@table.case
def set_grad_makes_one_forward_pass():
    net = nn.BatchNorm1d(2).set_train().set_grad()
    x = Tensor(sample(3, 2))
    net(x)
    grads = ops.GradOperation(get_by_list=True)(net, ms.ParameterTuple([net.beta]))(x)
    return grads, net.moving_mean


on_xy("bprop with too few", lambda: ms.grad(OwnWithTooFew(), (0, 1)), raises=True)
on_xy("nothing to differentiate by", lambda: ms.grad(two_outputs, None), raises=True)
on_xy("a negative position", lambda: ms.grad(two_outputs, -1), raises=True)
on_xy("a list of positions", lambda: ms.grad(two_outputs, [0, 1]), raises=True)
on_xy("a position past the end", lambda: ms.grad(two_outputs, 2), raises=True)
on_xy("aux without extras", lambda: ms.grad(lambda x, y: x * y, has_aux=True), raises=True)
