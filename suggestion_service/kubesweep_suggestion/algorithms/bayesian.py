"""Bayesian optimisation: try the configuration with the highest expected improvement under a Gaussian process."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from kubesweep_api.base import Authored
from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Algorithm, Ask
from kubesweep_suggestion.algorithms.opening import InitialPoints, is_opening, latin_hypercube
from kubesweep_suggestion.space.space import Floats

_BATCH = 96
_PARENTS = 6
_RADII = (0.2, 0.12, 0.06, 0.03)


class Settings(Authored):
    initial_points: InitialPoints = 10


class Bayesian(Algorithm[Settings]):
    settings_model = Settings

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        if is_opening(self.context, ask, self.settings.initial_points):
            return latin_hypercube(self.context, ask, self.settings.initial_points)
        return self._climb(ask)

    def _climb(self, ask: Ask) -> Iterator[Parameters]:
        """Evolve candidates in ever smaller steps. Each is scored as the configuration that would really be run."""
        space, surrogate = self.space, self.context.modeller.surrogate(ask.pending)
        rows = np.vstack([space.sample(ask.rng, _BATCH), self._mutants(ask, surrogate.leaders(_PARENTS), _RADII[0])])
        gains = surrogate.gains(space.snap(rows))
        for radius in _RADII:
            mutants = self._mutants(ask, self._fittest(rows, gains), radius)
            rows, gains = np.vstack([rows, mutants]), np.concatenate([gains, surrogate.gains(space.snap(mutants))])
        return (space.decode(rows[index]) for index in np.argsort(-gains, kind="stable"))

    def _fittest(self, rows: Floats, gains: Floats) -> Floats:
        order = np.argsort(-gains, kind="stable").tolist()
        # The model knows nothing of the forbidden part of the space, and would be drawn there.
        permitted = (i for i in order if not self.space.constraints or self.space.permits(self.space.decode(rows[i])))
        return rows[list(islice(permitted, _PARENTS)) or order[:_PARENTS]]

    def _mutants(self, ask: Ask, parents: Floats, radius: float) -> Floats:
        rng, space = ask.rng, self.space
        shape = (_BATCH, len(space))
        rows = parents[rng.integers(len(parents), size=_BATCH)]
        # Some mutants change one parameter and some many.
        draws = rng.random(shape)
        changed = draws <= np.maximum(draws.min(axis=1), rng.random(_BATCH) * min(1, 12 / len(space)))[:, None]
        rows += changed * np.maximum(radius, 0.8 * space.cells) * rng.standard_normal(shape)
        afresh = np.isnan(rows) | (changed & space.unordered)
        return np.where(afresh, space.sample(rng, _BATCH), rows.clip(0, 1))
