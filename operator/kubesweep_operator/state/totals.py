"""Sums over an experiment's Trials, updated one Trial at a time."""

from collections import Counter
from dataclasses import dataclass, field

from kubesweep_api.names import TrialPhase, TrialReason
from kubesweep_api.search import Scheduler
from kubesweep_api.trial import TrialStatus


@dataclass(slots=True)
class Totals:
    """Usage is that of the attempts that have ended."""

    phases: Counter[TrialPhase] = field(default_factory=Counter)
    gpu_seconds: float = 0
    lost_gpu_seconds: float = 0
    saved_gpu_seconds: float = 0
    steps: float = 0
    repeated_steps: float = 0

    def add(self, status: TrialStatus, scheduler: Scheduler, *, sign: int) -> None:
        usage = status.usage
        self.phases[status.phase] += sign
        self.gpu_seconds += sign * usage.gpu_seconds
        self.lost_gpu_seconds += sign * usage.lost_gpu_seconds
        self.steps += sign * usage.steps
        self.repeated_steps += sign * usage.repeated_steps
        if status.reason is TrialReason.OUTPERFORMED and usage.steps and not scheduler.forks:
            steps_left = max((scheduler.max_steps or 0) - (status.step or 0), 0)
            self.saved_gpu_seconds += sign * steps_left * (usage.gpu_seconds - usage.lost_gpu_seconds) / usage.steps
