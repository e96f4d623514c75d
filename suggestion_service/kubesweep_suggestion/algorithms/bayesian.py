"""Bayesian optimisation: try the configuration with the highest expected improvement under a Gaussian process."""

from collections.abc import Iterable

from kubesweep_api.base import Authored
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Algorithm, Ask
from kubesweep_suggestion.algorithms.opening import InitialPoints, is_opening, latin_hypercube


class Settings(Authored):
    initial_points: InitialPoints | None = None
    """Unset, one for each parameter, from 5 to 20."""


class Bayesian(Algorithm[Settings]):
    settings_model = Settings

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        opening = self.settings.initial_points or min(max(len(self.space), 5), 20)
        if is_opening(self.context, ask, opening):
            return latin_hypercube(self.context, ask, opening)
        _, candidates = self.context.modeller.outlook(ask.pending, ask.number)
        return (self.space.decode(row) for row, _ in candidates)
