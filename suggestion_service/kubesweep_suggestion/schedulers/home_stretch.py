"""Keeps the end of a budget for the most promising trial, so that the winner is a fully trained one."""

import math
from collections.abc import Callable

from kubesweep_api.names import TrialPhase
from kubesweep_suggestion.algorithms.base import Context
from kubesweep_suggestion.history import Run
from kubesweep_suggestion.turn import Turn

# What is left of a budget of GPU time is known in steps only roughly.
_MARGIN = 1.2
_FEWEST_RESULTS = 3


class HomeStretch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._history, self._ladder = context.history, context.history.ladder

    def decide(self, turn: Turn, as_usual: Callable[[Turn], None]) -> None:
        """The usual decisions get what the finalist does not need. When that fills no slot, the finalist goes on."""
        full, spec = self._ladder[-1], self._context.spec
        is_near = turn.steps_left <= full * (spec.parallelism + 2) and self._context.evidence.scored >= _FEWEST_RESULTS
        finalist = self._finalist(turn) if is_near else None
        # With nothing to finish and nothing under way, holding back would end the sweep short of its budget.
        if finalist is None or (finalist.phase is TrialPhase.SUCCEEDED and not self._history.active):
            as_usual(turn)
            return
        turn.allowance = self._spare(turn, finalist)
        if finalist.phase.active and not spec.checkpoints:
            turn.keep(finalist)
            for run in self._history.running() if turn.allowance < 0 else ():
                turn.stop(run, f"what is left of the budget is kept for trial {finalist.number} to finish")
        as_usual(turn)
        if finalist.phase is TrialPhase.PAUSED:
            turn.allowance = math.inf
            turn.resume(finalist, full)

    def _finalist(self, turn: Turn) -> Run | None:
        """The trial that is predicted to end best, of those that have finished or safely can.

        The one that is sent furthest needs no margin, or a finalist would be dropped as soon as its margin was used.
        """
        surrogate, _ = self._context.modeller.outlook(turn.pending(), turn.next_number)
        ranked = sorted(zip(surrogate.means.tolist(), surrogate.numbers, strict=True))
        runs = (self._history.runs[number] for _, number in ranked if number > 0)
        live = [run for run in runs if run.losses and not run.dropped_out and not run.diverged]
        furthest = max((self._reach(run) for run in live if run.phase is not TrialPhase.SUCCEEDED), default=0)
        for run in live:
            # A running trial can have the others stopped, but a paused one takes its turn after them.
            available = turn.steps_left - (0 if run.phase.active else self._promised_beside(run))
            just_fits = self._reach(run) == furthest and self._ladder[-1] - run.trained_to <= available
            if run.phase is TrialPhase.SUCCEEDED or just_fits or self._spare(turn, run) >= 0:
                return run
        return None

    def _spare(self, turn: Turn, finalist: Run) -> float:
        """The steps left when it has finished, and the other running trials have had what they were promised."""
        # One step more, so that the budget does not run out while it saves and exits.
        needed = _MARGIN * max(self._ladder[-1] - finalist.trained_to, 0) + 1
        return turn.steps_left - self._promised_beside(finalist) - needed * (finalist.phase is not TrialPhase.SUCCEEDED)

    def _reach(self, run: Run) -> float:
        return max(run.step, run.allotted) if self._context.spec.checkpoints else run.step

    def _promised_beside(self, finalist: Run) -> float:
        return sum(self._promised(run) for run in self._history.active.values() if run is not finalist)

    def _promised(self, run: Run) -> float:
        """The steps that it will train before it can next be paused or stopped."""
        next_rung = self._ladder[min(run.rung + 1, len(self._ladder) - 1)]
        goal = run.allotted if self._context.spec.checkpoints else next_rung
        return max(goal - run.trained_to, 0)
