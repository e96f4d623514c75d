"""Divides a worker's GPU time among the trials that run on it, so that the parts add up to the time it was held."""

from datetime import datetime

from kubesweep_api.trial import Trial
from kubesweep_operator.interface import Worker
from kubesweep_operator.policy.accounting import share_among
from kubesweep_operator.policy.transitions import with_attempt
from kubesweep_operator.state.trials import Trials
from kubesweep_operator.state.workers import Workers


def with_new_shares(
    trials: Trials, workers: Workers, worker: Worker, at: datetime, *, joining: int | None = None
) -> list[Trial]:
    """The trials on the GPUs of `worker`, after one has joined or left them at `at`."""

    def has_same_gpus(name: str) -> bool:
        other = workers.get(name)
        return name == worker.name or bool(worker.gpu_group and other and other.gpu_group == worker.gpu_group)

    attempts = {
        number: attempt
        for number, attempt in trials.open.items()
        if number == joining or (attempt.sharing and has_same_gpus(attempt.worker))
    }
    # Time that is already divided is not divided again.
    at = max([at, *(attempt.sharing.since for attempt in attempts.values() if attempt.sharing)])
    return [
        with_attempt(trials.by_number[number], sharing=share_among(attempt, len(attempts), at))
        for number, attempt in attempts.items()
    ]
