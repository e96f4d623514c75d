"""Thins a learning curve, keeping the points that scores and rungs depend on."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from kubesweep_sidecar.protocol import Point

MAX_POINTS = 100


def thin(curve: Sequence[Point], *, rungs: Sequence[float], minimize: bool, limit: int = MAX_POINTS) -> list[Point]:
    steps, values = [step for step, _ in curve], [value for _, value in curve]
    return thin_columns(steps, values, rungs=rungs, minimize=minimize, limit=limit)


def thin_columns(
    steps: Sequence[float], values: Sequence[float | None], *, rungs: Sequence[float], minimize: bool, limit: int
) -> list[Point]:
    """At most `limit` points, spread evenly by step, of a curve whose steps rise.

    Kept even past the limit: both ends, the first point at or past each rung, and the best up to each of those.
    """
    if len(steps) <= limit:
        return list(zip(steps, values, strict=True))
    last = len(steps) - 1
    kept = {0, last, *(min(bisect_left(steps, rung), last) for rung in rungs)}
    best_of, best, start = min if minimize else max, None, 0
    for end in sorted(kept):
        rivals: Sequence[Any] = values[start : end + 1]
        # Catching the error is several times quicker than checking for None first.
        try:
            leader = best_of(rivals)
        except TypeError:
            leader = best_of((value for value in rivals if value is not None), default=None)
        if leader is not None and (best is None or best_of(best, leader) != best):
            best = leader
            kept.add(values.index(best, start))
        start = end + 1
    spare = limit - len(kept)
    for share in range(1, spare + 1):
        kept.add(min(bisect_left(steps, steps[0] + (steps[-1] - steps[0]) * share / (spare + 1)), last))
    return [(steps[index], values[index]) for index in sorted(kept)]
