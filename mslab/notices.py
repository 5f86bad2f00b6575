"""Short messages for the learner that are neither results nor errors."""

import sys

_said: set[str] = set()


def say(message: str) -> None:
    print(f"mslab: {message}", file=sys.stderr, flush=True)


def say_once(message: str) -> None:
    if message not in _said:
        _said.add(message)
        say(message)
