"""Pauses the trials that have reached a rung and were not promoted."""

from collections.abc import Container

from kubesweep_api.names import TrialReason
from kubesweep_operator.policy.transitions import with_attempt
from kubesweep_operator.state.timers import Timers
from kubesweep_operator.state.trials import Save, Trials

DECISION_SECONDS = 10


def pause_trials(trials: Trials, timers: Timers, undecided: Container[int]) -> None:
    """Trials in `undecided` keep training until the suggestion service answers, for DECISION_SECONDS at most."""
    for number in list(trials.at_rung):
        if trials.open[number].reason is None and (
            number not in undecided or timers.has_lasted_or_wake(("undecided", number), DECISION_SECONDS)
        ):
            trials.put(with_attempt(trials.by_number[number], reason=TrialReason.REACHED_RUNG), Save.NOW)
