"""What training costs in time, and the first rung that is worth a start."""

import math
from bisect import bisect_right

from kubesweep_api.suggestion import Costs, Question, SearchSpec
from kubesweep_api.values import seconds
from kubesweep_suggestion.history import History, Run

# A shorter start is ignored, so that the timing of a quick script cannot change the trials of a seeded sweep.
_NOTABLE_SECONDS, _NOTABLE_SHARE_OF_BUDGET = 5, 0.01
# The first rung is the last one that takes at most this share of the time of a start.
_FIRST_RUNG_SHARE = 0.6
_FREE = Costs(start_seconds=0, resume_seconds=0, step_seconds=0)


class Timing:
    """Measured times vary from run to run. Until a budget of time nears its end, only `first_rung` depends on them."""

    def __init__(self, spec: SearchSpec, history: History, question: Question) -> None:
        self._costs, self._processes, self._ladder = question.costs or _FREE, question.processes, history.ladder
        self.first_rung = 0
        """The index of the first rung at which a trial may be paused or stopped."""
        is_timed = spec.scheduler.min_steps is None and _budget_seconds(spec) < math.inf
        self.timing_rung = int(is_timed and self._ladder[0] == 1)
        """The lowest rung for the first trials. Under a budget of time, two reports must tell a start from a step."""
        start, step = self._costs.start_seconds, self._costs.step_seconds
        notable = min(_NOTABLE_SECONDS, _NOTABLE_SHARE_OF_BUDGET * _budget_seconds(spec))
        if spec.scheduler.min_steps is None and step and start >= notable:
            self.first_rung = max(bisect_right(self._ladder, _FIRST_RUNG_SHARE * start / step) - 1, 0)

    @property
    def start_steps(self) -> int:
        """The cost of a start in steps, rounded to the size that `first_rung` stands for."""
        return 3 * self._ladder[self.first_rung] if self.first_rung else 0

    @property
    def trials_per_training(self) -> float:
        """How many trials can reach the first rung for the cost of one full training."""
        return (self.start_steps + self._ladder[-1]) / (self.start_steps + self._ladder[self.first_rung])

    def saves_a_start(self, run: Run) -> bool:
        """Whether a trial that is promoted now, rather than later, avoids a start that is costly."""
        return self.first_rung > 0 and run.number in self._processes

    def seconds(self, run: Run | None, steps: float) -> float:
        """For so many more steps of a trial, or of a new one, with the start that it needs first."""
        if run is None:
            return self._costs.start_seconds + steps * self._costs.step_seconds
        start = self._costs.resume_seconds if run.trained_to else self._costs.start_seconds
        return self._processes.get(run.number, start) + steps * self._step_seconds(run)

    def seconds_after_pause(self, run: Run | None, steps: float) -> float:
        return self._costs.resume_seconds + steps * self._step_seconds(run)

    def _step_seconds(self, run: Run | None) -> float:
        return (run.step_seconds if run else 0) or self._costs.step_seconds

    def longest_training(self, slowest_step: float) -> float:
        """An upper bound on `seconds` for any trial."""
        costs = self._costs
        return max(costs.start_seconds, costs.resume_seconds) + self._ladder[-1] * max(slowest_step, costs.step_seconds)


def _budget_seconds(spec: SearchSpec) -> float:
    """The smaller of budget.duration and budget.gpuHours; infinite with neither."""
    budget = spec.budget
    return min(seconds(budget.duration) if budget.duration else math.inf, 3600 * (budget.gpu_hours or math.inf))
