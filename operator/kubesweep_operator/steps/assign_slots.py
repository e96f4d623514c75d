"""Opens an attempt for each queued trial that a slot is free for."""

from kubesweep_api.trial import Trial
from kubesweep_operator.policy import transitions
from kubesweep_operator.policy.labels import with_sweep_label
from kubesweep_operator.policy.restarts import restart_delay
from kubesweep_operator.specs.checkpoint_folders import own_folder
from kubesweep_operator.state.sweep import Sweep
from kubesweep_operator.state.timers import Timers
from kubesweep_operator.state.trials import Save, Trials
from kubesweep_operator.state.workers import Workers


def assign_slots(sweep: Sweep, trials: Trials, workers: Workers, timers: Timers) -> None:
    spec, layout = sweep.spec, sweep.layout
    if not trials.queued or len(trials.open) >= spec.parallelism:
        return
    idle = workers.reusable(sweep.revision, trials.claimed_workers()) if sweep.reuses_workers else []
    for number in list(trials.queued):
        if len(trials.open) >= spec.parallelism or (spec.trial.nodes > 1 and _is_placing_nodes(trials, workers)):
            break
        trial = trials.by_number[number]
        if not _is_past_backoff(trial, sweep.revision, timers):
            continue
        name = idle.pop().name if idle else transitions.worker_name(sweep.experiment, trial)
        # A single-use worker's name says which attempt it runs, so a first attempt need not be stored beforehand,
        # unless there is a checkpoint folder that two attempts must never share.
        write_ahead = trial.status.attempts or sweep.reuses_workers or spec.checkpoints
        folder = layout.relocate(own_folder(layout.checkpoints, trial)) if spec.checkpoints else None
        trial = with_sweep_label(trial, trials)
        trial = transitions.open_attempt(
            trial, spec, worker=name, revision=sweep.revision, now=timers.now, checkpoint=folder
        )
        trials.put(trial, Save.NOW if write_ahead else Save.WITH_THE_NEXT)
        workers.assign(name)


def _is_placing_nodes(trials: Trials, workers: Workers) -> bool:
    """Multi-node trials are placed one at a time, or two might each hold half of what both need."""
    views = (workers.get(attempt.worker) for attempt in trials.open.values())
    return any(worker is None or worker.held_since is None or worker.half_placed for worker in views)


def _is_past_backoff(trial: Trial, revision: str, timers: Timers) -> bool:
    delay = restart_delay(trial, revision)
    return not delay or timers.is_due_or_wake(trial.status.attempts[-1].finished_at or timers.now, delay)
