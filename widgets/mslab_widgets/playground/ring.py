"""A ring all-reduce, one round at a time."""

import numpy as np

from mslab._base.translation import tr
from mslab_widgets.drawing import Markup, listing, say, tag, tint
from mslab_widgets.playground import Choice, Position, play


def play_ring() -> None:
    """Step through the rounds in which 2 to 6 ranks add up their gradients."""
    rounds = Position(tr("round"), 0, lambda values: 2 * values["ranks"] - 1)
    play(draw, ranks=Choice(tr("ranks"), 4, range(2, 7)), rounds=rounds)


def after(held: np.ndarray, rounds: int) -> np.ndarray:
    """`held[r, c]` is piece c at rank r. In round t, rank r hands piece r - t to the next."""
    held, ranks = held.copy(), np.arange(len(held))
    for turn in range(rounds):
        pieces, nexts = (ranks - turn) % len(held), (ranks + 1) % len(held)
        kept = held[nexts, pieces] if turn < len(held) - 1 else 0  # first add, later replace
        held[nexts, pieces] = kept + held[ranks, pieces]
    return held


def draw(ranks: int, rounds: int) -> list[Markup]:
    start = np.random.default_rng(0).integers(1, 10, (ranks, ranks))
    held, terms = after(start, rounds), after(np.ones_like(start), rounds)

    def cell(rank: int, piece: int) -> Markup:
        text = str(held[rank, piece])
        if rounds and piece == (rank - rounds) % ranks:  # it has just arrived
            before, sent = after(start, rounds - 1)[[rank, rank - 1], piece]
            text = f"{before} + {sent} = {text}" if rounds < ranks else f"↓ {text}"
        shade = tint(terms[rank, piece] - 1, ranks - 1)
        look = f"display: block; width: 7em; text-align: center; {shade}"
        return tag("span", text + " ✓" * int(terms[rank, piece] == ranks), style=look)

    heading = ["", *(tr("piece {number}", number=c) for c in range(ranks))]
    rows = [
        [tr("rank {number}", number=r), *(cell(r, c) for c in range(ranks))] for r in range(ranks)
    ]
    sent = tr(
        "So far each rank has sent {rounds}/{ranks} of a gradient.", rounds=rounds, ranks=ranks
    )
    return [listing([heading, *rows]), say(_story(ranks, rounds)), say(sent)]


def _story(ranks: int, rounds: int) -> str:
    if rounds == 0:
        return tr("Each row is one rank's gradient. Every rank needs the sum of each column.")
    if rounds < ranks - 1:
        return tr("Each rank has sent one piece to the rank below, which added its own to it.")
    if rounds == ranks - 1:
        return tr("Half way: each rank has one finished sum, marked ✓.")
    if rounds < 2 * ranks - 2:
        return tr("The finished sums travel on. They replace what was there, and nothing is added.")
    return tr("Done: all ranks hold the same sums.")
