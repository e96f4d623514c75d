"""Trains the next best trial to the end where the leaders' scripts stopped early by themselves."""

import math

from kubesweep_api.names import TrialPhase
from kubesweep_suggestion.history import History
from kubesweep_suggestion.turn import Turn

# Past this many, early stopping is the script's usual end, and the next trial would only stop early too.
_MOST_ENDED_EARLY = 5


def finish_runner_up(history: History, turn: Turn) -> None:
    """Such a leader used up a promotion, which may have kept back a trial that ends better."""
    is_over = turn.closed and not history.active and not turn.decisions
    if not (is_over and 0 < len(history.ended_early) <= _MOST_ENDED_EARLY):
        return
    for rung in reversed(range(len(history.ladder) - 1)):
        runs = (history.runs[number] for loss, number in history.standings[rung] if loss < math.inf)
        can_go_on = (run for run in runs if run.outperformed or not run.dropped_out)
        best = next((run for run in can_go_on if run.number not in history.ended_early), None)
        if best and best.rung == rung and best.phase is not TrialPhase.SUCCEEDED:
            turn.resume(best, history.ladder[-1])
            return
