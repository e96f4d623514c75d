"""The search for the configuration with the highest gain."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kubesweep_suggestion.models.surrogate import Surrogate
from kubesweep_suggestion.space.space import Floats, Space

_BATCH = 96
_PARENTS = 6
_FIRST_RADIUS = 0.2
_LATER_RADII = (0.15, 0.07, 0.03)
_MOST_CHANGED = 12


class Candidates:
    """Random configurations and mutants of the best trials, evolved in ever smaller steps.

    Each is scored as the configuration that would really be run: whole numbers rounded, inactive parameters gone.
    """

    def __init__(self, space: Space, surrogate: Surrogate, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._rows = np.vstack([space.sample(rng, _BATCH), self._mutants(surrogate.leaders(_PARENTS), _FIRST_RADIUS)])
        self._gains = surrogate.gains(space.snap(self._rows))
        for radius in _LATER_RADII:
            parents = [row for row, _ in islice(self, _PARENTS)]
            mutants = self._mutants(np.array(parents) if parents else surrogate.leaders(_PARENTS), radius)
            self._rows = np.vstack([self._rows, mutants])
            self._gains = np.concatenate([self._gains, surrogate.gains(space.snap(mutants))])

    def __iter__(self) -> Iterator[tuple[Floats, float]]:
        """Those that meet the constraints, each with its gain, best first."""
        space = self._space
        for index in np.argsort(-self._gains, kind="stable"):
            if not space.constraints or space.permits(space.decode(self._rows[index])):
                yield self._rows[index], self._gains[index]

    def _mutants(self, parents: Floats, radius: float) -> Floats:
        rng, space = self._rng, self._space
        shape = (_BATCH, len(space))
        rows = parents[rng.integers(len(parents), size=_BATCH)]
        # Some mutants change one parameter and some many.
        draws, shares = rng.random(shape), rng.random(_BATCH) * min(1, _MOST_CHANGED / len(space))
        changed = draws <= np.maximum(draws.min(axis=1), shares)[:, None]
        rows += changed * np.maximum(radius, 0.8 * space.cells) * rng.standard_normal(shape)
        afresh = np.isnan(rows) | (changed & space.unordered)
        return np.where(afresh, space.sample(rng, _BATCH), rows.clip(0, 1))
