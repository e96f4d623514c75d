"""Sums over an experiment's Trials, updated one Trial at a time."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.search import Scheduler
from kubesweep_api.trial import TimeAccount, TrialStatus


@dataclass(frozen=True, slots=True)
class Pace:
    """Seconds, over the attempts that have reported twice."""

    start: float
    """From the trainer's start to that of its first step. The median, which leaves out a worker's slow first start."""
    step: float
    """The mean."""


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
    # Of the attempts that have reported twice, open ones too: between their first and last report, and before that.
    timed_seconds: float = 0
    timed_steps: float = 0
    timed_starts: Counter[float] = field(default_factory=Counter)
    """Attempts by the seconds of their start, to two digits so that there are few entries."""

    @property
    def pace(self) -> Pace | None:
        if not (attempts := self.timed_starts.total()):
            return None
        starts = sorted(self.timed_starts)
        at_most = zip(starts, accumulate(self.timed_starts[start] for start in starts), strict=True)
        median = next(start for start, count in at_most if 2 * count >= attempts)
        return Pace(median, self.timed_seconds / self.timed_steps)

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
        for attempt in status.attempts:
            seconds, steps = attempt.timed_stretch
            if steps:
                first_seconds, first_steps = attempt.first_stretch
                self.timed_seconds += sign * seconds
                self.timed_steps += sign * steps
                start = max(first_seconds - first_steps * seconds / steps, 0)
                self.timed_starts[float(f"{round(start, 2):.2g}")] += sign
        if status.reason is TrialReason.OUTPERFORMED and usage.steps and not scheduler.forks:
            steps_left = max((scheduler.max_steps or 0) - (status.step or 0), 0)
            self.saved_gpu_seconds += sign * steps_left * usage.training_gpu_seconds / usage.steps
