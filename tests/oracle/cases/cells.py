"""Cells, containers and parameters: names, order, printed forms and hooks."""

import copy
from collections import OrderedDict

from oracle.table import Table, ms, sample

nn, Parameter, Tensor = ms.nn, ms.Parameter, ms.Tensor
table = Table()


def dense(**settings):
    return nn.Dense(2, 2, Tensor(sample(2, 2)), "ones", **settings)


def x():
    return Tensor(sample(1, 2))


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]


class Holder(nn.Cell):
    def __init__(self, auto_prefix=True, **members):
        super().__init__(auto_prefix)
        for name, value in members.items():
            setattr(self, name, value)

    def construct(self, x):
        return x


def network():
    body = nn.SequentialCell(dense(), nn.ReLU(), nn.BatchNorm1d(2))
    scale = Parameter(Tensor([1.0]), name="foo")
    return Holder(body=body, scale=scale, shift=Parameter(Tensor([0.0])), head=dense())


@table.case
def names_and_order():
    net = network()
    return {
        "names": names(net),
        "paths": [path for path, _ in net.parameters_and_names("top")],
        "trainable": [p.name for p in net.trainable_params()],
        "untrainable": [p.name for p in net.untrainable_params()],
        "own": [p.name for p in net.trainable_params(recurse=False)],
        "dict": list(net.parameters_dict()),
        "state": list(net.state_dict()),
        "cells": [path for path, _ in net.cells_and_names()],
        "children": [list(net.name_cells()), list(net._cells), len(list(net.cells()))],
        "nested": names(Holder(net=net)),
        "sub-cell": str(net.get_sub_cell("body.1")),
    }


@table.case
def names_in_odd_places():
    shared, listed = dense(), [dense()]
    pair = ms.ParameterTuple([Parameter(Tensor([1.0]), "a"), Parameter(Tensor([1.0]))])
    cells = [Holder(a=shared, b=shared), Holder(plain=listed), Holder(False, net=dense())]
    return [names(cell) for cell in [*cells, Holder(pair=pair)]]


@table.case
def the_first_call_renames_duplicates():
    net = Holder()
    net.insert_child_to_cell("a", dense())
    net.insert_child_to_cell("b", dense())
    before = names(net)
    net(x())
    return before, names(net)


@table.case
def update_parameters_name():
    net = network()
    net.update_parameters_name("g.")
    return names(net)


@table.case
def modes():
    net = network()
    seen = [net.training, net.requires_grad, net.set_train() is net, net.body[2].training]
    return seen, net.set_train(False).body[2].training, net.phase, net.set_grad().requires_grad


@table.case
def apply_goes_children_first():
    seen = []
    network().apply(lambda cell: seen.append(cell.cls_name))
    return seen


@table.case
def printed_cells():
    layers = [dense(has_bias=False, activation="tanh"), nn.MaxPool2d(2, 2), nn.AvgPool2d((2, 3))]
    layers += [nn.Dropout(0.8), nn.Dropout(p=0.1), nn.Flatten(), nn.GroupNorm(1, 2), nn.Softmax()]
    layers += [nn.Conv2d(1, 2, 3, 2, "pad", 1, weight_init="normal"), nn.Embedding(3, 2)]
    layers += [nn.Conv1d(1, 2, 3, weight_init="ones"), nn.Linear(1, 2), nn.AdaptiveAvgPool2d(1)]
    return [str(each) for each in [network(), nn.CellList([nn.ReLU()]), *layers]]


@table.case
def assigning_to_members():
    net = network()
    scale = net.scale
    net.scale = Tensor([5.0])
    net.head = nn.Dense(2, 3)
    net._cells["body"] = nn.ReLU()
    del net.shift
    return net.scale is scale, scale, str(net), names(net)


@table.case
def copies_are_independent():
    net = Holder(head=dense())
    twin = copy.deepcopy(net)
    twin.head.bias.set_data(Tensor([7.0, 7.0]))
    return names(twin), net.head(x()), twin.head(x())


@table.case
def sequential_cell():
    net = Holder(body=nn.SequentialCell([dense(), nn.Tanh(), dense()]))
    body, seen = net.body, []
    body.append(dense(has_bias=False))
    seen += [names(net), len(body), body(x()), str(body[-1])]
    body[0] = dense(has_bias=False)
    del body[1]
    seen += [names(net), body(x()), str(body[1:]), [cell.cls_name for cell in body]]
    named = nn.SequentialCell(OrderedDict(fc=dense(), act=nn.ReLU()))
    return seen, names(named), named.fc(x()), nn.SequentialCell()(x()), bool(nn.SequentialCell())


@table.case
def cell_list():
    net = Holder(cells_=nn.CellList([dense(has_bias=False)]), late=nn.CellList())
    net.late.append(dense(has_bias=False))
    net.cells_.extend([nn.ReLU(), dense(has_bias=False)])
    net.cells_.insert(1, dense())
    seen = names(net)
    del net.cells_[0]
    return seen, names(net), [cell.cls_name for cell in net.cells_], len(net.cells_[:2])


@table.case
def cell_dict():
    cells = nn.CellDict({"a": dense(), "b": nn.ReLU()})
    net = Holder(named=cells)
    cells["c"] = dense(has_bias=False)
    popped = cells.pop("b")
    return names(net), list(cells.keys()), str(popped), "a" in cells, len(cells), cells["a"](x())


@table.case
def parameters():
    p = Parameter(Tensor([1.0, 2.0]), "p", requires_grad=False)
    made = [Parameter(value, "q") for value in (1, 1.5, [1, 2], sample(2).astype("float64"))]
    clone, zeros = p.clone(), p.clone("zeros")
    p.set_data(Tensor([3, 4]))
    return str([p, clone, *made]), p, clone, zeros, p.value(), str(p.data), p * 2, made


@table.case
def set_data_takes_the_new_shape():
    return Parameter(Tensor([1.0, 2.0])).set_data(Tensor([[1.0]]))


@table.case
def parameter_tuple():
    clones = ms.ParameterTuple(dense().trainable_params()).clone("moments", "zeros")
    return str(clones), clones


@table.case
def to_float():
    net = nn.SequentialCell(dense(), nn.ReLU()).to_float(ms.float16)
    return str(net(x()).dtype), str(net[0].weight.dtype)


@table.case
def forward_hooks():
    net, seen = dense(), []
    before = net.register_forward_pre_hook(lambda cell, inputs: inputs[0] * 2)
    net.register_forward_hook(lambda cell, inputs, output: seen.append((inputs, output)))
    after = net.register_forward_hook(lambda cell, inputs, output: -output)
    hooked = net(x()), ms.grad(net)(x())
    before.remove()
    after.remove()
    return hooked, net(x()), seen


@table.case
def backward_hooks():
    net, seen = nn.SequentialCell(dense(), dense(), nn.Tanh()), []
    net[1].register_backward_pre_hook(lambda cell, grad_output: (grad_output[0] * 2,))
    net[1].register_backward_hook(lambda cell, grad_in, grad_out: seen.append((grad_in, grad_out)))
    net[0].register_backward_hook(lambda cell, grad_in, grad_out: (grad_in[0] * 10,))
    return ms.grad(net, 0, net.trainable_params())(x()), seen


class NoSuper(nn.Cell):
    def __init__(self):
        self.fc = dense()


class WithForward(nn.Cell):
    def forward(self, x):
        return x


for name, function in {
    "no super().__init__()": NoSuper,
    "forward for construct": lambda: WithForward()(x()),
    "no such attribute": lambda: dense().parameters,
    "a number for a cell": lambda: setattr(network(), "head", 3),
    "a number for a parameter": lambda: setattr(network(), "scale", 3),
    "a dot in a name": lambda: Holder().insert_child_to_cell("a.b", dense()),
    "a method's name": lambda: Holder(cells=dense()),
    "a function in a sequence": lambda: nn.SequentialCell([ms.ops.relu]),
    "a tuple as a sequence": lambda: nn.SequentialCell((dense(), dense())),
    "an index past the end": lambda: nn.SequentialCell(dense())[1],
    "calling a CellList": lambda: nn.CellList([dense()])(x()),
    "equal names": lambda: ms.ParameterTuple([dense().weight, dense().weight]),
    "tensors in a ParameterTuple": lambda: ms.ParameterTuple([x()]),
    "set_data of an array": lambda: dense().bias.set_data(sample(2)),
    "requires_grad of 0": lambda: Parameter(x(), requires_grad=0),
    "to_float of ints": lambda: dense().to_float(ms.int32),
}.items():
    table.add(name, function, raises=True)
