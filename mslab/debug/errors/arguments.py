"""Causes among the arguments of the learner's last call into mslab."""

from __future__ import annotations

import ast
import difflib
import inspect
import os
from collections.abc import Iterator

import numpy as np

from mslab._base import facts
from mslab._base.translation import tr
from mslab.debug.errors.failure import Cause, Failure
from mslab.debug.errors.settings import follow
from mslab.debug.source import reading
from mslab.debug.source.reading import Code
from mslab.parameter import Parameter

# The names of one argument in MindSpore's several styles, and in PyTorch, NumPy and Keras.
_SYNONYMS = (
    "axis dim axes dims", "keepdims keep_dims keepdim", "learning_rate lr", "eps epsilon",
    "group groups", "in_channels in_features", "out_channels out_features units filters",
    "epoch epochs", "vocab_size num_embeddings", "embedding_size embedding_dim", "p rate",
    "has_bias bias use_bias", "stride strides",
)  # fmt: skip
_PLAIN = str | float | int | tuple | os.PathLike


def unknown_keyword(failure: Failure) -> Cause | None:
    """Python names a keyword that one of mslab's functions lacks, but not the one that it has."""
    call = failure.frames[-1].is_learners and failure.here.call
    if not call or not isinstance(failure.error, TypeError):
        return None
    called = failure.here.value(call.callee)
    if not str(getattr(called, "__module__", "")).startswith("mslab."):
        return None
    parameters = inspect.signature(called).parameters
    names = [name for name in parameters if name != "self"]
    keyword = next((each for each in call.node.keywords if each.arg not in (None, *names)), None)
    if not keyword or any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return None
    free = [name for name in names if not reading.argument(call, name, names)]
    same = [name for row in map(str.split, _SYNONYMS) if keyword.arg in row for name in row]
    same = [name for name in same if name in free]
    written = call.part(keyword)
    for name in same or difflib.get_close_matches(keyword.arg, free, 1):
        fix = (
            tr("In MindSpore this argument is called {name}.", name=name)
            if same
            else tr("Did you mean {name}?", name=name)
        )
        return Cause.rewriting(written, written.text.replace(keyword.arg, name, 1), fix)
    return Cause(
        written.place,
        tr("Use one of the arguments that there are: {names}.", names=", ".join(names)),
    )


def _arguments(failure: Failure) -> Iterator[tuple[str, object, Code]]:
    """For each argument of that call: the parameter's name, its value, and the expression."""
    call = failure.here.call
    if not call or failure.frames[-1].is_learners:
        return
    called = failure.frames[failure.frames.index(failure.here) + 1]
    code = called.frame.f_code
    names = [*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    names = names[1:] if names[:1] == ["self"] else names
    for name in names:
        if name in called.variables and (written := reading.argument(call, name, names)):
            yield name, called.variables[name], written


def _objections(failure: Failure) -> dict[str, str]:
    """The plain variables that the failing `raise` statement uses, and their values as text."""
    parts = [failure.refusal] if failure.refusal else []
    # The message may have been put together a line earlier.
    parts += [made for x in parts for use in x.find(ast.Name) if (made := reading.assigned(use))]
    uses = [use for part in parts for use in part.find(ast.Name | ast.Attribute)]
    values = {use.text: failure.frames[-1].value(use) for use in uses}
    values.setdefault("filename", getattr(failure.error, "filename", None))  # of an OSError
    return {name: str(value) for name, value in values.items() if isinstance(value, _PLAIN)}


def refused_argument(failure: Failure) -> Cause | None:
    """If one argument has the value that is objected to, show where that value was written."""
    objections = _objections(failure)
    # A number may be equal by chance, so it must go by its name too: `axis`, or "Dense.has_bias".
    named = {each.rpartition(".")[2] for pair in objections.items() for each in pair}
    quoted = [
        written
        for name, value, written in _arguments(failure)
        if isinstance(value, _PLAIN) and str(value) in objections.values()
        if name in named or isinstance(value, str | os.PathLike)
    ]
    if len(quoted) != 1 or failure.layer:
        return None
    callers = [each.span for each in failure.learners[-2::-1]]
    source, _ = follow(quoted[0], callers, shared=True)
    return Cause(source.place, failure.advice)


def array_argument(failure: Failure) -> Cause | None:
    """A NumPy array that is handed to a layer or an op, rather than to the whole network."""
    frame = failure.here
    if not frame.call or not facts.refuses(failure.error, np.ndarray):
        return None
    for given in (each for each in frame.call.args if isinstance(frame.value(each), np.ndarray)):
        made = reading.assigned(given)
        if made and "asnumpy" in made.text and frame not in failure.outside:
            fix = tr(
                "This leaves tensors for NumPy, where no gradient can follow. Use ops instead."
            )
            return Cause(made.place, fix)
        new = failure.spelled(f"Tensor({given.text})", keep=given.text)
        return Cause.rewriting(given, new, tr("This is a NumPy array. Wrap it."))
    return None


def own_weight(failure: Failure) -> Cause | None:
    """A product with a Parameter that the learner made in another size."""
    weights = [each for each in failure.given if isinstance(each, Parameter)]
    if failure.layer or len(weights) != 1 or len(failure.operands) != 1:
        return None
    ours, theirs = weights[0].shape, failure.operands[0].shape
    if ours == theirs or isinstance(failure.error, TypeError) or refused_argument(failure):
        return None
    whole = reading.code_at(failure.here.span, ast.Call | ast.BinOp)
    for use in whole.find(ast.Name | ast.Attribute) if whole else ():
        if failure.here.value(use) is weights[0] and (made := reading.assigned(use)):
            fix = tr(
                "{use} has shape {ours}, but meets {theirs}. Make the two fit.",
                use=use.text,
                ours=ours,
                theirs=theirs,
            )
            return Cause(made.place, fix)
    return None
