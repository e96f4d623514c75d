"""What the end of an attempt at a rung means for its trial: it is paused, and may have no usable checkpoint."""

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.names import TrialReason
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.progress import warn
from kubesweep_operator.policy.transitions import pause_or_queue, with_attempt, with_status
from kubesweep_sidecar.protocol import Exit

USE_PAUSE_AT = "pass it ${trial.pauseAt} and have it save and exit at that step"
NO_CHECKPOINT = (
    "the script had saved no checkpoint when it was paused, so it trains from the start when it is resumed; "
    f"have it save to ${{trial.checkpointDir}} after each step, or {USE_PAUSE_AT}"
)


def pause_or_requeue(trial: Trial, spec: ExperimentSpec) -> Trial:
    """The trial may have been promoted while its process was ending."""
    return pause_or_queue(with_attempt(trial, reason=TrialReason.REACHED_RUNG), spec)


def with_paused_checkpoint(trial: Trial, record: Exit) -> Trial:
    """Records what a worker that paused its trainer knows about the checkpoint."""
    if record.checkpoint_step is None:
        message = (
            f"it was stopped instead of paused, because {record.obstacle}, and trains from the start if it is "
            f"promoted; to keep its progress, {USE_PAUSE_AT}"
        )
        trial = with_status(warn(trial, "CannotPause", message), checkpoint=None)
    elif record.checkpoint_step == 0:
        trial = warn(trial, "NoCheckpoint", NO_CHECKPOINT)
    return with_status(trial, checkpoint_step=record.checkpoint_step)


def repeated_steps(trial: Trial) -> float:
    """The steps that the latest attempt trained although the one before had trained them before its pause."""
    *earlier, attempt = trial.status.attempts
    causes = (TrialReason.REACHED_RUNG, TrialReason.BAD_CHECKPOINT)
    if not earlier or earlier[-1].reason not in causes:
        return 0
    furthest = max(before.to_step or 0 for before in earlier)
    return max(min(attempt.to_step or 0, furthest) - attempt.from_step, 0)
