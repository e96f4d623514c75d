"""A trial's curve after its script has exited 0, where the last report need not be at the step that it trained to."""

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


def with_final_curve(trial: Trial, told: int | None, report: Report, spec: ExperimentSpec) -> Trial:
    """`told` is the step at which the script was told to exit."""
    fresh = list(report.progress.curve)
    last, value = fresh[-1]
    # The last report may move to another step, and must then not be left behind too.
    ends = {earlier.to_step for earlier in trial.status.attempts[:-1]}
    known = [point for point in trial.status.curve if point != fresh[-1] or last in ends]
    if told is not None and _stands_for(told, trial, report, spec):
        kept = [] if reported_once(report, spec) else [point for point in fresh if point[0] < told]
        fresh = [*kept, (told, value)]
        trial = with_attempt(trial, to_step=told)
    elif told is not None and last > told and len(fresh) > 1 and fresh[-2][0] >= told:
        trial = warn(trial, "IgnoresSteps", _IGNORES_STEPS)
    return with_curve(trial, [point for point in splice(known, fresh) if point[0] <= fresh[-1][0]], spec)


def with_unreported_rung(trial: Trial, rung: int, spec: ExperimentSpec) -> Trial:
    """The script saved and exited at `rung` with no report on the way, as one that evaluates every fifth epoch does.

    Its latest score stands for the rung. If it has none yet, it cannot be judged, and goes on to the next rung.
    """
    trial, curve = with_attempt(trial, to_step=rung), trial.status.curve
    if curve:
        return with_curve(trial, [*curve, (rung, curve[-1][1])], spec) if curve[-1][0] < rung else trial
    following = min((int(step) for step in trial.spec.rungs if step > rung), default=spec.scheduler.max_steps)
    return with_status(trial, allotted_steps=following, checkpoint_step=rung)


def _stands_for(told: int, trial: Trial, report: Report, spec: ExperimentSpec) -> bool:
    """Whether a last report at another step is still the score at `told`, or the script ended early by itself."""
    attempt, steps = trial.status.attempts[-1], [step for step, _ in report.progress.curve]
    if attempt.pause_at is not None and steps[-1] == attempt.pause_at != told and len(steps) > 1:
        return False
    if spec.metrics.step is None:
        # Counting cannot tell how far a script got that reports once, or from which step it was restored.
        return len(steps) == 1 or follows_interruption(trial, report)
    if steps[-1] >= told:
        return False
    interval = steps[-1] - (steps[-2] if len(steps) > 1 else attempt.from_step)
    if told == spec.scheduler.max_steps or spec.scheduler.max_steps is None:
        return steps[-1] + interval > told or (trial.status.curve[0][0] == 0 and steps[-1] + 1 == told)
    # At a rung, doubt means going on: a script that has ended by itself then only exits again.
    if len(steps) == 1:
        before = [step for step, _ in trial.status.curve if step < steps[0]]
        interval = max(interval, before[-1] - before[-2] if len(before) > 1 else math.inf)
    return steps[-1] + interval >= told
