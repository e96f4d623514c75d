"""Brings each open attempt up to date with what its worker has said and done."""

from dataclasses import replace
from datetime import UTC, datetime

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Attempt, Trial
from kubesweep_api.values import seconds
from kubesweep_operator.interface import Backend, Ending, Worker
from kubesweep_operator.policy import transitions
from kubesweep_operator.policy.endings import combine, known_early
from kubesweep_operator.policy.outcomes import close_attempt
from kubesweep_operator.policy.progress import absorb, mark_running, note_checkpoint
from kubesweep_operator.specs.assignments import assignment_for
from kubesweep_operator.specs.checkpoint_folders import folder_of
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.trials import Save
from kubesweep_sidecar.protocol import Report

# How long a sidecar's last report, or the other nodes' exits, may take.
SETTLING_SECONDS = 30
# A pod on a lost node stays terminating for ever.
OVERDUE_SECONDS = 30
PLACEMENT_SECONDS = 20
# The worker enforces trial.timeout itself; this much later, we do.
TIMEOUT_SLACK_SECONDS = 2


async def track_attempts(sweep: SweepState, backend: Backend) -> None:
    workers, trials = sweep.workers, sweep.trials
    news, workers.news = workers.news, set()
    _adopt_unrecorded(sweep, news)
    for number, attempt in list(trials.open.items()):
        worker = workers.by_name.get(attempt.worker)
        if worker is None:
            _track_absent(sweep, trials.by_number[number], attempt)
            continue
        worker = _give_up_if_overdue(sweep, worker)
        report = workers.report_on(worker.name, number, attempt.number)
        if worker.name in news:
            _note_progress(sweep, trials.by_number[number], worker, report)
        if _has_ended(sweep, worker, report):
            await _close(sweep, backend, trials.by_number[number], worker, report)
        elif attempt.reason is None and _is_overrunning(sweep, worker, report):
            trials.put(transitions.with_attempt(trials.by_number[number], reason=TrialReason.TIMED_OUT), Save.NOW)


def _adopt_unrecorded(sweep: SweepState, news: set[str]) -> None:
    """A first attempt is on record only as its worker, until there is something to say about it."""
    for name in news:
        worker = sweep.workers.by_name.get(name)
        trial = sweep.trials.by_number.get(worker.trial) if worker and worker.trial else None
        if worker and trial and trial.status.phase.active and _is_first_worker(sweep, trial, name):
            began = min(worker.held_since or sweep.now, sweep.now)
            trial = transitions.open_attempt(trial, sweep.spec, worker=name, revision=worker.revision, now=began)
            sweep.trials.put(trial, Save.WITH_THE_NEXT)


def _is_first_worker(sweep: SweepState, trial: Trial, name: str) -> bool:
    return not trial.status.attempts and name == transitions.worker_name(sweep.experiment, trial)


def _track_absent(sweep: SweepState, trial: Trial, attempt: Attempt) -> None:
    if attempt.worker in sweep.workers.unborn and attempt.reason is None:
        return
    sweep.workers.unborn.discard(attempt.worker)
    at = attempt.heard_at or attempt.created_at
    ending = Ending(at=at, reason=TrialReason.INTERRUPTED, message="its worker vanished")
    sweep.trials.put(close_attempt(trial, ending, _silence(trial, attempt), sweep.spec, sweep.now), Save.NOW)


def is_overdue(sweep: SweepState, worker: Worker) -> bool:
    return worker.leaves_at is not None and sweep.timers.reached(worker.leaves_at, OVERDUE_SECONDS)


def _give_up_if_overdue(sweep: SweepState, worker: Worker) -> Worker:
    if not worker.gone and is_overdue(sweep, worker):
        sweep.workers.observe_deletion(worker, sweep.now)
        return sweep.workers.by_name[worker.name]
    # Another sweep may hold the other half. The waits differ, so that one of the two lets go first.
    patience = PLACEMENT_SECONDS * (1 + transitions.derive_seed(worker.uid) / 2**31) if worker.half_placed else None
    if patience and sweep.timers.has_lasted(("placing", worker.name), patience):
        message = f"it gave back the nodes that it held while {worker.waiting_for}"
        return replace(worker, ending=Ending(at=sweep.now, reason=TrialReason.NOT_STARTED, message=message))
    return worker


def _trainer_start(worker: Worker, report: Report | None) -> datetime | None:
    if report and report.started_at:
        return datetime.fromtimestamp(report.started_at, UTC)
    return worker.trainer_started_at if worker.trial else None


def _note_progress(sweep: SweepState, before: Trial, worker: Worker, report: Report | None) -> None:
    trial, attempt = before, before.status.attempts[-1]
    trainer_start = _trainer_start(worker, report)
    if attempt.started_at is None and (held_since := worker.held_since or trainer_start):
        # A reused worker's idle time is charged to the trial that it waited for.
        _, free_since = sweep.workers.free_since.pop(worker.name, (0, attempt.created_at))
        started_at = min(max(held_since, free_since), sweep.now)
        trial = transitions.with_attempt(trial, started_at=started_at)
        trial = transitions.with_status(trial, start_time=trial.status.start_time or started_at)
    save = Save.WITH_THE_NEXT
    if trial.status.phase is TrialPhase.PENDING and attempt.reason is None:
        if trainer_start and not worker.half_placed:
            trial, save = mark_running(trial), Save.SOON
        elif worker.waiting_for and worker.waiting_for != trial.status.message:
            trial, save = transitions.with_status(trial, message=worker.waiting_for), Save.SOON
    if report and sweep.spec.checkpoints:
        trial = note_checkpoint(trial, folder_of(sweep.layout.checkpoints, trial.name, attempt), report)
    if report:
        trial, save = absorb(trial, trial.status.attempts[-1], report, sweep.spec, sweep.now), Save.SOON
    if trial is not before:
        sweep.trials.put(trial, save)


def _has_ended(sweep: SweepState, worker: Worker, report: Report | None) -> bool:
    if report and report.exit and known_early(report.exit, worker):
        return True
    if worker.ending is None:
        return False
    heard_all = worker.settled or (worker.alone and report is not None and report.exit is not None)
    return heard_all or sweep.timers.has_lasted(("settling", worker.name), SETTLING_SECONDS)


def _is_overrunning(sweep: SweepState, worker: Worker, report: Report | None) -> bool:
    timeout = sweep.spec.trial.timeout
    if timeout is None or (started := _trainer_start(worker, report)) is None:
        return False
    return sweep.timers.reached(started, seconds(timeout) + TIMEOUT_SLACK_SECONDS)


async def _close(sweep: SweepState, backend: Backend, trial: Trial, worker: Worker, report: Report | None) -> None:
    attempt = trial.status.attempts[-1]
    record = report.exit if report else None
    ending = combine(record, worker)
    # When a group fails, the cause may be in the log of a node that has no sidecar.
    if record is None or (ending.exit_code and not worker.alone):
        salvaged = None
        if not worker.gone and _trainer_start(worker, report):
            salvaged = await backend.salvage(worker, assignment_for(sweep.spec, trial, attempt, sweep.layout))
        if salvaged:
            report = salvaged
            trial = absorb(trial, attempt, report, sweep.spec, sweep.now)
        elif ending.reason is None and ending.exit_code == 0:
            ending = replace(ending, reason=TrialReason.KILLED, message="its last report was lost with its log")
    trial = close_attempt(trial, ending, report or _silence(trial, attempt), sweep.spec, sweep.now)
    sweep.trials.put(trial, Save.NOW)
    if worker.trial is None:
        sweep.workers.free_since[worker.name] = trial.spec.number, trial.status.attempts[-1].finished_at or sweep.now


def _silence(trial: Trial, attempt: Attempt) -> Report:
    return Report(trial=trial.name, attempt=attempt.number, sequence=0)
