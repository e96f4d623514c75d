"""Asynchronous successive halving (Li et al., 2020): at each rung, the best share so far goes on."""

import math

from kubesweep_api.names import TrialPhase
from kubesweep_suggestion.history import Run
from kubesweep_suggestion.schedulers.base import Scheduler
from kubesweep_suggestion.turn import Turn


class Asha(Scheduler):
    @property
    def stops_running_trials(self) -> bool:
        return not self.context.spec.checkpoints

    def decide(self, turn: Turn) -> None:
        if self.context.spec.checkpoints:
            self._keep_running(turn)
            self._promote(turn)
            self._finish(turn)
            while self._start(turn):
                pass
        else:
            # Trials that were paused before an upgrade or an edit made pausing impossible still get their turn.
            self._promote_one_in(self.settings.reduction_factor, turn)
            self._finish(turn)
            self._stop_losers(turn)
            turn.fill(self.ladder[-1])

    def _start(self, turn: Turn) -> bool:
        timing, is_first = turn.timing, turn.next_number <= self.context.spec.parallelism
        return turn.start(self.ladder[min(max(timing.first_rung, is_first * timing.timing_rung), len(self.ladder) - 1)])

    def _keep_running(self, turn: Turn) -> None:
        """Where starts are costly, a trial that still has its process goes on if it would not have been stopped."""
        runs = filter(None, map(self.history.runs.get, sorted(turn.question.processes)))
        for run in filter(turn.timing.saves_a_start, runs):
            if run.phase is not TrialPhase.PAUSED or run.diverged:
                continue
            if run.rung < turn.timing.first_rung or not self._reason_to_stop(turn, run, self._safe_factor(turn)):
                turn.resume(run, turn.next_step(run))

    def _safe_factor(self, turn: Turn) -> int:
        """One trial in this many goes on at each rung for its rank alone."""
        return self.settings.reduction_factor

    def _promote(self, turn: Turn) -> None:
        self._promote_one_in(self.settings.reduction_factor, turn)

    def _promote_one_in(self, factor: int, turn: Turn) -> None:
        for rung in reversed(range(len(self.ladder) - 1)):
            standings = self.history.standings[rung]
            places = len(standings) // factor
            for run in self.history.waiting(rung):
                if not turn.slots or standings.index(run.entry) >= places:
                    break
                turn.resume(run, turn.next_step(run))

    def _finish(self, turn: Turn) -> None:
        """When no more trials can come, each rung passes its best on, even one that is too small to promote."""
        for rung in range(len(self.ladder) - 1) if turn.closed else ():
            if turn.is_training_to(self.ladder[rung]):
                break
            best = next(self.history.waiting(rung), None)
            if best and self._heads_the_field(rung, best.number):
                turn.resume(best, turn.next_step(best))

    def _heads_the_field(self, rung: int, number: int) -> bool:
        """Whether every trial that was better at this rung has dropped out."""
        runs = (self.history.runs[other] for _, other in self.history.standings[rung])
        return next(run for run in runs if not run.dropped_out).number == number

    def _stop_losers(self, turn: Turn) -> None:
        for run in self.history.stoppable(turn.timing.first_rung):
            if reason := self._reason_to_stop(turn, run, self.settings.reduction_factor):
                turn.stop(run, reason)

    def _reason_to_stop(self, turn: Turn, run: Run, factor: int) -> str | None:
        standings = self.history.standings[run.rung]
        place, places = standings.index(run.entry) + 1, math.ceil(len(standings) / factor)
        if place <= places or (turn.closed and self._heads_the_field(run.rung, run.number)):
            return None
        return f"ranked {place} of {len(standings)} at step {self.ladder[run.rung]}, where the best {places} go on"

    def _reaching(self, rung: int, trials: int | None) -> int | None:
        return trials and max(trials // int(self.settings.reduction_factor**rung), 1)


SCHEDULER = Asha
