"""Buffer reuse: a value that nobody needs any more leaves its buffer to a later one.

That saves memory, and time too, as the buffer is probably still in the processor's cache.
"""

from dataclasses import replace

from mslab.graph.ir import Graph, Node
from mslab.kernels.block import Memory


def reuse_buffers(graph: Graph) -> Graph:
    start, end = ([graph.blocks[v].memory for v in each] for each in (graph.inputs, graph.outputs))
    moments = [start, *(_touched(graph, node) for node in graph.nodes), end]
    overwrites = [[], *(_in_place(graph, node) for node in graph.nodes), []]
    last_needed = {memory: now for now, memories in enumerate(moments) for memory in memories}
    buffers: dict[Memory, int] = {}
    sizes: list[int] = []
    free: list[int] = []
    for now, memories in enumerate(moments):
        own = [memory for memory in dict.fromkeys(memories) if memory.array is None]
        done = [memory for memory in own if last_needed[memory] == now]
        for old, new in overwrites[now]:
            if old in done and new not in buffers:
                buffers[new] = buffers[old]
                done.remove(old)
        for memory in own:
            if memory not in buffers:
                buffers[memory] = _take(free, sizes, memory.size)
        free += map(buffers.__getitem__, done)
    return replace(graph, buffers=buffers)


def _in_place(graph: Graph, node: Node) -> list[tuple[Memory, Memory]]:
    """An elementwise result may overwrite an input that lies just as it does."""
    if node.op.kind != "elementwise" or len(node.outputs) != 1 or not graph.jobs.get(node):
        return []
    out, inputs = graph.blocks[node.outputs[0]], [graph.blocks[x] for x in node.values]
    unlike = {x.memory for x in inputs if replace(x, memory=out.memory) != out}
    return [(x.memory, out.memory) for x in inputs if x.memory not in unlike]


def _touched(graph: Graph, node: Node) -> list[Memory]:
    memories = [graph.blocks[value].memory for value in (*node.values, *node.outputs)]
    return memories + [memory for job in graph.jobs.get(node, ()) for memory in job.memories]


def _take(free: list[int], sizes: list[int], size: int) -> int:
    """The buffer freed last that is large enough, but not wastefully so. Or else a new one."""
    for number in reversed(free):
        if size <= sizes[number] <= 4 * size:
            free.remove(number)
            return number
    sizes.append(size)
    return len(sizes) - 1
