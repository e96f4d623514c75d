"""Bayesian optimisation: try the configuration with the highest expected improvement under a Gaussian process."""

from collections.abc import Iterable

from kubesweep_api.base import Authored
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Algorithm, Ask
from kubesweep_suggestion.algorithms.opening import InitialPoints, is_opening, latin_hypercube

# Where a poor trial is stopped early, a random one costs little, and finds what the model wrongly rules out.
_RANDOM_EVERY = 4


class Settings(Authored):
    initial_points: InitialPoints | None = None
    """Unset, 4 and one for every three parameters, at most 20."""


class Bayesian(Algorithm[Settings]):
    settings_model = Settings

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        opening = self.settings.initial_points or min(4 + len(self.space) // 3, 20)
        if is_opening(self.context, ask, opening):
            return latin_hypercube(self.context, ask, opening)
        if len(self.evidence.steps) > 1 and ask.number % _RANDOM_EVERY == 0:
            return ()  # No proposal means a random one.
        _, candidates = self.context.modeller.outlook(ask.pending, ask.number)
        return (self.space.decode(row) for row, _ in candidates)
