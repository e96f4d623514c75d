"""Sums over an experiment's Trials, updated one Trial at a time."""

from collections import Counter
from dataclasses import dataclass, field

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.search import Scheduler
from kubesweep_api.trial import TimeAccount, TrialStatus


@dataclass(slots=True)
class Totals:
    """Usage is that of the attempts that have ended. Deleted trials count only in the two fields named for them."""

    phases: Counter[TrialPhase] = field(default_factory=Counter)
    seconds: TimeAccount = field(default_factory=TimeAccount)
    gpu_seconds: float = 0
    starting_gpu_seconds: float = 0
    idle_gpu_seconds: float = 0
    lost_gpu_seconds: float = 0
    saved_gpu_seconds: float = 0
    steps: float = 0
    repeated_steps: float = 0
    deleted_gpu_seconds: float = 0
    deleted_steps: float = 0
    # Between the first and the last report of each attempt, open ones too.
    timed_seconds: float = 0
    timed_steps: float = 0

    @property
    def step_seconds(self) -> float | None:
        """The mean time of a step. None until an attempt has reported twice."""
        return self.timed_seconds / self.timed_steps if self.timed_steps > 1e-6 else None

    def add(self, status: TrialStatus, scheduler: Scheduler, *, sign: int) -> None:
        usage = status.usage
        self.phases[status.phase] += sign
        if usage.seconds.total:
            self.seconds = self.seconds.plus(usage.seconds, sign)
        self.gpu_seconds += sign * usage.gpu_seconds
        self.starting_gpu_seconds += sign * usage.starting_gpu_seconds
        self.idle_gpu_seconds += sign * usage.idle_gpu_seconds
        self.lost_gpu_seconds += sign * usage.lost_gpu_seconds
        self.steps += sign * usage.steps
        self.repeated_steps += sign * usage.repeated_steps
        for seconds, steps in (attempt.timed_stretch for attempt in status.attempts):
            self.timed_seconds += sign * seconds
            self.timed_steps += sign * steps
        if status.reason is TrialReason.OUTPERFORMED and usage.steps and not scheduler.forks:
            steps_left = max((scheduler.max_steps or 0) - (status.step or 0), 0)
            self.saved_gpu_seconds += sign * steps_left * usage.training_gpu_seconds / usage.steps
