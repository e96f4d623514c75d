"""Decides what the end of one attempt means for its trial."""

import re
from datetime import datetime

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Attempt, Trial
from kubesweep_operator.interface import Ending
from kubesweep_operator.policy.endings import SIGKILL_EXIT
from kubesweep_operator.policy.progress import reported_once, splice, warn, with_curve
from kubesweep_operator.policy.transitions import divergence_of, with_attempt, with_status
from kubesweep_sidecar.protocol import Progress, Report, why_nothing_was_read

# Runtimes do not always say OOMKilled, so a trainer that is killed again and again is not given the benefit of doubt.
MAX_UNEXPLAINED_KILLS = 3
NOT_ITS_FAULT = (TrialReason.INTERRUPTED, TrialReason.KILLED, TrialReason.NOT_STARTED, TrialReason.WITHDRAWN)
_OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemory|MemoryError|RESOURCE_EXHAUSTED|ResourceExhausted|std::bad_alloc|_ALLOC_FAILED"
)


def close_attempt(trial: Trial, ending: Ending, report: Report, spec: ExperimentSpec, now: datetime) -> Trial:
    """`report` is the attempt's last, already absorbed."""
    attempt = trial.status.attempts[-1]
    finished_at = max(min(ending.at, now), attempt.started_at or attempt.created_at)
    trial = with_attempt(trial, finished_at=finished_at, exit_code=ending.exit_code)
    if not trial.status.phase.ended:
        trial = _judge(trial, attempt, ending, report, spec)
    if trial.status.phase.ended and trial.status.completion_time is None:
        trial = with_status(trial, completion_time=finished_at)
    return _account(trial, spec)


def gpu_seconds(attempt: Attempt, until: datetime) -> float:
    return attempt.gpus * max((until - attempt.started_at).total_seconds(), 0) if attempt.started_at else 0


def steps_trained(attempt: Attempt) -> float:
    return max((attempt.to_step or 0) - attempt.from_step, 0)


def _judge(trial: Trial, attempt: Attempt, ending: Ending, report: Report, spec: ExperimentSpec) -> Trial:
    # Disruption outranks the exit code: a preempted script may exit 0 half-trained. So does our own order to stop,
    # unless the launcher says that the trainer had ended before the order came.
    if ending.reason is None and (attempt.reason is None or report.exit is not None):
        succeeded = ending.exit_code == 0
        return _judge_result(trial, attempt, report, spec) if succeeded else _judge_crash(trial, ending, report, spec)
    reason = attempt.reason or ending.reason
    if reason is TrialReason.TIMED_OUT:
        limit = f"trial.timeout ({spec.trial.timeout})" if spec.trial.timeout else "its pod's activeDeadlineSeconds"
        return _fail(trial, reason, f"it ran longer than {limit}", report)
    if attempt.reason is not None:
        return _again(trial, TrialReason.WITHDRAWN, trial.status.message or "it was told to stop")
    kills = sum(earlier.reason is TrialReason.KILLED for earlier in trial.status.attempts)
    if reason in NOT_ITS_FAULT and reason and (reason is not TrialReason.KILLED or kills < MAX_UNEXPLAINED_KILLS):
        return _again(trial, reason, ending.message)
    return _judge_crash(trial, ending, report, spec)


def _judge_crash(trial: Trial, ending: Ending, report: Report, spec: ExperimentSpec) -> Trial:
    last_line = next((line.strip() for line in reversed(report.progress.tail.splitlines()) if line.strip()), "")
    cause = ending.message or f"exit code {ending.exit_code}"
    if ending.exit_code == SIGKILL_EXIT and not ending.message:
        cause += " (SIGKILL, perhaps for lack of memory)"
    message = f"{cause}: {last_line[:300]}" if last_line else cause
    # The same configuration would run out of memory again, so this is never retried.
    if ending.reason is TrialReason.OUT_OF_MEMORY or _OUT_OF_MEMORY.search(report.progress.tail):
        return _fail(trial, TrialReason.OUT_OF_MEMORY, message, report)
    usage = trial.status.usage
    if usage.retries < spec.trial.retries:
        trial = with_status(trial, usage=usage.replace(retries=usage.retries + 1), log_tail=report.progress.tail)
        return _again(trial, TrialReason.CRASHED, message)
    return _fail(trial, TrialReason.CRASHED, message, report)


def _judge_result(trial: Trial, attempt: Attempt, report: Report, spec: ExperimentSpec) -> Trial:
    metric, allotted = spec.objective.metric, trial.allotted_steps
    if _score_was_lost(trial, report):
        trial = with_status(trial, checkpoint=None, checkpoint_attempt=attempt.number + 1)
        return _again(trial, TrialReason.INTERRUPTED, "the score of its last checkpoint was lost with its pod")
    if not (report.progress.curve or (report.restored and trial.status.curve)):
        return _fail(trial, TrialReason.NO_OBJECTIVE, _no_objective(metric, report.progress), report)
    if report.progress.curve:
        trial = _with_final_curve(trial, report, spec)
    step = trial.status.step or 0
    if trial.status.objective is None:
        return _fail(trial, TrialReason.DIVERGED, divergence_of(trial), report)
    if spec.checkpoints and report.exit and not report.exit.checkpoint_saved:
        trial = warn(trial, "NoCheckpoint", _NO_CHECKPOINT)
    trial = with_status(trial, checkpoint_attempt=attempt.number, log_tail=None)
    if allotted is not None and allotted <= step < (spec.scheduler.max_steps or 0):
        return _settle(trial, TrialPhase.PAUSED, TrialReason.REACHED_RUNG, None)
    return _settle(trial, TrialPhase.SUCCEEDED, TrialReason.COMPLETED, None)


def _follows_interruption(trial: Trial, report: Report) -> bool:
    earlier = trial.status.attempts[:-1]
    return report.restored and bool(earlier) and earlier[-1].reason is not TrialReason.REACHED_RUNG


def _score_was_lost(trial: Trial, report: Report) -> bool:
    """The interrupted attempt had finished and saved, unheard, so this one had nothing left to train or to print."""
    if report.progress.curve or not _follows_interruption(trial, report):
        return False
    return trial.allotted_steps is None or (trial.status.step or 0) < trial.allotted_steps


def _with_final_curve(trial: Trial, report: Report, spec: ExperimentSpec) -> Trial:
    fresh, allotted = list(report.progress.curve), trial.allotted_steps
    last, value = fresh[-1]
    # The last report may move to another step, and must then not be left behind too.
    ends = {earlier.to_step for earlier in trial.status.attempts[:-1]}
    known = [point for point in trial.status.curve if point != fresh[-1] or last in ends]
    if allotted is not None and _stands_for(allotted, trial, report, spec):
        kept = [] if reported_once(report, spec) else [point for point in fresh if point[0] < allotted]
        fresh = [*kept, (allotted, value)]
        trial = with_attempt(trial, to_step=allotted)
    elif allotted is not None and last > allotted and len(fresh) > 1 and fresh[-2][0] >= allotted:
        trial = warn(trial, "IgnoresSteps", _IGNORES_STEPS)
    return with_curve(trial, [point for point in splice(known, fresh) if point[0] <= fresh[-1][0]], spec)


def _stands_for(allotted: int, trial: Trial, report: Report, spec: ExperimentSpec) -> bool:
    """Whether a last report at another step is still the score at `allotted`.

    Otherwise the script would pass for one that ended early by itself, and so for fully trained.
    """
    steps = [step for step, _ in report.progress.curve]
    if spec.metrics.step is None:
        # Counting cannot tell how far a script got that reports once, or from which step it was restored.
        return len(steps) == 1 or _follows_interruption(trial, report)
    interval = steps[-1] - (steps[-2] if len(steps) > 1 else trial.status.attempts[-1].from_step)
    counts_from_zero = trial.status.curve[0][0] == 0
    return steps[-1] < allotted and (
        steps[-1] + interval > allotted or (counts_from_zero and steps[-1] + 1 == allotted)
    )


_IGNORES_STEPS = (
    "the script trains past ${trial.steps}, so stopping it early saves nothing; pass it ${trial.steps} and have it "
    "exit there, counting the steps in its checkpoint"
)
_NO_CHECKPOINT = (
    "the script saves no checkpoint, so each resumption trains from the start; save to ${trial.checkpointDir}"
)


def _no_objective(metric: str, progress: Progress) -> str:
    seen = f"; the nearest line was {progress.near_miss!r}" if progress.near_miss else ""
    remedy = why_nothing_was_read(progress.warnings) or f"Print {metric}=0.5, or set metrics.patterns"
    return f"the trainer exited 0 without reporting {metric}{seen}. {remedy}"


def _settle(trial: Trial, phase: TrialPhase, reason: TrialReason, message: str | None) -> Trial:
    return with_status(with_attempt(trial, reason=reason), phase=phase, reason=reason, message=message)


def _again(trial: Trial, reason: TrialReason, message: str) -> Trial:
    return _settle(trial, TrialPhase.PENDING, reason, f"{message}; it will run again")


def _fail(trial: Trial, reason: TrialReason, message: str, report: Report) -> Trial:
    trial = with_status(trial, objective=None, log_tail=report.progress.tail or None)
    return _settle(trial, TrialPhase.FAILED, reason, message)


def _account(trial: Trial, spec: ExperimentSpec) -> Trial:
    attempt, usage = trial.status.attempts[-1], trial.status.usage
    spent = gpu_seconds(attempt, attempt.finished_at or attempt.created_at)
    # A checkpoint saves what was trained; how much of the last step it missed is not known.
    salvaged = spec.checkpoints is not None and steps_trained(attempt) > 0
    lost = spent if attempt.reason in NOT_ITS_FAULT else 0
    if salvaged:
        lost /= steps_trained(attempt) + 1
    return with_status(
        trial,
        usage=usage.replace(
            gpu_seconds=round(usage.gpu_seconds + spent, 3),
            lost_gpu_seconds=round(usage.lost_gpu_seconds + lost, 3),
            steps=usage.steps + steps_trained(attempt),
        ),
    )
