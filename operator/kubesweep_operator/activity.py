"""Says in one line what a sweep is doing or waiting for."""

from collections.abc import Iterable

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_operator.books import Books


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
        if (worker := books.fleet.workers.get(attempt.worker)) and worker.waiting_for:
            return f"{ledger.trials[number].name} is {worker.waiting_for}"
    for number in ledger.queued[:1]:
        if (trial := ledger.trials[number]).status.reason is TrialReason.NOT_STARTED:
            return f"{trial.name} could not start: {trial.status.message}"
    return None
