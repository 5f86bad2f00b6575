"""Fusion: one kernel does the work of several ops, while the numbers are still in its registers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from mslab.dispatch import Op
from mslab.graph.chains import join_chains
from mslab.graph.ir import Graph, Node, Value
from mslab.kernels import update
from mslab.kernels.twins import Kernel
from mslab.ops.nn import kernel_ops

# For each node that a rule rewrites, the nodes that take its place.
Rewrite = dict[Node, list[Node]]


class _Surroundings:
    """What a rule may ask about the graph."""

    def __init__(self, graph: Graph) -> None:
        self.nodes, self.users = graph.nodes, graph.users()
        self._places = {node: place for place, node in enumerate(graph.nodes)}
        self._writers = [node for node in graph.nodes if node.op.writes]
        self._makers = {value: node for node in graph.nodes for value in node.outputs}

    def maker(self, value: Value, *ops: Op) -> Node | None:
        node = self._makers.get(value)
        return node if node and any(node.op.compute is op.compute for op in ops) else None

    def feeding_only(self, node: Node, *ops: Op, position: int = 0) -> Node | None:
        """The node that makes an input of `node` for it alone, if it can wait until then."""
        maker = self.maker(node.inputs[position], *ops)
        return (
            maker
            if maker and self.users[node.inputs[position]] == [node] and self.can_wait(maker, node)
            else None
        )

    def can_wait(self, early: Node, late: Node) -> bool:
        span = range(self._places[early], self._places[late])
        between = [node for node in self._writers if self._places[node] in span]
        changed = {node.inputs[position] for node in between for position in node.op.writes}
        return changed.isdisjoint(early.values)

    def might_view_state(self, reader: Node) -> bool:
        """Whether it might read a weight's own memory. Only a kernel's result is surely new."""
        makers = [self._makers.get(value) for value in reader.values]
        return any(value.kind == "state" for value in reader.values) or not self._views.isdisjoint(
            makers
        )

    @cached_property
    def _views(self) -> set[Node]:
        found: set[Node] = set()
        for node in self.nodes:
            reads = any(x.kind == "state" or self._makers.get(x) in found for x in node.values)
            if reads and not isinstance(node.op.compute, Kernel):
                found.add(node)
        return found


def _bias_into_product(node: Node, around: _Surroundings) -> Rewrite | None:
    product = node.op is kernel_ops.bias_add and around.feeding_only(
        node, kernel_ops.conv2d, kernel_ops.matmul
    )
    if not product or len(product.inputs) > 2 or product.attrs.get("relu"):
        return None
    op, inputs = (
        Op(f"{product.op.name}+BiasAdd", product.op.compute),
        (*product.inputs, node.inputs[1]),
    )
    return {product: [], node: [replace(product, op=op, inputs=inputs, outputs=node.outputs)]}


def _relu_into_product(node: Node, around: _Surroundings) -> Rewrite | None:
    product = node.op is kernel_ops.relu and around.feeding_only(
        node, kernel_ops.conv2d, kernel_ops.matmul
    )
    if not product:
        return None
    op, attrs = Op(f"{product.op.name}+ReLU", product.op.compute), product.attrs | {"relu": True}
    return {product: [], node: [replace(product, op=op, attrs=attrs, outputs=node.outputs)]}


def _relu_into_pool(pool: Node, around: _Surroundings) -> Rewrite | None:
    """max(relu(x)) = relu(max(x)), and after pooling there are fewer numbers, both ways."""
    relu = pool.op is kernel_ops.max_pool and around.maker(pool.inputs[0], kernel_ops.relu)
    if not relu or not around.can_wait(relu, pool):
        return None
    window, (pooled, which) = pool.attrs["window"], pool.outputs
    if max(window.padding) >= min(window.kernel) or window.dilation != (1, 1):
        return None  # a window might see nothing but padding
    op, attrs = Op("ReLU+MaxPool", pool.op.compute), pool.attrs | {"relu": True}
    rewrite: Rewrite = {relu: [], pool: [replace(pool, op=op, inputs=relu.inputs, attrs=attrs)]}
    for mask in around.users[relu.outputs[0]]:
        if mask is pool:
            continue
        spread = (
            mask
            and mask.op is kernel_ops.relu_grad
            and around.feeding_only(mask, kernel_ops.max_pool_grad)
        )
        if not mask or not spread or spread.inputs[1] is not which:
            return None
        small = Value("result", pooled.shape, mask.outputs[0].dtype, pooled.order)
        rewrite[spread] = []
        rewrite[mask] = [
            replace(mask, inputs=(spread.inputs[0], pooled), outputs=(small,)),
            replace(spread, inputs=(small, which), outputs=mask.outputs),
        ]
    # Among negative numbers `which` comes out differently, which only a ReLU's gradient hides.
    return rewrite if all(user in rewrite for user in around.users[which]) else None


def _gradient_into_adam(node: Node, around: _Surroundings) -> Rewrite | None:
    """Adam waits for memory and a product for arithmetic, so together they wait less."""
    product = node.op is kernel_ops.adam_update and around.feeding_only(
        node, kernel_ops.matmul, position=3
    )
    if not product or product.attrs != {"transpose_a": True, "transpose_b": False}:
        return None
    *state, _, rate = node.inputs
    if len(product.inputs) > 2 or around.might_view_state(product):
        return None  # an update might change what the product still reads
    op = Op("MatMul+Adam", update.adam_of_product, writes=node.op.writes)
    return {product: [], node: [replace(node, op=op, inputs=(*state, *product.inputs, rate))]}


def _apply(rule: Callable[[Node, _Surroundings], Rewrite | None], graph: Graph) -> Graph:
    around, rewrites = _Surroundings(graph), Rewrite()
    for node in graph.nodes:
        rewrite = rule(node, around)
        if rewrite and rewrites.keys().isdisjoint(rewrite):
            rewrites.update(rewrite)
    return graph.rebuilt([new for node in graph.nodes for new in rewrites.get(node, [node])], {})


def fuse(graph: Graph) -> Graph:
    for rule in (_bias_into_product, _relu_into_pool, _relu_into_product, _gradient_into_adam):
        graph = _apply(rule, graph)
    return join_chains(graph)
