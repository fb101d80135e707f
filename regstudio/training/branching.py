"""Branching: resuming a run from a recorded step with different options."""

from collections.abc import Collection, Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.training.descent import create_initial_state
from regstudio.training.estimator import Estimator, FitIterator, Progress
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import INLINE_SCHEDULE_LABELS
from regstudio.training.recording import OptimizerState, Recording, Track
from regstudio.training.run import Run, RunSegment
from regstudio.training.settings import MAX_STEP_COUNT, ModelOptions

REPORTING_OPTIONS = frozenset(("robust", "lags", "confidence", "means"))
"""The options that do not change the fit."""
_INLINE_OPTION_LABELS = {
    "optimizer": gettext("optimizer"),
    "learning_rate": gettext("learning rate"),
    "momentum": gettext("momentum"),
    "batch_size": gettext("batch size"),
    "schedule": gettext("schedule"),
    "steps": gettext("steps"),
    "epochs": gettext("epochs"),
    "tolerance": gettext("tolerance"),
    "early_stopping": gettext("stop early"),
    "patience": gettext("patience"),
    "min_delta": gettext("least gain"),
    "restore_best": gettext("restore best"),
}
"""The fit options that a branch can change, with their labels for use inside a sentence."""
BRANCHABLE_OPTIONS = REPORTING_OPTIONS.union(_INLINE_OPTION_LABELS)
"""The options that do not change the meaning of recorded parameters and losses."""
_REPLAY_CHUNK_SIZE = 200


def can_branch(run: Run) -> bool:
    return run.estimator.plan is not None and bool(run.recording.checkpoints)


def diff_options(before: ModelOptions, after: ModelOptions) -> dict[str, Any]:
    """Return the values of `after` that differ from those of `before`, by option name."""
    old_values = before.to_json()
    return {name: value for name, value in after.to_json().items() if value != old_values[name]}


def get_branch_error(parent: Run, options: ModelOptions) -> str:
    """Return why a run with `options` cannot branch from `parent`; empty if it can."""
    if not can_branch(parent):
        return gettext("Only a run trained by descent can be branched.")
    if type(options) is not type(parent.estimator.options):
        return gettext("A branch keeps its parent's model.")
    for name in diff_options(parent.estimator.options, options):
        if name not in BRANCHABLE_OPTIONS:
            label = get_declared_options(type(options))[name].label
            return gettext("“{option}” cannot change in mid-run.", option=label)
    if options.uses_early_stopping and not parent.design.row_counts[Partition.VALIDATION]:
        return gettext("Stopping early needs validation rows, and this run has none.")
    return ""


def create_branch_estimator(
    parent: Run, step: int, options: ModelOptions
) -> tuple[Estimator[Any], int]:
    """Return the estimator of a branch at `step`, and the last step that the branch inherits.

    If `options` equal those in effect after `step`, the branch reproduces `parent`, including its
    later segments. Otherwise automatic values are resolved again, except that an explicit
    `learning_rate` keeps the optimizer that was in effect.
    """
    if reason := get_branch_error(parent, options):
        raise InputError(reason)
    source_estimator = parent.get_estimator_at(step + 1)
    if options == source_estimator.options:
        estimator = parent.estimator
        step = max([step, *(segment.last_step for segment in parent.segments)])
    else:
        values, plan = options.to_json(), source_estimator.plan
        if plan and values["optimizer"] is None and values["learning_rate"] is not None:
            momentum = plan.momentum if OPTIMIZERS[plan.optimizer].uses_momentum else None
            options = options.with_values(optimizer=plan.optimizer, momentum=momentum)
        estimator = type(source_estimator)(parent.design, options)
    if estimator.step_limit <= step:
        # Extend `step_limit`, or the branch would have no steps to run and be only a copy.
        step_count = min(step + max(estimator.step_limit, 1), MAX_STEP_COUNT)
        options = estimator.options.with_implied_values(steps=step_count)
        estimator = type(estimator)(parent.design, options)
    return estimator, step


def get_inherited_segments(parent: Run, step: int) -> tuple[RunSegment, ...]:
    earlier_segments = tuple(segment for segment in parent.segments if segment.last_step < step)
    return (*earlier_segments, RunSegment(step, parent.get_estimator_at(step)))


def inherit_recording(
    estimator: Estimator[Any], parent: Run, step: int, required_steps: Collection[int]
) -> tuple[Recording, FitIterator]:
    """Return the recording of `parent` up to `step`, and a fit iterator that resumes from there.

    The branch must have snapshots at `required_steps`. If downsampling dropped some of them, the
    returned snapshots end before the first missing one, and the iterator yields the remainder
    after replaying the missing steps.
    """
    if reason := get_branch_error(parent, estimator.options):
        raise InputError(reason)
    if not 0 <= step <= parent.last_step:
        raise InputError(
            gettext("There is no step {step:,} in {run}.", step=step, run=parent.title)
        )
    recording = parent.recording.truncate_after(step)
    missing_steps = sorted(
        required for required in required_steps if parent.find_snapshot_step(required) != required
    )
    snapshots = recording.snapshots.truncate_after(min(missing_steps, default=step))
    later_snapshots = recording.snapshots[len(snapshots) :]
    fit_iterator = _resume_fit(estimator, parent, step, missing_steps, later_snapshots)
    return replace(recording, snapshots=snapshots), fit_iterator


def _resume_fit(
    estimator: Estimator[Any],
    parent: Run,
    step: int,
    missing_steps: list[int],
    later_snapshots: Track,
) -> FitIterator:
    state, tracks = None, [later_snapshots]
    for target_step in sorted({*missing_steps, step}):
        is_missing = target_step in missing_steps
        state, snapshot = yield from _replay_to_step(parent, target_step, is_missing)
        if is_missing:
            tracks.append(snapshot)
    assert state is not None
    steps = np.concatenate([track.steps for track in tracks])
    values = np.concatenate([track.values for track in tracks])
    is_recorded = any(checkpoint is state for checkpoint in parent.recording.checkpoints)
    snapshots = Track(steps, values)[steps.argsort()]
    yield Progress(Recording(snapshots=snapshots, checkpoints=() if is_recorded else (state,)))
    yield from estimator.iterate_fit(
        _transfer_state(state, parent.get_estimator_at(step), estimator)
    )


def _replay_to_step(
    run: Run, step: int, needs_snapshot: bool
) -> Generator[Progress, int, tuple[OptimizerState, Track]]:
    """Return the optimizer state of `run` at `step` and, if `needs_snapshot`, its snapshot.

    The yielded chunks are empty.
    """
    state, snapshot = run.recording.truncate_after(step - needs_snapshot).checkpoints[-1], Track()
    end_steps = [
        segment.last_step for segment in run.segments if state.step < segment.last_step < step
    ]
    for end_step in [*end_steps, step] if state.step < step else []:
        estimator = run.get_estimator_at(end_step)
        initial_state = _transfer_state(state, run.get_estimator_at(state.step), estimator)
        with closing(estimator.iterate_fit(initial_state)) as fit_iterator:
            progress = next(fit_iterator)
            while state.step < end_step:
                status = progress.status or gettext("Replaying to step {step:,}…", step=step)
                # Forwarding `outcome` ends the branch if the replay fails.
                yield Progress(outcome=progress.outcome, status=status)
                progress = fit_iterator.send(min(end_step - state.step, _REPLAY_CHUNK_SIZE))
                state = (state, *progress.chunk.checkpoints)[-1]
            snapshot = progress.chunk.snapshots[-1:]
    return state, snapshot


def _transfer_state(
    state: OptimizerState, before: Estimator[Any], after: Estimator[Any]
) -> OptimizerState:
    """Return `state`, with its slots reset if `before` and `after` use different optimizers."""
    assert before.plan and after.plan
    if before.plan.optimizer == after.plan.optimizer:
        return state
    return create_initial_state(after.plan, state.parameters, state.step)


def format_effective_settings(estimator: Estimator[Any]) -> dict[str, str]:
    """Format the branchable fit options by option name, with automatic values resolved."""
    plan, options = estimator.plan, estimator.options
    assert plan is not None
    uses_momentum = OPTIMIZERS[plan.optimizer].uses_momentum
    texts = {
        "optimizer": plan.label,
        "learning_rate": format_number(plan.learning_rate),
        "momentum": format_number(plan.momentum) if uses_momentum else "",
        "batch_size": gettext("all rows") if plan.is_full_batch else f"{plan.batch_size:,}",
        "schedule": INLINE_SCHEDULE_LABELS[plan.schedule],
    }
    for name, option in get_declared_options(type(options)).items():
        if name in _INLINE_OPTION_LABELS and name not in texts and options.is_applicable(name):
            value = getattr(options, name)
            if option.value_type is bool:
                texts[name] = gettext("on") if value else gettext("off")
            else:
                texts[name] = option.format_value(value) or option.placeholder
    return {name: text for name, text in texts.items() if text}


def describe_change(run: Run, segment: RunSegment) -> str:
    """List the options that change after `segment`, such as "learning rate 0.01 → 0.02"."""
    before = format_effective_settings(run.get_estimator_at(segment.last_step))
    after = format_effective_settings(run.get_estimator_at(segment.last_step + 1))
    changes = [
        gettext("{option} {old} → {new}", option=_INLINE_OPTION_LABELS[name], old=old, new=new)
        for name, old in before.items()
        if (new := after.get(name, old)) != old
    ]
    return ", ".join(changes) or gettext("nothing changed")


def describe_origin(run: Run) -> str:
    """Describe the parent, branch step and changed options of `run`; empty if not a branch."""
    if not run.segments:
        return ""
    segment = run.segments[-1]
    return gettext(
        "From run {number} at step {step:,}: {change}",
        number=run.parent_number,
        step=segment.last_step,
        change=describe_change(run, segment),
    )
