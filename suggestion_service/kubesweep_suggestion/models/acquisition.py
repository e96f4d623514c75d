"""Expected improvement, and the search for the configuration that promises most of it."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from kubesweep_api.values import Parameters
from kubesweep_suggestion.algorithms.base import Ask
from kubesweep_suggestion.models.surrogate import Surrogate
from kubesweep_suggestion.space.space import Space


def climb(space: Space, surrogate: Surrogate, ask: Ask) -> Iterator[Parameters]:
    near = surrogate.rows[surrogate.means.argmin()] + 0.1 * ask.rng.standard_normal((256, len(space)))
    rows = np.nan_to_num(space.snap(np.r_[space.sample(ask.rng, 256), near]), nan=0.5)
    mean, deviation = surrogate.posterior.predict(rows)
    z = (surrogate.means.min() - mean) / deviation
    gains = deviation * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
    return (space.decode(rows[index]) for index in np.argsort(-gains))
