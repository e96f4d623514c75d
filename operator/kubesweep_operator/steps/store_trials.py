"""Keeps the trials and the store in step."""

from kubesweep_api.names import TrialPhase, trial_name
from kubesweep_api.trial import Trial
from kubesweep_operator.concurrency import together
from kubesweep_operator.interface import Backend, Blocked, Conflict
from kubesweep_operator.policy.limits import failure_of
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.timers import Backoff
from kubesweep_operator.state.trials import Save

# A trial's progress is stored this often, or less often where that would pass the experiment's share of writes.
PROGRESS_SECONDS = 1.5
PROGRESS_WRITES_PER_SECOND = 20
ANNOUNCED_FAILURES = 5


class TrialWriter:
    def __init__(self, sweep: SweepState, backend: Backend) -> None:
        self.blocked = Backoff(longest=10)
        self._sweep = sweep
        self._backend = backend
        self._doubted: set[int] = set()

    async def refresh(self, sightings: dict[int, bool | None]) -> None:
        """Takes in what others did to Trials. A sighting is a trial's `spec.stop`, or None if it was deleted.

        Sightings may be stale, so they only say which trials to read again.
        """
        trials = self._sweep.trials
        for number, stop in sightings.items():
            known = trials.by_number.get(number)
            if stop != (known.spec.stop if known else None):
                self._doubted.add(number)
        await together(map(self._reread, list(self._doubted)))

    async def create(self, trial: Trial) -> bool:
        if not self.blocked.ready(self._sweep.timers):
            return False
        self._doubted.add(trial.spec.number)
        try:
            stored = await self._backend.create_trial(trial)
        except Blocked as refusal:
            self.blocked.fail(str(refusal), self._sweep.timers)
            return False
        self.blocked.clear()
        self._doubted.discard(trial.spec.number)
        self._sweep.trials.put(stored, Save.ALREADY)
        return True

    async def save_due(self) -> None:
        trials, timers = self._sweep.trials, self._sweep.timers
        interval = max(PROGRESS_SECONDS, len(trials.open) / PROGRESS_WRITES_PER_SECOND)
        due = [
            number
            for number, save in trials.unsaved.items()
            if save is Save.NOW or (save is Save.SOON and timers.has_lasted(("unsaved", number), interval))
        ]
        await together(map(self._save, due))

    async def _save(self, number: int) -> None:
        trials = self._sweep.trials
        try:
            trial = await self._backend.save_trial(trials.by_number[number])
        except Conflict:
            await self._reread(number)
            return
        trials.mark_saved(trial)
        self._sweep.timers.restart(("unsaved", number))
        if trial.status.phase is TrialPhase.FAILED and len(trials.failed) <= ANNOUNCED_FAILURES:
            self._backend.announce("TrialFailed", failure_of(trial), warning=True)

    async def _reread(self, number: int) -> None:
        """The stored trial wins. What only the trials knew is worked out again from the workers."""
        sweep = self._sweep
        stored = await self._backend.fetch_trial(trial_name(sweep.experiment.name, number))
        if stored is None:
            sweep.trials.remove(number)
        else:
            sweep.trials.put(stored, Save.ALREADY)
            sweep.trials.turning_points += 1
        self._doubted.discard(number)
        sweep.workers.news.update(sweep.workers.by_name)
