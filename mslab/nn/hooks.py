"""Hooks: functions that see, and may replace, what passes into and out of a cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mslab.autograd import filled_like, is_recording
from mslab.dispatch import Op
from mslab.nested import map_leaves, tensors_in
from mslab.tensor import Tensor


@dataclass(eq=False)
class Hook:
    """A registered hook. `remove()` takes it off its cell again."""

    kind: str
    function: Callable[..., Any]
    among: list[Hook]
    with_kwargs: bool = False
    always_call: bool = False

    def remove(self) -> None:
        if self in self.among:
            self.among.remove(self)


class Hookable:
    """The part of Cell that keeps and runs hooks."""

    _mslab_hooks: list[Hook]

    def register_forward_pre_hook(
        self, hook_fn: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """Call `hook_fn(cell, inputs)` before `construct`. It may return other inputs."""
        return self.__add_hook(Hook("inputs", hook_fn, self._mslab_hooks, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook_fn: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> Hook:
        """Call `hook_fn(cell, inputs, output)` after `construct`. It may return another output."""
        hook = Hook("output", hook_fn, self._mslab_hooks, with_kwargs, always_call)
        return self.__add_hook(hook, prepend)

    def register_backward_pre_hook(self, hook_fn: Callable[..., Any]) -> Hook:
        """Call `hook_fn(cell, grad_output)` as gradients arrive. It may return others."""
        return self.__add_hook(Hook("arriving", hook_fn, self._mslab_hooks))

    def register_backward_hook(self, hook_fn: Callable[..., Any]) -> Hook:
        """Call `hook_fn(cell, grad_input, grad_output)` as gradients leave towards the inputs.

        It may return another `grad_input`.
        """
        return self.__add_hook(Hook("leaving", hook_fn, self._mslab_hooks))

    def __add_hook(self, hook: Hook, first: bool = False) -> Hook:
        if not callable(hook.function):
            raise TypeError(f"A hook must be a function, but got {type(hook.function).__name__}.")
        self._mslab_hooks.insert(0 if first else len(self._mslab_hooks), hook)
        return hook


def run_hooked(cell: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Run `construct` between the cell's hooks."""
    hooks: dict[str, list[Hook]] = {"inputs": [], "output": [], "arriving": [], "leaving": []}
    for hook in cell._mslab_hooks:
        hooks[hook.kind].append(hook)
    watched = (hooks["arriving"] or hooks["leaving"]) and is_recording()
    grad_output: list[tuple] = [()]

    def arriving(grads: tuple) -> tuple:
        for hook in hooks["arriving"]:
            grads = _replaced(grads, hook.function(cell, grads))
        grad_output[0] = grads
        return grads

    def leaving(grads: tuple) -> tuple:
        for hook in hooks["leaving"]:
            grads = _replaced(grads, hook.function(cell, grads, grad_output[0]))
        return grads

    def after(hook: Hook, output: Any) -> Any:
        result = hook.function(cell, args, *[kwargs] * hook.with_kwargs, output)
        return output if result is None else result

    try:
        for hook in hooks["inputs"]:
            if hook.with_kwargs:
                args, kwargs = hook.function(cell, args, kwargs) or (args, kwargs)
            else:
                args = _replaced(args, hook.function(cell, args))
        if watched and hooks["leaving"]:
            args = _watch_gradients(args, leaving, cell.trainable_params())
        output = cell.construct(*args, **kwargs)
    except Exception:
        for hook in hooks["output"]:
            if hook.always_call:
                after(hook, None)
        raise
    for hook in hooks["output"]:
        output = after(hook, output)
    return _watch_gradients(output, arriving, []) if watched else output


def _replaced(old: tuple, new: Any) -> tuple:
    if new is None:
        return old
    return new if isinstance(new, tuple) else (new,)


def _watch_gradients(value: Any, watcher: Callable[[tuple], tuple], weights: list[Tensor]) -> Any:
    """The same tensors, whose gradients will pass through `watcher`.

    The weights are listed as inputs so that a first layer's hook runs too: autograd skips
    whatever depends on nothing that it differentiates by.
    """
    tensors = tensors_in(value)

    def rule(g: tuple, out: tuple, *inputs: Tensor) -> tuple:
        grads = [filled_like(x, 0) if dx is None else dx for dx, x in zip(g, out, strict=True)]
        given = watcher(tuple(grads))
        if len(given) != len(grads):
            raise TypeError(f"A backward hook got {len(grads)} gradients but gave {len(given)}.")
        return given

    op = Op("CellBackwardHook", lambda *arrays: arrays[: len(tensors)], joint=rule, kind="identity")
    passed = iter(op(*tensors, *weights))
    return map_leaves(lambda _: next(passed), value)
