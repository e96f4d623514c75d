"""The state that the steps of a reconciler's pass share."""

from dataclasses import dataclass
from datetime import datetime

from kubesweep_api.experiment import Experiment, ExperimentSpec
from kubesweep_operator.interface import Layout
from kubesweep_operator.state.timers import Timers
from kubesweep_operator.state.trials import Trials
from kubesweep_operator.state.workers import Workers


@dataclass(slots=True, kw_only=True)
class SweepState:
    experiment: Experiment
    revision: str
    layout: Layout
    trials: Trials
    workers: Workers
    timers: Timers

    @property
    def spec(self) -> ExperimentSpec:
        return self.experiment.spec

    @property
    def now(self) -> datetime:
        return self.timers.now

    @property
    def reuses_workers(self) -> bool:
        return self.spec.trial.reuse_pods and self.layout.reuses_workers

    @property
    def free_slots(self) -> int:
        return max(
            self.spec.parallelism - len(self.trials.open) + len(self.trials.at_rung) - len(self.trials.queued), 0
        )

    def claimed_workers(self) -> set[str]:
        """The workers of open attempts, and of attempts whose end is not stored yet."""
        trials = self.trials
        closing = (trials.by_number[number].status.attempts[-1:] for number in trials.unsaved)
        return {attempt.worker for attempt in trials.open.values()} | {a.worker for last in closing for a in last}
