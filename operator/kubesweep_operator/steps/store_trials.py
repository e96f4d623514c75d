"""Writes changed Trials to the store, and reads those that others have changed."""

from kubesweep_api.names import TrialPhase, trial_name
from kubesweep_api.trial import Trial
from kubesweep_operator.concurrency import gather_all
from kubesweep_operator.interface import Backend, Blocked, Conflict
from kubesweep_operator.policy.accounting import gpu_seconds, steps_trained
from kubesweep_operator.policy.failures import failure_of
from kubesweep_operator.state.timers import Backoff, Timers
from kubesweep_operator.state.trials import Save, Trials
from kubesweep_operator.state.workers import Workers

# A trial's progress is stored this often, or less often where that would pass the experiment's share of writes.
PROGRESS_SECONDS = 1.5
PROGRESS_WRITES_PER_SECOND = 20
FAILURES_WITH_EVENTS = 5


class TrialStore:
    def __init__(self, experiment: str, trials: Trials, workers: Workers, timers: Timers, backend: Backend) -> None:
        self.blocked = Backoff(timers, longest=10)
        self._experiment = experiment
        self._trials, self._workers, self._timers, self._backend = trials, workers, timers, backend
        self._to_reread: set[int] = set()

    async def reread_changed(self, watch_events: dict[int, bool | None]) -> None:
        """An event is a trial's `spec.stop`, or None if it was deleted. It may be stale, so the trial is read again."""
        for number, stop in watch_events.items():
            known = self._trials.by_number.get(number)
            if stop != (known.spec.stop if known else None):
                self._to_reread.add(number)
        await gather_all(map(self._reread, list(self._to_reread)))

    async def create(self, trial: Trial) -> bool:
        if not self.blocked.is_ready_or_wake():
            return False
        # A request that fails may still have created it.
        self._to_reread.add(trial.spec.number)
        try:
            stored = await self._backend.create_trial(trial)
        except Blocked as refusal:
            self.blocked.fail(str(refusal))
            return False
        self.blocked.clear()
        self._to_reread.discard(trial.spec.number)
        self._trials.put(stored, Save.ALREADY)
        return True

    async def save_due(self) -> None:
        interval = max(PROGRESS_SECONDS, len(self._trials.open) / PROGRESS_WRITES_PER_SECOND)
        due = [
            number
            for number, save in self._trials.unsaved.items()
            if save is Save.NOW
            or (save is Save.SOON and self._timers.has_lasted_or_wake(("unsaved", number), interval))
        ]
        await gather_all(map(self._save, due))

    async def _save(self, number: int) -> None:
        try:
            trial = await self._backend.save_trial(self._trials.by_number[number])
        except Conflict:
            await self._reread(number)
            return
        self._trials.mark_saved(trial)
        self._timers.restart(("unsaved", number))
        if trial.status.phase is TrialPhase.FAILED and len(self._trials.failed) <= FAILURES_WITH_EVENTS:
            self._backend.record_event("TrialFailed", failure_of(trial), warning=True)

    def _forget(self, number: int) -> None:
        """What a deleted trial has spent still counts against the budget."""
        if trial := self._trials.by_number.get(number):
            usage, attempt = trial.status.usage, trial.open_attempt
            self._trials.add_deleted(
                gpu_seconds=usage.gpu_seconds + (gpu_seconds(attempt, self._timers.now) if attempt else 0),
                steps=usage.steps + (steps_trained(attempt) if attempt else 0),
            )
            self._trials.remove(number)

    async def _reread(self, number: int) -> None:
        """The stored trial replaces ours. Unsaved changes are derived again from the workers."""
        stored = await self._backend.fetch_trial(trial_name(self._experiment, number))
        if stored is None:
            self._forget(number)
        else:
            self._trials.put_reread(stored)
        self._to_reread.discard(number)
        self._workers.mark_all_changed()
