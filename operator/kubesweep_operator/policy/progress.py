"""Folds what a running attempt reports into its Trial. Folding the same report twice changes nothing."""

from collections.abc import Sequence
from datetime import datetime

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.ranking import scores
from kubesweep_api.trial import Attempt, Trial
from kubesweep_operator.policy.transitions import with_attempt, with_status
from kubesweep_sidecar.curve import thin
from kubesweep_sidecar.protocol import Point, Report

MAX_WARNINGS = 12


def mark_running(trial: Trial, checkpoint: str | None) -> Trial:
    return with_status(trial, phase=TrialPhase.RUNNING, reason=None, message=None, checkpoint=checkpoint)


def absorb(trial: Trial, attempt: Attempt, report: Report, spec: ExperimentSpec, now: datetime) -> Trial:
    progress = report.progress
    if not progress.curve:
        trial = with_attempt(trial, heard_at=now)
    else:
        from_step = _true_start(trial, attempt, report) if attempt.to_step is None else attempt.from_step
        if _ignored_checkpoint(trial, attempt, report):
            trial = warn(trial, "IgnoresCheckpoint", _IGNORES_CHECKPOINT)
        trial = with_attempt(trial, heard_at=now, from_step=from_step, to_step=progress.curve[-1][0])
    # A worker that follows an order to stop reports what was printed until then. Other late news may be a dying word.
    has_last_word = report.exit is not None and report.exit.cause != "signal"
    if trial.status.phase is TrialPhase.FAILED or (trial.status.phase.ended and not has_last_word):
        return trial
    trial = with_status(
        trial,
        metrics=trial.status.metrics | progress.metrics,
        holdout=trial.status.holdout if progress.holdout is None else progress.holdout,
        warnings=dict(list((trial.status.warnings | progress.warnings).items())[:MAX_WARNINGS]),
    )
    # A lone counted report may turn out to be the attempt's final score, and must not overwrite an earlier rung's.
    if not progress.curve or (trial.status.curve and attempt.number > 1 and reported_once(report, spec)):
        return trial
    return with_curve(trial, splice(trial.status.curve, progress.curve), spec)


def reported_once(report: Report, spec: ExperimentSpec) -> bool:
    return spec.metrics.step is None and len(report.progress.curve) == 1


def splice(known: Sequence[Point], fresh: Sequence[Point]) -> list[Point]:
    """`fresh` replaces the steps that it spans. Later ones stay until a rerun gets to them."""
    first, last = fresh[0][0], fresh[-1][0]
    return [*(point for point in known if point[0] < first), *fresh, *(point for point in known if point[0] > last)]


def with_curve(trial: Trial, points: Sequence[Point], spec: ExperimentSpec) -> Trial:
    curve = tuple(thin(points, rungs=trial.spec.rungs, minimize=spec.objective.direction == "minimize"))
    step, objective = scores(curve, spec.objective)[-1]
    return with_status(trial, curve=curve, step=step, objective=objective)


def warn(trial: Trial, kind: str, message: str) -> Trial:
    return with_status(trial, warnings=trial.status.warnings | {kind: message})


_IGNORES_CHECKPOINT = (
    "the script ignores its checkpoint and trains from the start when it is resumed; "
    "load from ${trial.checkpointDir} if that holds anything"
)


def _true_start(trial: Trial, attempt: Attempt, report: Report) -> float:
    """The checkpoint may be older than the last report before an interruption, or missing."""
    first = report.progress.curve[0][0]
    if not report.restored:
        return 0
    if first > attempt.from_step:
        return attempt.from_step
    return max((step for step, _ in trial.status.curve if step < first), default=0)


def _ignored_checkpoint(trial: Trial, attempt: Attempt, report: Report) -> bool:
    earlier = trial.status.attempts[:-1]
    after_pause = earlier[-1].reason is TrialReason.REACHED_RUNG if earlier else trial.spec.parent is not None
    curve = report.progress.curve
    # One repeated step is only a script that evaluates what it has loaded.
    return report.restored and after_pause and curve[0][0] < attempt.from_step and curve[0][0] <= _first_step(trial)


def _first_step(trial: Trial) -> float:
    return trial.status.curve[0][0] if trial.status.curve else 1
