"""Faults in how a network is loaded, set up for training and switched between modes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mslab import nn
from mslab._base.translation import listed, tr
from mslab.debug.doctor.case import ENOUGH_STEPS, Case, finding
from mslab.debug.doctor.findings import Finding
from mslab.debug.doctor.watcher import Scoring, Watcher
from mslab.graph.trial import on_trial
from mslab.nested import map_leaves, tensors_in
from mslab.ops.nn.regularization import dropout_mask
from mslab.tensor import wrap
from mslab.train import serialization


def checkpoints(watcher: Watcher) -> Iterator[Finding]:
    trained = {key for run in watcher.runs for key in run.site.key}
    used = trained.union(*(scoring.weights for scoring in watcher.networks.values()))
    for network, load in list(serialization.loads.items()):
        missing = [each for each in load.missing if id(each) in used]
        shapes = list(load.spare.values())
        # A new head is left out on purpose, and is then trained.
        renamed = [each for each in missing if each.shape in shapes and id(each) not in trained]
        if not missing or (load.loaded and not renamed):
            continue
        missing = renamed or missing
        cells = [cell for _, cell in network.cells_and_names()]
        owners = [c for c in cells if any(x is missing[0] for x in c._params.values())]
        names = ", ".join(each.name for each in missing[:4])
        spare = sorted(load.spare, key=lambda name: load.spare[name] != missing[0].shape)
        fix = (
            tr(
                "Build the network with the same layer names as the one that was saved: {name} "
                "is probably {spare}.",
                name=missing[0].name,
                spare=spare[0],
            )
            if missing[0].shape in shapes
            else tr("Build the network with the same layer names as the one that was saved.")
        )
        contents = (
            tr(
                "The network has {names}; the checkpoint has {names2}.",
                names=names,
                names2=", ".join(list(load.spare)[:4]),
            )
            if load.spare
            else tr("The network has {names}; the checkpoint has no others.", names=names)
        )
        yield finding(
            "checkpoint_not_loaded",
            tr("The checkpoint was not loaded")
            if not load.loaded
            else tr("A layer was not loaded"),
            tr(
                "{count} of the network's {count2} parameters kept their random first values, "
                "as no name matched. {contents}",
                count=len(load.missing),
                count2=len(load.missing) + len(load.loaded),
                contents=contents,
            ),
            fix,
            [*(cell._mslab_made_at for cell in owners), load.line],
            not_loaded=len(load.missing),
            loaded=len(load.loaded),
        )


def optimizer_made_anew(case: Case) -> Iterator[Finding]:
    for optimizer in case.run.optimizers if case.run.remade >= ENOUGH_STEPS else ():
        if optimizer.global_step.item() > 1:  # old optimizers that take turns
            continue
        built_in = type(optimizer).__module__.startswith("mslab.")
        plain = isinstance(optimizer, nn.SGD | nn.Momentum) and not float(optimizer.momentum)
        if optimizer.dynamic_lr or (built_in and not plain):  # plain SGD has nothing to forget
            yield finding(
                "optimizer_made_anew",
                tr("The optimizer is made anew for each step"),
                tr(
                    "At least {remade} optimizers in a row made one step each. A new {cls_name} "
                    "knows neither the earlier gradients nor the step's number.",
                    remade=case.run.remade + 1,
                    cls_name=optimizer.cls_name,
                ),
                tr("Make the optimizer once, before the loop, and only call it in each step."),
                [optimizer._mslab_made_at],
                optimizers=case.run.remade + 1,
            )


def too_much_dropout(case: Case) -> Iterator[Finding]:
    program = case.program
    masks = [n for n in program.useful if n.op is dropout_mask and n.attrs["keep"] < 0.25]
    if not masks:
        return
    keep, cell = masks[0].attrs["keep"], masks[0].cell
    nodes = [replace(n, attrs=n.attrs | {"keep": 0.8}) if n in masks else n for n in program.nodes]
    found = finding(
        "too_much_dropout",
        tr("Dropout drops nearly everything"),
        tr(
            "It sets {value:.0%} of its values to 0 in each step. {course}",
            value=1 - keep,
            course=case.course,
        ),
        tr("Drop about a fifth: p=0.2. p is the share that goes, keep_prob the share that stays."),
        [cell._mslab_made_at if cell in case.run.modal else None, masks[0].line],
        attempt=case.attempt(tr("Dropped 20%"), program=replace(program, nodes=nodes)),
        share_dropped=1 - keep,
    )
    yield from case.proved(found)


def training_mode_on(watcher: Watcher) -> Iterator[Finding]:
    for cell, scoring in watcher.networks.items():
        calls = scoring.calls_in_training_mode + len(scoring.doubtful)
        trains = [run for run in watcher.runs if scoring.weights & {*run.site.key}]
        # A GAN's generator runs in training mode before each of the other network's steps.
        others = [run for run in watcher.touched if run not in trains]
        if calls and not any(0.4 * run.steps < calls <= run.steps + 1 for run in others):
            kinds = listed(dict.fromkeys(each.cls_name for each in scoring.modal))
            share = _differing(_outputs(cell, scoring, True), _outputs(cell, scoring, False))
            seen = (
                tr(
                    "{calls} calls outside training ran with {kinds} as in training.",
                    calls=calls,
                    kinds=kinds,
                )
                if calls > 1
                else tr("1 call outside training ran with {kinds} as in training.", kinds=kinds)
            )
            yield finding(
                "training_mode_on",
                tr("The network is scored in training mode"),
                tr(
                    "{seen} On one of those batches, {share:.0%} of the predictions differ from "
                    "those in evaluation mode.",
                    seen=seen,
                    share=share,
                ),
                tr("Call net.set_train(False) before scoring, and net.set_train() to train on."),
                [scoring.switched_on_at, scoring.line],
                calls=calls,
                share_changed=share,
            )
            continue
        masks = [
            node
            for run in trains
            for node in run.program.useful
            if node.op is dropout_mask and node.cell not in run.modal
        ]
        if masks and scoring.args and not cell.training:
            share = _differing(_outputs(cell, scoring, False), _outputs(cell, scoring, False, 1))
            if share:
                yield finding(
                    "training_mode_on",
                    tr("Dropout stays on in evaluation"),
                    tr(
                        "Scoring one batch twice in evaluation mode gives other predictions for "
                        "{share:.0%} of it. Unlike nn.Dropout, the op does not follow set_train.",
                        share=share,
                    ),
                    tr("Use nn.Dropout, or write ops.dropout(x, p, training=self.training)."),
                    [masks[0].line],
                    share_changed=share,
                )


def _outputs(cell: Any, scoring: Scoring, training: bool, skip: int = 0) -> list[np.ndarray]:
    """Call the learner's network once more, and put back all that this changes."""
    args = map_leaves(lambda tensor: wrap(tensor._data.copy()), scoring.args)
    with on_trial() as undo:
        undo.enter(cell, args)
        cell.set_train(training)
        outputs = [cell(*args) for _ in range(skip + 1)]
        return [each._data.copy() for each in tensors_in(outputs[-1])]


def _differing(ours: list[np.ndarray], theirs: list[np.ndarray]) -> float:
    a, b = max(zip(ours, theirs, strict=False), key=lambda pair: pair[0].ndim)
    if a.ndim == 2 and a.shape[1] > 1 and (changed := (a.argmax(1) != b.argmax(1)).mean()):
        return float(changed)
    return float((~np.isclose(a, b)).mean())


def training_mode_off(case: Case) -> Iterator[Finding]:
    run = case.run
    if run.steps_switched_off < max(2, case.steps // 10):
        return
    kinds = listed(dict.fromkeys(each.cls_name for each in run.modal))
    yield finding(
        "training_mode_off",
        tr("The network trains in evaluation mode"),
        tr(
            "In {steps_switched_off} of {steps} steps, {kinds} behaved as in evaluation: "
            "Dropout drops nothing then, and BatchNorm neither uses nor learns the data's "
            "statistics.",
            steps_switched_off=run.steps_switched_off,
            steps=case.steps,
            kinds=kinds,
        ),
        tr("Call net.set_train() before the training steps, and again after each evaluation."),
        [run.switched_off_at, run.site.line],
        steps=run.steps_switched_off,
    )
