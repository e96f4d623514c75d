"""A sweep's record, wherever it came from."""

from dataclasses import dataclass

from kubesweep_api.experiment import Experiment
from kubesweep_api.trial import Trial


@dataclass(frozen=True, slots=True)
class Sweep:
    """An Experiment and its Trials, in order of number, at one moment."""

    experiment: Experiment
    trials: tuple[Trial, ...]
