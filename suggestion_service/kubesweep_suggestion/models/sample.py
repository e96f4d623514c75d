"""The part of the evidence that a Gaussian process is given, and the scale on which it sees the losses."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from scipy.special import ndtri

from kubesweep_suggestion.evidence import Evidence, Result
from kubesweep_suggestion.space.space import Floats

_GOLDEN_RATIO = 0.6180339887


def select(evidence: Evidence, count: int, most: int) -> list[Result]:
    """Of the first `count` results, enough for about `most` observations, in order of number.

    The best at each level say where to look; the latest, what was just tried; an even spread, what the rest is like.
    """
    numbers, results = evidence.numbers, evidence.results
    leaders = [evidence.leaders(level, numbers[count - 1]) for level in reversed(range(len(evidence.rankings)))]
    latest = (results[number] for number in numbers.islice(0, count, reverse=True))
    spread = (results[numbers[int(index * _GOLDEN_RATIO % 1 * count)]] for index in range(count))
    chosen: dict[int, Result] = {}
    observations = 0
    for group in zip_longest(*leaders, latest, spread):
        for result in group:
            if result and result.number not in chosen:
                chosen[result.number] = result
                observations += len(result.losses) or 1
        if observations >= most or len(chosen) == count:
            break
    return [chosen[number] for number in sorted(chosen)]


def normalised(losses: Sequence[float]) -> Floats:
    """Losses with mean 0 and deviation 1, and the same order.

    A logarithm stretches the differences among the best, which ranks would flatten. Ranks show the small differences
    on a plateau of trials that have hardly learnt, and tame the trials that blew up. A blend of the two does both.
    """
    values = np.array(losses)
    finite = values[np.isfinite(values)]
    if not len(finite):
        return np.zeros_like(values)
    gaps = np.minimum(values, finite.max()) / 2 - finite.min() / 2  # Halves cannot overflow.
    logarithms = np.log(gaps + 0.3 * (np.median(gaps) or gaps.max() or 1))
    ordered = np.sort(values)
    ranks = ndtri((ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(values)))
    return _standardised(0.6 * _standardised(logarithms) + 0.4 * ranks)


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / max(values.std(), 1e-9))
