"""Says in one line what a sweep is doing or waiting for."""

from collections.abc import Iterable

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Attempt
from kubesweep_operator.interface import Worker
from kubesweep_operator.state.sweep import SweepState

# Every pod waits a moment for its volumes and for its sidecar's first report. Longer than this is worth a word.
PATIENCE_SECONDS = 10


def describe(sweep: SweepState, obstacles: Iterable[str | None]) -> str:
    trials, phases = sweep.trials, sweep.trials.phases
    finished = len(trials.by_number) - len(trials.unfinished)
    limit = sweep.spec.budget.trials
    parts = [
        f"{phases[TrialPhase.RUNNING]} running",
        f"{phases[TrialPhase.PENDING]} pending" if phases[TrialPhase.PENDING] else "",
        f"{phases[TrialPhase.PAUSED]} paused" if phases[TrialPhase.PAUSED] else "",
        f"{finished} of {limit} finished" if limit and not trials.reruns else f"{finished} finished",
    ]
    line = ", ".join(filter(None, parts))
    if trials.reruns & trials.unfinished:
        line = f"confirming the leaders on fresh seeds: {line}"
    obstacle = next(filter(None, obstacles), None) or _worker_obstacle(sweep)
    return f"{obstacle} ({line})" if obstacle else line


def _worker_obstacle(sweep: SweepState) -> str | None:
    trials = sweep.trials
    for number, attempt in trials.open.items():
        worker = sweep.workers.by_name.get(attempt.worker)
        if worker and (wait := worker.waiting_for or _long_wait(sweep, worker, number, attempt)):
            return f"{trials.by_number[number].name} is {wait}"
    for number in trials.queued[:1]:
        if (trial := trials.by_number[number]).status.reason is TrialReason.NOT_STARTED:
            return f"{trial.name} could not start: {trial.status.message}"
    return None


def _long_wait(sweep: SweepState, worker: Worker, number: int, attempt: Attempt) -> str | None:
    if worker.preparing and worker.held_since and sweep.timers.reached(worker.held_since, PATIENCE_SECONDS):
        return f"waiting for {worker.preparing}; `kubectl describe pod {worker.name}` says more"
    should_report = worker.trainer_started_at and worker.takes_orders and not worker.ending
    unheard = should_report and sweep.workers.report_on(worker.name, number, attempt.number) is None
    if unheard and sweep.timers.has_lasted(("unheard", worker.name, number), PATIENCE_SECONDS):
        return "out of touch, so it can be neither stopped early nor given work; let trial pods reach the operator"
    return None
