"""The `mslab` command. Each subcommand is an entry point, imported only when it is used."""

from __future__ import annotations

import difflib
import sys
from importlib.metadata import EntryPoint, entry_points, version

from mslab._base.notices import let_any_text_print


def main(argv: list[str] | None = None) -> int:
    """Run `mslab COMMAND ARGS`, and return its exit status."""
    let_any_text_print()
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    commands = {point.name: point for point in entry_points(group="mslab.commands")}
    if name in commands:
        return commands[name].load()(rest)
    if name in ("-h", "--help", "help"):
        print("usage: mslab COMMAND [ARGS]\n\ncommands:")
        for each in sorted(commands):
            print(f"  {each:<10}{_summary(commands[each])}")
        print("\n`mslab COMMAND --help` says more. `mslab --version` gives the version.")
        return 0
    if name in ("-V", "--version"):
        print(f"mslab {version('mslab')}")
        return 0
    near = [f"run {name}"] if name.endswith(".py") else difflib.get_close_matches(name, commands)
    hint = f"Did you mean `mslab {near[0]}`?" if near else f"Try: {', '.join(sorted(commands))}."
    print(f"mslab: there is no command {name!r}. {hint}", file=sys.stderr)
    return 2


def _summary(command: EntryPoint) -> str:
    try:
        main = command.load()
    except ImportError as error:  # one broken command must not hide the others
        return f"(cannot be used: {error})"
    return (main.__doc__ or sys.modules[command.module].__doc__ or "").partition("\n")[0]
