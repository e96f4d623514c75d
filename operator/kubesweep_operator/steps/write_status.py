"""Writes an Experiment's status, no more often than its readers need."""

from datetime import datetime

from kubesweep_api.names import ExperimentPhase
from kubesweep_api.status import ExperimentStatus
from kubesweep_operator.interface import Backend
from kubesweep_operator.state.timers import Timers

CHANGE_SECONDS = 3
# For a status in which only the spending has changed.
SPENDING_SECONDS = 15
_SPENDING = ("steps", "trial_seconds", "gpu_hours", "gpu_hours_starting", "gpu_hours_training", "gpu_hours_idle")
_WRITTEN_AT_ONCE = ("phase", "observed_generation", "deleted")


class StatusWriter:
    def __init__(self, stored: ExperimentStatus, backend: Backend) -> None:
        self.stored = stored
        self._backend = backend
        self._written_at: datetime | None = None

    async def write(self, status: ExperimentStatus, timers: Timers) -> None:
        before = self.stored
        if status == before:
            return
        milestone = any(getattr(status, name) != getattr(before, name) for name in _WRITTEN_AT_ONCE)
        if not (milestone or status.phase.ended or self._written_at is None):
            only_spending = status.replace(**{name: getattr(before, name) for name in _SPENDING}) == before
            if not timers.is_due_or_wake(self._written_at, SPENDING_SECONDS if only_spending else CHANGE_SECONDS):
                return
        await self._backend.save_status(status)
        self.stored, self._written_at = status, timers.now
        if status.phase is not before.phase:
            self._backend.record_event(status.phase, status.message, warning=status.phase is ExperimentPhase.FAILED)
