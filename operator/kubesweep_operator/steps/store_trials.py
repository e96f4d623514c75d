"""Keeps the ledger and the store in step."""

from kubesweep_api.names import TrialPhase, trial_name
from kubesweep_api.trial import Trial
from kubesweep_operator.concurrency import together
from kubesweep_operator.interface import Backend, Blocked, Conflict
from kubesweep_operator.policy.limits import failure_of
from kubesweep_operator.state.sweep import Books
from kubesweep_operator.state.timers import Backoff
from kubesweep_operator.state.trials import Save

# A trial's progress is stored this often, or less often where that would pass the experiment's share of writes.
PROGRESS_SECONDS = 1.5
PROGRESS_WRITES_PER_SECOND = 20
ANNOUNCED_FAILURES = 5


class Bookkeeper:
    def __init__(self, books: Books, backend: Backend) -> None:
        self.blocked = Backoff(longest=10)
        self._books = books
        self._backend = backend
        self._doubted: set[int] = set()

    async def refresh(self, sightings: dict[int, bool | None]) -> None:
        """Takes in what others did to Trials. A sighting is a trial's `spec.stop`, or None if it was deleted.

        Sightings may be stale, so they only say which trials to read again.
        """
        ledger = self._books.ledger
        for number, stop in sightings.items():
            known = ledger.trials.get(number)
            if stop != (known.spec.stop if known else None):
                self._doubted.add(number)
        await together(map(self._reread, list(self._doubted)))

    async def create(self, trial: Trial) -> bool:
        if not self.blocked.ready(self._books.timers):
            return False
        self._doubted.add(trial.spec.number)
        try:
            stored = await self._backend.create_trial(trial)
        except Blocked as refusal:
            self.blocked.fail(str(refusal), self._books.timers)
            return False
        self.blocked.clear()
        self._doubted.discard(trial.spec.number)
        self._books.ledger.put(stored, Save.ALREADY)
        return True

    async def save_due(self) -> None:
        ledger, timers = self._books.ledger, self._books.timers
        interval = max(PROGRESS_SECONDS, len(ledger.open) / PROGRESS_WRITES_PER_SECOND)
        due = [
            number
            for number, save in ledger.unsaved.items()
            if save is Save.NOW or (save is Save.SOON and timers.has_lasted(("unsaved", number), interval))
        ]
        await together(map(self._save, due))

    async def _save(self, number: int) -> None:
        ledger = self._books.ledger
        try:
            trial = await self._backend.save_trial(ledger.trials[number])
        except Conflict:
            await self._reread(number)
            return
        ledger.mark_saved(trial)
        self._books.timers.restart(("unsaved", number))
        if trial.status.phase is TrialPhase.FAILED and len(ledger.failed) <= ANNOUNCED_FAILURES:
            self._backend.announce("TrialFailed", failure_of(trial), warning=True)

    async def _reread(self, number: int) -> None:
        """The stored trial wins. What only the ledger knew is worked out again from the workers."""
        books = self._books
        stored = await self._backend.fetch_trial(trial_name(books.experiment.name, number))
        if stored is None:
            books.ledger.remove(number)
        else:
            books.ledger.put(stored, Save.ALREADY)
            books.ledger.turning_points += 1
        self._doubted.discard(number)
        books.fleet.news.update(books.fleet.workers)
