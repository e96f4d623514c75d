"""Hands the experiment's slots to queued trials, and takes them back when the spec no longer allows them."""

from kubesweep_api.names import TrialReason
from kubesweep_api.trial import Trial
from kubesweep_operator.interface import Worker
from kubesweep_operator.policy import transitions
from kubesweep_operator.specs.checkpoint_folders import own_folder
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.trials import Save

LONGEST_RESTART_DELAY_SECONDS = 60


def fill_slots(sweep: SweepState) -> None:
    trials = sweep.trials
    if not trials.queued or len(trials.open) >= sweep.spec.parallelism:
        return
    idle = idle_workers(sweep) if sweep.reuses_workers else []
    for number in list(trials.queued):
        if len(trials.open) >= sweep.spec.parallelism or _is_placing_nodes(sweep):
            break
        trial = trials.by_number[number]
        if not _has_cooled_off(sweep, trial):
            continue
        name = idle.pop().name if idle else transitions.worker_name(sweep.experiment, trial)
        if name not in sweep.workers.by_name:
            sweep.workers.unborn.add(name)
        # A single-use worker's name says which attempt it runs, so a first one needs no write ahead of it,
        # unless there is a checkpoint folder that two attempts must never share.
        write_ahead = trial.status.attempts or sweep.reuses_workers or sweep.spec.checkpoints
        folder = sweep.layout.relocate(own_folder(sweep.layout.checkpoints, trial)) if sweep.spec.checkpoints else None
        trial = transitions.open_attempt(
            trial, sweep.spec, worker=name, revision=sweep.revision, now=sweep.now, checkpoint=folder
        )
        trials.put(trial, Save.NOW if write_ahead else Save.WITH_THE_NEXT)
        sweep.workers.news.add(name)


def idle_workers(sweep: SweepState) -> list[Worker]:
    busy = sweep.claimed_workers() | sweep.workers.dismissed
    return [
        worker
        for name, worker in sweep.workers.by_name.items()
        if name not in busy
        and worker.trial is None
        and worker.revision == sweep.revision
        and not (worker.ending or worker.leaves_at)
    ]


def withdraw_unstarted(sweep: SweepState, *, allowed: int, why: str) -> None:
    """Takes back attempts whose trainers have not started: those past `allowed`, and those of an outdated template."""
    trials = sweep.trials
    wanted = [(number, attempt) for number, attempt in trials.open.items() if attempt.reason is None]
    excess = len(wanted) - allowed
    for number, attempt in reversed(wanted):
        outdated = attempt.revision != sweep.revision
        if (outdated or excess > 0) and not sweep.workers.has_started(attempt.worker):
            trials.put(
                transitions.withdraw(trials.by_number[number], "the template changed" if outdated else why), Save.NOW
            )
            excess -= 1


def withdraw_all(sweep: SweepState, why: str) -> None:
    for number, attempt in list(sweep.trials.open.items()):
        if attempt.reason in (None, TrialReason.REACHED_RUNG):
            sweep.trials.put(transitions.withdraw(sweep.trials.by_number[number], why), Save.NOW)


def _is_placing_nodes(sweep: SweepState) -> bool:
    """Multi-node trials are placed one at a time, or two might each hold half of what both need."""
    if sweep.spec.trial.nodes == 1:
        return False
    workers = (sweep.workers.by_name.get(attempt.worker) for attempt in sweep.trials.open.values())
    return any(worker is None or worker.held_since is None or worker.half_placed for worker in workers)


def _has_cooled_off(sweep: SweepState, trial: Trial) -> bool:
    """A node that turns pods away would otherwise be sent new ones as fast as it can refuse them."""
    refusals = 0
    for attempt in reversed(trial.status.attempts):
        if attempt.reason is not TrialReason.NOT_STARTED:
            break
        refusals += 1
    if refusals < 2:
        return True
    delay = min(2 ** (refusals - 2), LONGEST_RESTART_DELAY_SECONDS)
    return sweep.timers.reached(trial.status.attempts[-1].finished_at or sweep.now, delay)
