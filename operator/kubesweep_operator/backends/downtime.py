"""Excludes from budget.duration the time in which a sweep was not running at all."""

from collections.abc import Sequence

from kubesweep_api.status import ExperimentStatus
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.summary import update_clock


def without_downtime(status: ExperimentStatus, trials: Sequence[Trial]) -> ExperimentStatus:
    """Stops the clock at the last recorded activity. A killed run and a backup both leave it running."""
    attempts = [attempt for trial in trials for attempt in trial.status.attempts]
    moments = [attempt.finished_at or attempt.heard_at or attempt.created_at for attempt in attempts]
    first_start = min((trial.status.start_time for trial in trials if trial.status.start_time), default=None)
    last_seen = max(filter(None, [*moments, status.clock.running_since]), default=None)
    return status if last_seen is None else update_clock(status, first_start, running=False, now=last_seen)
