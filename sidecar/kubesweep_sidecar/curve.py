"""Keeps a learning curve small without losing a point that a decision rests on."""

from bisect import bisect_left
from collections.abc import Sequence

from kubesweep_sidecar.protocol import Point

MAX_POINTS = 100


def thin(curve: Sequence[Point], *, rungs: Sequence[float], minimize: bool, limit: int = MAX_POINTS) -> list[Point]:
    """At most `limit` points, spread evenly by step, of a curve whose steps rise.

    Kept even past the limit: both ends, the first point at or past each rung, and the best up to each of those.
    """
    if len(curve) <= limit:
        return list(curve)
    steps = [step for step, _ in curve]
    last = len(curve) - 1
    judged = {0, last, *(min(bisect_left(steps, rung), last) for rung in rungs)}
    kept = set(judged)
    sign = 1 if minimize else -1
    best, best_loss = 0, float("inf")
    for index, (_, value) in enumerate(curve):
        if value is not None and sign * value < best_loss:
            best, best_loss = index, sign * value
        if index in judged:
            kept.add(best)
    spare = limit - len(kept)
    for share in range(1, spare + 1):
        kept.add(min(bisect_left(steps, steps[0] + (steps[-1] - steps[0]) * share / (spare + 1)), last))
    return [curve[index] for index in sorted(kept)]
