"""Derives an Experiment's status."""

from collections.abc import Sequence
from datetime import datetime

from kubesweep_api.front import evenly_spaced
from kubesweep_api.names import ExperimentPhase, ExperimentReason, TrialPhase
from kubesweep_api.ranking import misses, values_of
from kubesweep_api.status import Clock, Deleted, ExperimentStatus, StatusCondition, TrialCounts
from kubesweep_operator.policy.accounting import average_share, split_time
from kubesweep_operator.policy.budgets import elapsed, spending
from kubesweep_operator.policy.confirmation import choose_best
from kubesweep_operator.policy.end_cause import EndCause
from kubesweep_operator.policy.failures import last_failure
from kubesweep_operator.policy.result_warnings import winner_warnings
from kubesweep_operator.state.trials import Trials

MAX_MESSAGE_LENGTH = 1000
MAX_FRONT = 1000
_FAILURES = (
    ExperimentReason.TOO_MANY_FAILURES,
    ExperimentReason.NO_RESULT,
    ExperimentReason.INVALID_SPEC,
    ExperimentReason.REQUIREMENTS_NOT_MET,
)


def update_clock(
    status: ExperimentStatus, first_start: datetime | None, *, running: bool, now: datetime
) -> ExperimentStatus:
    """Starts or stops the clock that budget.duration is measured on."""
    if status.start_time is None and first_start is not None:
        status = status.replace(start_time=first_start, clock=Clock(running_since=first_start))
    if status.start_time is None or running == (status.clock.running_since is not None):
        return status
    counted = round(elapsed(status.clock, now), 3)
    return status.replace(clock=Clock(elapsed_seconds=counted, running_since=now if running else None))


def with_totals(
    status: ExperimentStatus, trials: Trials, warnings: Sequence[str], *, ended: bool, now: datetime
) -> ExperimentStatus:
    spent, totals, best = spending(trials, status.clock, now), trials.totals, choose_best(trials, ended=ended)
    counts = {phase.lower(): totals.phases[phase] for phase in TrialPhase}
    time, starting, idle = totals.seconds, totals.starting_gpu_seconds, totals.idle_gpu_seconds
    usual = totals.pace
    for attempt in trials.open.values():
        so_far = split_time(attempt, now, usual)
        time = time.plus(so_far)
        gpus = attempt.gpus * average_share(attempt, now)
        starting, idle = starting + gpus * so_far.starting, idle + gpus * so_far.idle
    lost = totals.lost_gpu_seconds + totals.deleted_gpu_seconds
    return status.replace(
        best=best,
        front=_front(trials),
        trials=TrialCounts(total=len(trials.by_number), **counts),
        configurations=trials.configurations if trials.spec.trial.repeats > 1 else None,
        steps=round(spent.steps, 6),
        gpu_hours=_hours(spent.gpu_seconds),
        gpu_hours_starting=_hours(starting),
        gpu_hours_training=_hours(spent.gpu_seconds - starting - idle - lost),
        gpu_hours_idle=_hours(idle),
        gpu_hours_lost=_hours(lost),
        gpu_hours_saved=_hours(totals.saved_gpu_seconds),
        trial_seconds=time,
        deleted=Deleted(gpu_hours=_hours(totals.deleted_gpu_seconds), steps=round(totals.deleted_steps, 6)),
        last_trial_number=trials.next_number - 1,
        warnings=(
            *(winner_warnings(best, trials) if best and ended else ()),
            *(f"{trial}: {message}" for trial, message in list(trials.warnings.values())[:20]),
            *(_one_line(warning) for warning in warnings[:20]),
        ),
    )


def _front(trials: Trials) -> tuple[str, ...] | None:
    """A very long front is thinned evenly, to keep the Experiment small."""
    numbers = evenly_spaced(trials.front.numbers(), MAX_FRONT)
    return tuple(trials.by_number[number].name for number in numbers) if trials.spec.objective.also else None


def in_progress(status: ExperimentStatus, *, suspended: bool, message: str) -> ExperimentStatus:
    if suspended:
        phase = ExperimentPhase.SUSPENDED
    else:
        begun = status.trials.total > status.trials.pending or status.steps > 0
        phase = ExperimentPhase.RUNNING if begun else ExperimentPhase.PENDING
    return status.replace(phase=phase, reason=None, message=_one_line(message), completion_time=None, conditions=())


def fail_if_no_result(end_cause: EndCause, trials: Trials) -> EndCause:
    """Changes the reason to a failure unless a trial has a result and did not fail, and there is a winner."""
    if end_cause.reason in _FAILURES:
        return end_cause
    if any(trial.status.phase is not TrialPhase.FAILED for trial in trials.leaders()):
        return end_cause if any(trials.contenders()) else _requirements_not_met(end_cause, trials)
    cause = f". {last_failure(trials)}" if trials.failed else ""
    outcome = "every trial with a score failed later" if any(trials.leaders()) else "no trial has a result"
    return EndCause(ExperimentReason.NO_RESULT, f"{end_cause.message}, but {outcome}{cause}")


def _requirements_not_met(end_cause: EndCause, trials: Trials) -> EndCause:
    nearest = next(trials.leaders())
    kind = "fully trained trial" if nearest.status.phase is TrialPhase.SUCCEEDED else "trial"
    objective = trials.spec.objective
    return EndCause(
        ExperimentReason.REQUIREMENTS_NOT_MET,
        f"{end_cause.message}, but no {kind} meets objective.require. The nearest is {nearest.name}, which "
        f"{misses(values_of(nearest, objective), objective)}. Loosen the limit, widen the space or raise the budget",
    )


def as_ended(status: ExperimentStatus, end_cause: EndCause, now: datetime) -> ExperimentStatus:
    failed = end_cause.reason in _FAILURES
    message = _one_line(end_cause.message)
    unchanged = status.phase.ended and (status.reason, status.message) == (end_cause.reason, message)
    at = status.completion_time if unchanged and status.completion_time else now
    condition = StatusCondition(
        type="Failed" if failed else "Complete",
        status="True",
        reason=end_cause.reason,
        message=message,
        last_transition_time=at,
    )
    return update_clock(status, None, running=False, now=now).replace(
        phase=ExperimentPhase.FAILED if failed else ExperimentPhase.SUCCEEDED,
        reason=end_cause.reason,
        message=message,
        completion_time=at,
        conditions=(condition,),
    )


def _hours(seconds: float) -> float:
    return round(max(seconds, 0) / 3600, 6)


def _one_line(text: str) -> str:
    return " ".join(text.split())[:MAX_MESSAGE_LENGTH]
