WARM = "function(); function()\n"
TIMED = "start = clock()\nfor _ in range(calls):\n    function()\n"
READ = "read = {output} | {x for _, inputs in graph for x in inputs}\n"
NEEDS = """
def needs(name):
    return {name}.union(*map(needs, dict(graph).get(name, [])))
kept = [op for op in graph if op[0] in needs(output)]
"""
SKIP = ["timing", "timing-chart", "counting", "pipeline-sketch"]
ATTEMPTS = {
    "stopwatch": [
        (
            WARM + "times = []\nwhile len(times) < calls:\n    start = clock()\n    function()\n"
            "    times.append(clock() - start)\nreturn np.mean(times)",
            "right",
            "",
        ),
        (TIMED + "return (clock() - start) / calls", "wrong", "compiling is counted"),
        (WARM + TIMED + "return clock() - start", "wrong", "all the calls together"),
        ("return 1.5", "wrong", "never ran"),
        ("clock()\n" + WARM + TIMED + "return (clock() - start) / calls", "right", ""),
        (WARM + WARM + TIMED + "return (clock() - start) / calls", "wrong", "twice to warm up"),
    ],
    "one-graph": [
        ("return v / ops.maximum(length, 1.0)", "right", ""),
        ("return v / max(length, 1)", "wrong", "still runs line by line"),
        ("return v / length", "wrong", "stretched"),
        ("return ops.where(length > 1, v, v / length)", "wrong", "right way round"),
        (
            {"@ms.jit\ndef shorten(v):\n    return v / (v * v).sum().sqrt().clip(1, None)"},
            "right",
            "",
        ),
        ("return v / length if length > 1 else v", "wrong", "still runs line by line"),
    ],
    "dead-code": [
        (NEEDS + "return kept", "right", ""),
        (NEEDS + "return kept[::-1]", "wrong", "backwards"),
        (READ + "return [op for op in graph if op[0] in read]", "wrong", "dead too"),
        (
            "return [op for op in graph if op[0] in (output, *dict(graph)[output])]",
            "wrong",
            "roundabout",
        ),
        (NEEDS + "return tuple([name, tuple(inputs)] for name, inputs in kept)", "right", ""),
        ("return graph", "wrong", "does not need"),
        (NEEDS + "return kept[:-1]", "wrong", "that `output` needs"),
    ],
}
