"""Bayesian optimisation: try the configuration with the highest expected improvement under a Gaussian process."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from kubesweep_api.base import Authored
from kubesweep_api.values import Parameters, Positive
from kubesweep_suggestion.algorithms.base import Algorithm, Ask
from kubesweep_suggestion.algorithms.opening import is_opening, latin_hypercube


class Settings(Authored):
    initial_points: Annotated[Positive, Field(le=1000)] = 10
    """Trials of a Latin hypercube before the model takes over."""


class Bayesian(Algorithm[Settings]):
    settings_model = Settings

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        if is_opening(self.context, ask, self.settings.initial_points):
            return latin_hypercube(self.context, ask, self.settings.initial_points)
        # Loading scipy takes longer than `kubesweep plan` may, and a plan never gets this far.
        from kubesweep_suggestion.models.acquisition import climb
        from kubesweep_suggestion.models.surrogate import Surrogate

        return climb(self.space, Surrogate(self.space, self.evidence, ask.pending), ask)
