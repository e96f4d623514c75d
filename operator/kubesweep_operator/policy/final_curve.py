"""A trial's curve after its script has exited 0, for scripts that do not report their last step."""

import math

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.names import TrialReason
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.progress import reported_once, splice, warn, with_curve
from kubesweep_operator.policy.transitions import with_attempt, with_status
from kubesweep_sidecar.protocol import Report

_IGNORES_STEPS = (
    "the script trains past the step at which it is told to exit, which wastes GPU time; pass it ${trial.steps}, "
    "or ${trial.pauseAt}, and have it exit there, counting the steps in its checkpoint"
)


def follows_interruption(trial: Trial, report: Report) -> bool:
    earlier = trial.status.attempts[:-1]
    return report.restored and bool(earlier) and earlier[-1].reason is not TrialReason.REACHED_RUNG


def with_final_curve(trial: Trial, exit_step: int | None, report: Report, spec: ExperimentSpec) -> Trial:
    """Merges the attempt's reports into the curve.

    `exit_step` is the step at which the script was told to exit.
    """
    fresh = list(report.progress.curve)
    last, value = fresh[-1]
    # The last report may be moved to step `exit_step` below, so remove the copy at its original step.
    ends = {earlier.to_step for earlier in trial.status.attempts[:-1]}
    known = [point for point in trial.status.curve if point != fresh[-1] or last in ends]
    if exit_step is not None and _counts_as_score_at(exit_step, trial, report, spec):
        kept = [] if reported_once(report, spec) else [point for point in fresh if point[0] < exit_step]
        fresh = [*kept, (exit_step, value)]
        trial = with_attempt(trial, to_step=exit_step)
    elif exit_step is not None and last > exit_step and len(fresh) > 1 and fresh[-2][0] >= exit_step:
        trial = warn(trial, "IgnoresSteps", _IGNORES_STEPS)
    return with_curve(trial, [point for point in splice(known, fresh) if point[0] <= fresh[-1][0]], spec)


def with_unreported_rung(trial: Trial, rung: int, spec: ExperimentSpec) -> Trial:
    """The script saved and exited at `rung` without reporting, as when it evaluates only every fifth epoch.

    Its latest score is used at the rung. With no score yet it cannot be compared, and continues to the next rung.
    """
    trial, curve = with_attempt(trial, to_step=rung), trial.status.curve
    if curve:
        return with_curve(trial, [*curve, (rung, curve[-1][1])], spec) if curve[-1][0] < rung else trial
    following = min((int(step) for step in trial.spec.rungs if step > rung), default=spec.scheduler.max_steps)
    return with_status(trial, allotted_steps=following, checkpoint_step=rung)


def _counts_as_score_at(exit_step: int, trial: Trial, report: Report, spec: ExperimentSpec) -> bool:
    """Whether a last report at another step counts as the score at `exit_step`. If not, the script stopped early."""
    attempt, steps = trial.status.attempts[-1], [step for step, _ in report.progress.curve]
    if attempt.pause_at is not None and steps[-1] == attempt.pause_at != exit_step and len(steps) > 1:
        return False
    if spec.metrics.step is None:
        # Counting reports gives no true step for a script that reports once, or that was restored from a checkpoint.
        return len(steps) == 1 or follows_interruption(trial, report)
    if steps[-1] >= exit_step:
        return False
    interval = steps[-1] - (steps[-2] if len(steps) > 1 else attempt.from_step)
    if exit_step == spec.scheduler.max_steps or spec.scheduler.max_steps is None:
        return steps[-1] + interval > exit_step or (trial.status.curve[0][0] == 0 and steps[-1] + 1 == exit_step)
    # If unsure at a rung, assume that it was reached: a script that had stopped early just exits again when resumed.
    if len(steps) == 1:
        before = [step for step, _ in trial.status.curve if step < steps[0]]
        interval = max(interval, before[-1] - before[-2] if len(before) > 1 else math.inf)
    return steps[-1] + interval >= exit_step
