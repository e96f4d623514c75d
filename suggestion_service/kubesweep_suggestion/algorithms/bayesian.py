"""Bayesian optimisation: try the configuration with the highest expected improvement under a Gaussian process."""

import math
from collections.abc import Iterable

from kubesweep_api.base import ManifestModel
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Algorithm, Ask
from kubesweep_suggestion.algorithms.initial_design import InitialPoints, is_initial, latin_hypercube


class Settings(ManifestModel):
    initial_points: InitialPoints | None = None
    """Unset, 4 and one for every three parameters, at most 20; up to three times that under a scheduler."""


class Bayesian(Algorithm[Settings]):
    settings_model = Settings

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        size = self.settings.initial_points or self._default_initial_points(ask)
        if is_initial(self.context, ask, size):
            # People put their ranges around what they expect to work, and the model goes to the edges by itself.
            return latin_hypercube(self.context, ask, size, margin=1 / (size + 1))
        candidates = self.context.surrogate_builder.candidates(ask.pending, ask.number)
        return map(self.space.decode, candidates)

    def _default_initial_points(self, ask: Ask) -> int:
        fewest = min(4 + len(self.space) // 3, 20)
        affordable = fewest * min(ask.trials_per_training / 16, 3)
        return max(fewest, int(min(affordable, (self.context.spec.budget.trials or math.inf) / 4)))


ALGORITHM = Bayesian
