"""How long a worker may hold resources without starting its trainer, and how long a trial waits to run again."""

from itertools import takewhile

from kubesweep_api.names import TrialReason
from kubesweep_api.trial import Attempt, Trial

STUCK_SECONDS = 180
LONGEST_STUCK_SECONDS = 8 * STUCK_SECONDS
LONGEST_DELAY_AFTER_STUCK_SECONDS = 3600
# After attempts in a row that ended for one of these reasons, the delay doubles each time, up to these limits.
# A node that refuses pods would otherwise be sent new ones as fast as it refuses them, and each try costs GPU time.
LONGEST_DELAY_SECONDS = {TrialReason.NOT_STARTED: 60, TrialReason.DISK_FULL: 600}


def allowed_stuck_seconds(trial: Trial) -> float:
    """It doubles each time, since a volume that is only slow to mount looks the same as a missing one."""
    return float(min(STUCK_SECONDS * 2 ** len(_stuck_attempts(trial)), LONGEST_STUCK_SECONDS))


def restart_delay(trial: Trial, revision: str) -> float:
    # An edit of the template may have removed the cause, so it ends this wait.
    if (stuck := _stuck_attempts(trial)) and stuck[0].revision == revision:
        return float(min(60 * 4 ** (len(stuck) - 1), LONGEST_DELAY_AFTER_STUCK_SECONDS))
    reason, count = trial.repeated_ending
    if reason not in LONGEST_DELAY_SECONDS or count < 2:
        return 0
    return float(min(2 ** (count - 2), LONGEST_DELAY_SECONDS[reason]))


def _stuck_attempts(trial: Trial) -> list[Attempt]:
    """The most recent consecutive attempts that were stuck, latest first."""
    return list(takewhile(_was_stuck, (attempt for attempt in reversed(trial.status.attempts) if attempt.finished_at)))


def _was_stuck(attempt: Attempt) -> bool:
    if attempt.reason is not TrialReason.NOT_STARTED or not (attempt.started_at and attempt.finished_at):
        return False
    return (attempt.finished_at - attempt.started_at).total_seconds() >= STUCK_SECONDS
