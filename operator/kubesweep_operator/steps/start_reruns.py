"""Creates the reruns for `confirm`, once the search is over."""

from collections.abc import Awaitable, Callable
from itertools import islice

from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial
from kubesweep_operator.policy.confirmation import missing_reruns
from kubesweep_operator.state.trials import Trials


async def start_reruns(experiment: Experiment, trials: Trials, create: Callable[[Trial], Awaitable[bool]]) -> bool:
    """Returns whether any rerun was still to be created."""
    rerun = None
    for rerun in islice(missing_reruns(experiment, trials), trials.free_slots + 1):
        if not (trials.free_slots and await create(rerun)):
            break
    return rerun is not None
