"""Following a layer's setting back to the place where its number was written."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from typing import Any

from mslab._base.source import Span
from mslab._base.translation import sentences, tr
from mslab.debug.errors.failure import Cause
from mslab.debug.source import reading
from mslab.debug.source.places import Place
from mslab.debug.source.reading import Code

_OTHER_NAMES = {"in_channels": "in_features", "out_channels": "out_features"}
_MOST_STEPS = 8


def making_of(cell: Any) -> Code | None:
    """The call that made a layer, or a stage of a pipeline."""
    return reading.code_at(next(iter(cell._mslab_made_by), None))


def place_of(cell: Any) -> Place | None:
    call = making_of(cell)
    return call.place if call else cell._mslab_made_at and Place.of(cell._mslab_made_at)


def change_setting(
    cell: Any, name: str, new: object, fix: str, shared: bool = False, **facts: object
) -> Cause | None:
    """The cause, when a layer should have been made with `name=new`.

    `fix` has gaps for `{setting}`, `{new}` and the `facts`. A variable that an earlier call uses
    too is right for that one, and so is left alone, unless the change is meant to be `shared`.
    """
    own = next(kind for kind in type(cell).__mro__ if kind.__module__.startswith("mslab."))
    parameters = list(inspect.signature(own).parameters)
    name = name if name in parameters else _OTHER_NAMES.get(name, name)
    call, fix = making_of(cell), fix.format(setting=name, new=new, **facts)
    written = call and reading.argument(call, name, parameters)
    if written:
        return rewrite(written, cell._mslab_made_by[1:], str(new), fix, shared)
    place = place_of(cell)
    return place and Cause(place, fix, call and with_keyword(call, name, str(new)))


def with_keyword(call: Code, name: str, value: str) -> str | None:
    """A call's line with one more argument."""
    given = [*call.node.args, *call.node.keywords]
    if any(isinstance(each, ast.Starred) or getattr(each, "arg", "") is None for each in given):
        return None
    opening = call.text.removesuffix(")").rstrip(", ")
    return call.replaced(f"{opening}{', ' * bool(given)}{name}={value})")


def follow(written: Code, callers: Sequence[Span], shared: bool) -> tuple[Code, str | None]:
    """Where the value of `written` comes from: past variables, and up through calls.

    If that is a call which leaves the value to a parameter's default, its name is given too.
    """
    waiting = list(callers)
    for _ in range(_MOST_STEPS):
        if not shared and _used_earlier(written):
            break
        source, name = reading.assigned(written), getattr(written.node, "id", "")
        parameters = reading.parameters_of(written.scope)
        if source is None and name in parameters and not reading.binding(written) and waiting:
            call = reading.code_at(waiting.pop(0))
            source = call and reading.argument(call, name, parameters)
            if call and source is None and reading.default_of(written.scope, name):
                return call, name
        if source is None:
            break
        written = source
    return written, None


def rewrite(
    written: Code, callers: Sequence[Span], new: str, fix: str, shared: bool = False
) -> Cause:
    """Put `new` where the value of `written` comes from."""
    source, default = follow(written, callers, shared)
    through = (written.place,) if source != written else ()
    if default:
        fix = sentences(
            fix,
            tr(
                "It gets the default of `{default}`: pass {default}={new}.",
                default=default,
                new=new,
            ),
        )
        return Cause(source.place, fix, with_keyword(source, default, new), through)
    if _varies(source):
        return Cause(
            source.place, tr("{fix} Change what this loop gives it.", fix=fix), None, through
        )
    return Cause(source.place, fix, source.replaced(new), through)


def _varies(code: Code) -> bool:
    """Whether this uses a loop's variable, and so stands for several layers' settings."""
    loops = code.scope.find(ast.For | ast.ListComp | ast.GeneratorExp)
    around = [each for each in loops if code.node in ast.walk(each.node)]
    looped = {
        x.node.id for each in around for x in each.find(ast.Name) if type(x.node.ctx) is ast.Store
    }
    return any(each.node.id in looped for each in code.find(ast.Name))


def _used_earlier(use: Code) -> bool:
    name, start = ast.unparse(use.node), (use.node.lineno, use.node.col_offset)
    return any(
        ast.unparse(each) == name and (each.lineno, each.col_offset) < start
        for call in use.scope.find(ast.Call)
        if reading.called_name(call) != "print"
        for each in (*call.node.args, *(keyword.value for keyword in call.node.keywords))
    )
