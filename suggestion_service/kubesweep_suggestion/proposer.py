"""Where the next configuration comes from: a warm start's points, then the algorithm, then any untried one."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from kubesweep_api.base import FieldError, suggest
from kubesweep_api.values import Parameters, identity
from kubesweep_suggestion.algorithms.base import Algorithm, Ask, Context
from kubesweep_suggestion.history import Run
from kubesweep_suggestion.space.feasible import MAX_GRID, Untried, permitted
from kubesweep_suggestion.space.space import Space


class Proposer:
    def __init__(self, context: Context, algorithm: Algorithm[Any], points: Sequence[Parameters]) -> None:
        self._space, self._algorithm = context.space, algorithm
        size = self._space.size()
        self._untried = Untried(self._space, context.history.tried) if size is not None and size <= MAX_GRID else None
        self.points = list(points)
        """The warm start's points that no trial matches yet."""

    def notice(self, run: Run) -> None:
        self._algorithm.notice(run)
        self.points = unmatched(self.points, run.parameters)

    def next(self, ask: Ask, points: Sequence[Parameters]) -> Parameters | None:
        """A configuration that is new, or None if there is none."""
        return next(filter(ask.is_new, self._candidates(ask, points)), None)

    def _candidates(self, ask: Ask, points: Sequence[Parameters]) -> Iterator[Parameters]:
        for point in points:
            yield from self._completions(ask, point)
        yield from self._algorithm.propose(ask)
        yield from (self._space.decode(row) for row in self._space.sample(ask.rng, 32))
        if self._untried is None:
            # More effort than in check_feasible, which constraints that are rarely met may have passed by luck.
            yield from permitted(self._space, ask.rng, effort=10)
        else:
            yield from permitted(self._space, ask.rng, effort=0.005)
            yield from self._untried

    def _completions(self, ask: Ask, point: Parameters) -> Iterator[Parameters]:
        filler = self._space.sample(ask.rng, 1)[0]
        proposals = () if point.keys() >= self._space.columns.keys() else islice(self._algorithm.propose(ask), 32)
        filled = (self._space.decode(filler, proposal | point) for proposal in proposals)
        candidates = chain(filled, permitted(self._space, ask.rng, point, effort=0.1))
        return (candidate for candidate in candidates if _matches(candidate, point))


def unmatched(points: Sequence[Parameters], configuration: Parameters) -> list[Parameters]:
    return [point for point in points if not _matches(configuration, point)]


def _matches(configuration: Parameters, point: Parameters) -> bool:
    return all(name in configuration and identity(configuration[name]) == identity(v) for name, v in point.items())


def usable_points(space: Space, points: Sequence[Parameters]) -> tuple[list[Parameters], list[FieldError]]:
    """The warm-start points that lie in the space, and what is wrong with each of the others."""
    usable, field_errors = [], []
    for index, point in enumerate(points):
        try:
            _check_point(space, index, point)
        except FieldError as field_error:
            field_errors.append(field_error)
        else:
            usable.append(point)
    return usable, field_errors


def _check_point(space: Space, index: int, point: Parameters) -> None:
    path = ("warmStart", "points", index)
    for name, value in point.items():
        if name not in space.columns:
            raise FieldError((*path, name), f"there is no parameter {name!r}; {suggest(name, space.columns)}")
        if not (axis := space.axes[space.columns[name]]).takes(value):
            problem = f"{name} must be {axis.parameter.allowed_values}, got {value!r:.80}"
            raise FieldError((*path, name), f"{problem}; change the point or the parameter")
    completions = permitted(space, np.random.default_rng(0), point, effort=0.1)
    if not any(_matches(completion, point) for completion in completions):
        raise FieldError(path, f"{point!r:.200} breaks a constraint or sets an inactive parameter; change or remove it")
