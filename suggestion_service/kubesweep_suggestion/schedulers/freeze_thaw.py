"""Freeze-thaw (Swersky et al., 2014): a model of the curves chooses between going on with a trial and a new one."""

import math
from collections.abc import Sequence

from kubesweep_api.names import TrialPhase
from kubesweep_suggestion.evidence import Pending
from kubesweep_suggestion.history import Run
from kubesweep_suggestion.schedulers.asha import Asha
from kubesweep_suggestion.turn import Turn

_FEWEST_TRIALS = 10
_STRICTNESS = 3
# How hard a rung that has had less than its share of the trials draws more to it, and one that has had more, fewer.
_BALANCE = 0.6


class FreezeThaw(Asha):
    """A trial goes on if it promises more than a new one could, or is predicted to end best.

    So does one that ASHA at thrice the reduction factor would keep: a model that is sure and wrong stops no leader.
    """

    def _promote(self, turn: Turn) -> None:
        self._promote_one_in(self._safe_factor(turn), turn)
        while turn.slots:
            run = self._worth_thawing(turn)
            if not ((run and turn.resume(run, turn.next_step(run))) or self._start(turn)):
                break

    def _worth_thawing(self, turn: Turn) -> Run | None:
        if not self._has_model() or not any(self.history.paused):
            return None
        margins = self._margins(turn, turn.pending())
        runs = (self.history.runs[number] for number, margin in margins.items() if margin > 0)
        paused = [run for run in runs if run.phase is TrialPhase.PAUSED and run.number not in turn.resumed]
        return max(paused, key=lambda run: margins[run.number], default=None)

    def _stop_losers(self, turn: Turn) -> None:
        if not self._has_model():
            super()._stop_losers(turn)
            return
        # A trial that is nearer its next rung than its last is left to get there.
        runs = self.history.stoppable(turn.timing.first_rung)
        due = [run for run in runs if 2 * run.step < sum(self.ladder[run.rung : run.rung + 2])]
        for run in due:
            reason = self._reason_to_stop(turn, run, self._safe_factor(turn))
            if reason and self._margins(turn, ()).get(run.number, 0) <= 0:
                turn.stop(run, f"{reason}, and its curve promised less than a new trial")

    def _safe_factor(self, turn: Turn) -> int:
        """Once no new trial can come, steps held back buy nothing, and ASHA's whole share goes on."""
        return self.settings.reduction_factor * (1 if turn.closed else _STRICTNESS)

    def _has_model(self) -> bool:
        return self.context.evidence.scored >= _FEWEST_TRIALS

    def _margins(self, turn: Turn, pending: Sequence[Pending]) -> dict[int, float]:
        """By how much each trial that the model knows promises more than the best new configuration."""
        modeller = self.context.modeller
        surrogate, candidates = modeller.surrogate(pending), modeller.candidates(pending, turn.next_number)
        bar, shortfalls = candidates.highest_gain(), self._shortfalls(turn)
        runs = self.history.runs
        margins = {
            number: gain - bar + _BALANCE * shortfalls[run.rung + 1]
            for number, gain in surrogate.prospects().items()
            if (run := runs.get(number)) and 0 <= run.rung < len(self.ladder) - 1 and not run.diverged
        }
        leader = surrogate.numbers[int(surrogate.means.argmin())]
        return margins | {leader: math.inf} if leader in margins else margins

    def _shortfalls(self, turn: Turn) -> list[float]:
        """For each rung, the logarithm of the trials that halving would have sent there over those that were sent.

        Gains alone do not say what a longer training is worth against its cost, so they would starve or flood a rung.
        """
        sent = [len(standings) for standings in self.history.standings]
        for run in self.history.active.values():
            if run.rung + 1 < len(sent) and self.context.spec.checkpoints:
                sent[run.rung + 1] += 1
        for step in turn.resumed.values():
            sent[self.ladder.index(step)] += 1
        first = turn.timing.first_rung
        due = (sent[first] / self.settings.reduction_factor ** max(rung - first, 0) for rung in range(len(sent)))
        return [math.log((share + 0.5) / (count + 0.5)) for share, count in zip(due, sent, strict=True)]


SCHEDULER = FreezeThaw
