"""Timing the same training with and without something that watches it."""

import statistics


def take_turns(names, rounds, measure):
    """Each variant's runs, made in changing order. All must end with the same weights."""
    results = {name: [] for name in names}
    measure(names[0])  # loads the kernels
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(measure(name))
    if len({run["weights"] for runs in results.values() for run in runs}) != 1:
        raise SystemExit("The runs ended with different weights.")
    print(f"Medians of {rounds} rounds. Every run ended with the same weights, bit for bit.\n")
    return results


def row(name, runs, plain):
    """Seconds, and the overhead over `plain`: in all, in the first round, in processor time."""
    pairs = list(zip(runs, plain, strict=True))
    wall, processor = ([a[k] / b[k] - 1 for a, b in pairs] for k in ("wall", "processor"))
    shares = statistics.median(wall), wall[0], statistics.median(processor)
    seconds = statistics.median(run["wall"] for run in runs)
    return f"| {name} | {seconds:.3f} | " + " | ".join(f"{x:+.1%}" for x in shares) + " |"
