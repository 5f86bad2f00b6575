"""Buffer reuse: a value that nobody needs any more leaves its buffer to a later one.

That saves memory, and time too, as the buffer is probably still in the processor's cache.
"""

from dataclasses import replace

from mslab.graph.ir import Graph, Node
from mslab.kernels.block import Memory


def reuse_buffers(graph: Graph) -> Graph:
    start, end = ([graph.blocks[v].memory for v in each] for each in (graph.inputs, graph.outputs))
    moments = [start, *(_touched(graph, node) for node in graph.nodes), end]
    last_needed = {memory: now for now, memories in enumerate(moments) for memory in memories}
    buffers: dict[Memory, int] = {}
    sizes: list[int] = []
    free: list[int] = []
    for now, memories in enumerate(moments):
        own = [memory for memory in dict.fromkeys(memories) if memory.array is None]
        for memory in own:
            if memory not in buffers:
                buffers[memory] = _take(free, sizes, memory.size)
        free += [buffers[memory] for memory in own if last_needed[memory] == now]
    return replace(graph, buffers=buffers)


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
