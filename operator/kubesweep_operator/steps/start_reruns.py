"""Creates the reruns for `confirm`, once the search is over."""

from collections.abc import Awaitable, Callable

from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.budgets import Spending
from kubesweep_operator.policy.confirm_budget import can_finish_reruns
from kubesweep_operator.policy.confirmation import missing_reruns, new_rerun
from kubesweep_operator.state.trials import Trials


async def start_reruns(
    experiment: Experiment, trials: Trials, spent: Spending, create: Callable[[Trial], Awaitable[bool]]
) -> bool:
    """Returns whether a rerun is still to be created. A seed is begun only if every leader can finish it."""
    # A trial that was in its final save when the search ended may still become a leader.
    if trials.unfinished - trials.reruns:
        return True
    for seed, leaders in missing_reruns(trials):
        if not can_finish_reruns(trials, spent, len(leaders)):
            break
        for leader in leaders:
            if not (trials.free_slots and await create(new_rerun(experiment, trials, leader, seed))):
                return True
    return False
