"""Hands the experiment's slots to queued trials, and takes them back when the spec no longer allows them."""

from kubesweep_api.names import TrialReason
from kubesweep_api.trial import Trial
from kubesweep_operator.interface import Worker
from kubesweep_operator.policy import transitions
from kubesweep_operator.state.sweep import Books
from kubesweep_operator.state.trials import Save

LONGEST_RESTART_DELAY_SECONDS = 60


def fill_slots(books: Books) -> None:
    ledger = books.ledger
    if not ledger.queued or len(ledger.open) >= books.spec.parallelism:
        return
    idle = idle_workers(books) if books.reuses_workers else []
    for number in list(ledger.queued):
        if len(ledger.open) >= books.spec.parallelism or _is_placing_nodes(books):
            break
        trial = ledger.trials[number]
        if not _has_cooled_off(books, trial):
            continue
        name = idle.pop().name if idle else transitions.worker_name(books.experiment, trial)
        if name not in books.fleet.workers:
            books.fleet.unborn.add(name)
        # A single-use worker's name says which attempt it runs, so a first one needs no write ahead of it,
        # unless there is a checkpoint folder that two attempts must never share.
        write_ahead = trial.status.attempts or books.reuses_workers or books.spec.checkpoints
        trial = transitions.open_attempt(trial, books.spec, worker=name, revision=books.revision, now=books.now)
        ledger.put(trial, Save.NOW if write_ahead else Save.WITH_THE_NEXT)
        books.fleet.news.add(name)


def idle_workers(books: Books) -> list[Worker]:
    busy = books.claimed_workers() | books.fleet.dismissed
    return [
        worker
        for name, worker in books.fleet.workers.items()
        if name not in busy
        and worker.trial is None
        and worker.revision == books.revision
        and not (worker.ending or worker.leaves_at)
    ]


def withdraw_unstarted(books: Books, *, allowed: int, why: str) -> None:
    """Takes back attempts whose trainers have not started: those past `allowed`, and those of an outdated template."""
    ledger = books.ledger
    wanted = [(number, attempt) for number, attempt in ledger.open.items() if attempt.reason is None]
    excess = len(wanted) - allowed
    for number, attempt in reversed(wanted):
        outdated = attempt.revision != books.revision
        if (outdated or excess > 0) and not books.fleet.has_started(attempt.worker):
            ledger.put(
                transitions.withdraw(ledger.trials[number], "the template changed" if outdated else why), Save.NOW
            )
            excess -= 1


def withdraw_all(books: Books, why: str) -> None:
    for number, attempt in list(books.ledger.open.items()):
        if attempt.reason is None:
            books.ledger.put(transitions.withdraw(books.ledger.trials[number], why), Save.NOW)


def _is_placing_nodes(books: Books) -> bool:
    """Multi-node trials are placed one at a time, or two might each hold half of what both need."""
    if books.spec.trial.nodes == 1:
        return False
    workers = (books.fleet.workers.get(attempt.worker) for attempt in books.ledger.open.values())
    return any(worker is None or worker.held_since is None or worker.half_placed for worker in workers)


def _has_cooled_off(books: Books, trial: Trial) -> bool:
    """A node that turns pods away would otherwise be sent new ones as fast as it can refuse them."""
    refusals = 0
    for attempt in reversed(trial.status.attempts):
        if attempt.reason is not TrialReason.NOT_STARTED:
            break
        refusals += 1
    if refusals < 2:
        return True
    delay = min(2 ** (refusals - 2), LONGEST_RESTART_DELAY_SECONDS)
    return books.timers.reached(trial.status.attempts[-1].finished_at or books.now, delay)
