"""Says in one line what a sweep is doing or waiting for."""

from collections.abc import Iterable

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Attempt
from kubesweep_operator.interface import Worker
from kubesweep_operator.state.sweep import Books

# Every pod waits a moment for its volumes and for its sidecar's first report. Longer than this is worth a word.
PATIENCE_SECONDS = 10


def describe(books: Books, obstacles: Iterable[str | None]) -> str:
    ledger, phases = books.ledger, books.ledger.phases
    finished = len(ledger.trials) - len(ledger.unfinished)
    limit = books.spec.budget.trials
    parts = [
        f"{phases[TrialPhase.RUNNING]} running",
        f"{phases[TrialPhase.PENDING]} pending" if phases[TrialPhase.PENDING] else "",
        f"{phases[TrialPhase.PAUSED]} paused" if phases[TrialPhase.PAUSED] else "",
        f"{finished} of {limit} finished" if limit and not ledger.reruns else f"{finished} finished",
    ]
    line = ", ".join(filter(None, parts))
    if ledger.reruns & ledger.unfinished:
        line = f"confirming the leaders on fresh seeds: {line}"
    obstacle = next(filter(None, obstacles), None) or _worker_obstacle(books)
    return f"{obstacle} ({line})" if obstacle else line


def _worker_obstacle(books: Books) -> str | None:
    ledger = books.ledger
    for number, attempt in ledger.open.items():
        worker = books.fleet.workers.get(attempt.worker)
        if worker and (wait := worker.waiting_for or _long_wait(books, worker, number, attempt)):
            return f"{ledger.trials[number].name} is {wait}"
    for number in ledger.queued[:1]:
        if (trial := ledger.trials[number]).status.reason is TrialReason.NOT_STARTED:
            return f"{trial.name} could not start: {trial.status.message}"
    return None


def _long_wait(books: Books, worker: Worker, number: int, attempt: Attempt) -> str | None:
    if worker.preparing and worker.held_since and books.timers.reached(worker.held_since, PATIENCE_SECONDS):
        return f"waiting for {worker.preparing}; `kubectl describe pod {worker.name}` says more"
    should_report = worker.trainer_started_at and worker.takes_orders and not worker.ending
    unheard = should_report and books.fleet.report_on(worker.name, number, attempt.number) is None
    if unheard and books.timers.has_lasted(("unheard", worker.name, number), PATIENCE_SECONDS):
        return "out of touch, so it can be neither stopped early nor given work; let trial pods reach the operator"
    return None
