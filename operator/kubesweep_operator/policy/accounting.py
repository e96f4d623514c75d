"""Splits an attempt's time into starting, training, idle and lost, and adds it to its trial's usage."""

from datetime import datetime

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.trial import Attempt, Sharing, TimeAccount, Trial
from kubesweep_operator.policy.pauses import repeated_steps
from kubesweep_operator.policy.transitions import with_status
from kubesweep_operator.state.totals import Pace

_ENDS_THAT_KEEP_THEIR_WORK = (
    *(TrialReason.COMPLETED, TrialReason.REACHED_RUNG),
    *(TrialReason.OUTPERFORMED, TrialReason.STOPPED_BY_USER, TrialReason.SWEEP_ENDED),
)


def steps_trained(attempt: Attempt) -> float:
    return max((attempt.to_step or 0) - attempt.from_step, 0)


def gpu_seconds(attempt: Attempt, until: datetime) -> float:
    return attempt.gpus * _own_seconds(attempt, until)


def gpus_in_use(attempt: Attempt) -> float:
    """Its part of its worker's GPUs at present."""
    return attempt.gpus / attempt.sharing.trials if attempt.sharing else attempt.gpus


def average_share(attempt: Attempt, until: datetime) -> float:
    """Its part of its worker's GPUs, over the time for which it has held them."""
    held = _between(attempt.started_at, until)
    return _own_seconds(attempt, until) / held if held else 1


def share_among(attempt: Attempt, trials: int, at: datetime) -> Sharing:
    """The attempt's `sharing` once its worker runs this many trials, from `at` on."""
    before = attempt.sharing
    return Sharing(
        trials=trials,
        since=max(at, before.since) if before else at,
        seconds=round(_own_seconds(attempt, at), 6) if before else 0,
        had_neighbours=trials > 1 or (before is not None and before.had_neighbours),
    )


def _own_seconds(attempt: Attempt, until: datetime) -> float:
    if sharing := attempt.sharing:
        return sharing.seconds + _between(sharing.since, until) / sharing.trials
    return _between(attempt.started_at, until)


def split_time(attempt: Attempt, until: datetime, usual: Pace | None) -> TimeAccount:
    """Assumes that the first step took as long as the attempt's later steps.

    Without later steps, the time to its report is divided as in the sweep's usual attempt, but a step gets no less than
    the usual one. Where that is not known either, as for a script that reports once, all the time from the trainer's
    start is training.
    """
    held = _between(attempt.started_at, until)
    idle = min(_between(attempt.started_at, attempt.created_at), held)
    before_training = _between(attempt.started_at, attempt.trainer_started_at) if attempt.trainer_started_at else idle
    if attempt.trainer_started_at is None and attempt.to_step is None:
        before_training = held
    (seconds, steps), (first_seconds, first_steps) = attempt.timed_stretch, attempt.first_stretch
    if steps:
        before_training += max(first_seconds - first_steps * seconds / steps, 0)
    elif usual and usual.start:
        usual_training = first_steps * usual.step
        in_proportion = first_seconds * usual.start / (usual.start + usual_training)
        before_training += min(in_proportion, max(first_seconds - usual_training, 0))
    starting = min(max(before_training, idle), held) - idle
    return TimeAccount(starting=starting, training=held - idle - starting, idle=idle)


def charge_attempt(trial: Trial, spec: ExperimentSpec, usual: Pace | None) -> Trial:
    """Adds the steps and time of the latest attempt, which has just ended, to the trial's usage."""
    attempt = trial.status.attempts[-1]
    time = split_time(attempt, attempt.finished_at or attempt.created_at, usual)
    steps, repeated = steps_trained(attempt), repeated_steps(trial) if spec.checkpoints else 0
    was_cut_short = attempt.reason not in _ENDS_THAT_KEEP_THEIR_WORK
    if trial.status.phase is TrialPhase.FAILED or (was_cut_short and not (spec.checkpoints and steps)):
        time = TimeAccount(idle=time.idle, lost=time.starting + time.training)
    elif steps:
        # A checkpoint keeps what was trained. How much of the step after it was lost is not known.
        lost = time.training * (repeated + was_cut_short) / (steps + was_cut_short)
        time = time.replace(training=time.training - lost, lost=lost)
    usage = trial.status.usage
    usage = usage.replace(steps=usage.steps + steps, repeated_steps=usage.repeated_steps + repeated)
    return charge(
        with_status(trial, usage=usage), time, average_share(attempt, attempt.finished_at or attempt.created_at)
    )


def charge(trial: Trial, time: TimeAccount, share: float = 1) -> Trial:
    """Adds seconds for which this share of the GPUs of the trial's latest attempt was held."""
    usage, gpus = trial.status.usage, trial.status.attempts[-1].gpus * share
    usage = usage.replace(
        seconds=usage.seconds.plus(time),
        gpu_seconds=round(usage.gpu_seconds + gpus * time.total, 3),
        starting_gpu_seconds=round(usage.starting_gpu_seconds + gpus * time.starting, 3),
        idle_gpu_seconds=round(usage.idle_gpu_seconds + gpus * time.idle, 3),
        lost_gpu_seconds=round(usage.lost_gpu_seconds + gpus * time.lost, 3),
    )
    return with_status(trial, usage=usage)


def _between(start: datetime | None, end: datetime | None) -> float:
    return max((end - start).total_seconds(), 0) if start and end else 0
