"""Freeze-thaw (Swersky et al., 2014): a model of the curves chooses between the paused trials and a new one."""

import math
from itertools import islice

from kubesweep_suggestion.history import Run
from kubesweep_suggestion.schedulers.asha import Asha
from kubesweep_suggestion.turn import Turn

_FEWEST_TRIALS = 10
_CONTENDERS = 16


class FreezeThaw(Asha):
    def _promote(self, turn: Turn) -> None:
        while turn.slots and turn.offer() is not None:
            run = self._worth_thawing(turn) if len(self.context.evidence.rankings[0]) >= _FEWEST_TRIALS else None
            if run is None:
                turn.start(self.ladder[0])
            else:
                turn.resume(run, self.ladder[run.rung + 1])
        super()._promote(turn)

    def _worth_thawing(self, turn: Turn) -> Run | None:
        surrogate = self.context.modeller.surrogate(turn.pending())
        prospects = surrogate.prospects()
        offer = self.context.space.encode(turn.offer() or {})
        best, bar = None, -math.inf if offer is None else surrogate.gains(offer[None])[0]
        for rung in range(len(self.ladder) - 1):
            for run in islice(self.history.waiting(rung), _CONTENDERS):
                gain = prospects.get(run.number, -math.inf) + 0.5 * (rung + 1)
                if gain > bar and run.number not in turn.resumed:
                    best, bar = run, gain
        return best
