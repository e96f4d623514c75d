"""The tree-structured Parzen estimator (Bergstra et al., 2011), with kernels over whole configurations."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import numpy as np
from pydantic import Field

from kubesweep_api.base import Authored
from kubesweep_api.values import Number, Parameters, Positive
from kubesweep_suggestion.algorithms.base import Algorithm, Ask, Context
from kubesweep_suggestion.algorithms.opening import InitialPoints, is_opening, latin_hypercube
from kubesweep_suggestion.space.features import Features
from kubesweep_suggestion.space.space import Floats

# Bounds on the two densities, so that a suggestion costs the same at any length of history.
_MOST_GOOD = 25
_MOST_BAD = 96
_MOST_PENDING = 64


class Settings(Authored):
    initial_points: InitialPoints = 10
    candidates: Annotated[Positive, Field(le=10_000)] = 24
    """Draws from the good trials' density, of which the most promising is run."""
    gamma: Annotated[Number, Field(gt=0, lt=1)] = 0.1
    """The share of the trials that count as good."""
    prior_weight: Annotated[Number, Field(gt=0, le=1000)] = 1.0
    """The weight of the whole space in each density, in trials."""


class TreeParzen(Algorithm[Settings]):
    settings_model = Settings

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._features = Features(self.space)

    def propose(self, ask: Ask) -> Iterable[Parameters]:
        if is_opening(self.context, ask, self.settings.initial_points):
            return latin_hypercube(self.context, ask, self.settings.initial_points)
        good, bad = self._split(ask)
        weights = np.arange(len(good), 0, -1) * (2 / (len(good) + 1))
        widths = self._widths(good)
        candidates = self._draw(ask.rng, good, weights, widths)
        points = self._features(np.vstack([self.space.snap(candidates), good, *bad])) / widths[self._features.groups]
        drawn, known = points[: len(candidates)], points[len(candidates) :]
        kernels = np.exp(drawn @ known.T - (drawn**2).sum(axis=1)[:, None] / 2 - (known**2).sum(axis=1) / 2)
        # The height of a uniform density, on the scale where a kernel's peak is 1.
        floor = self.settings.prior_weight * np.minimum(widths * math.sqrt(2 * math.pi), 1).prod() + 1e-300
        promise = (kernels[:, : len(good)] @ weights + floor) / (kernels[:, len(good) :].sum(axis=1) + floor)
        return (self.space.decode(candidates[index]) for index in np.argsort(-promise, kind="stable"))

    def _split(self, ask: Ask) -> tuple[Floats, list[Floats]]:
        """At the highest level that has enough results, as in BOHB (Falkner et al., 2018)."""
        evidence = self.evidence
        enough = min(self.settings.initial_points, max(map(len, evidence.rankings)))
        level = max(level for level, ranking in enumerate(evidence.rankings) if len(ranking) >= enough)
        count = min(math.ceil(self.settings.gamma * len(evidence.rankings[level])) + 1, _MOST_GOOD)
        good = {result.number: result.row for result in islice(evidence.leaders(level), min(count, enough * 3))}
        # A crash, and a trial that is still running, count as bad: both push the next trial elsewhere.
        latest = (n for n in islice(reversed(evidence.numbers), _MOST_BAD + len(good)) if n not in good)
        bad = [evidence.results[number].row for number in latest]
        bad += [row for number, row in ask.pending[-_MOST_PENDING:] if number not in evidence.results]
        return np.array(list(good.values())), [np.array(bad)] if bad else []

    def _widths(self, good: Floats) -> Floats:
        """Scott's rule on the good trials, but never so narrow that a neighbouring value is out of reach."""
        spread = np.where(np.isnan(good), 0.5, good).std(axis=0) * len(good) ** (-1 / (len(self.space) + 4))
        narrowest = np.maximum(0.5 * self.space.cells, max(0.6 / math.sqrt(len(self.evidence.results)), 0.02))
        return np.where(self.space.unordered, 0.5, np.maximum(spread, narrowest))

    def _draw(self, rng: np.random.Generator, good: Floats, weights: Floats, widths: Floats) -> Floats:
        shape = (self.settings.candidates, len(self.space))
        shares = np.cumsum(weights) / (len(good) + self.settings.prior_weight)
        centres = np.searchsorted(shares, rng.random(shape[0]))
        rows = good.take(centres, axis=0, mode="clip")
        rows += np.where(self.space.unordered, 0, widths) * rng.standard_normal(shape)
        switched = self.space.unordered & (rng.random(shape) < 0.2)
        afresh = np.isnan(rows) | switched | (centres == len(good))[:, None]
        return np.where(afresh, self.space.sample(rng, shape[0]), rows.clip(0, 1))
