"""A scikit-learn ensemble fitted to a sweep's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

from kubesweep.results.model.axes import STEP_AXIS, Axis, Floats
from kubesweep.results.model.leaves import Leaves, leaves_of
from kubesweep.results.model.observations import Observations, capped, representative_rows
from kubesweep.results.model.trend import Trend, trend_of, without_trend
from kubesweep_api.search import Objective

MIN_TRIALS = 4
# A fit takes time in proportion to rows times axes, and more rows than this do not change what a plot shows.
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 2500, 500, 20_000
_MAX_LEAVES = 256
_ROUNDING_ERROR = 1e-12
_IMPORTANCE_SAMPLES = 512


@dataclass(frozen=True, kw_only=True)
class Surrogate:
    axes: tuple[Axis, ...]
    model: Any
    """Predicts the score less its trend, standardised because trees ignore differences near machine precision."""
    trend: Trend
    mean: float
    spread: float
    lowest: float
    highest: float

    def draw(self, count: int) -> Floats:
        """A Latin hypercube over the parameters, at the last step. It is the same on every call."""
        rng = np.random.default_rng(0)
        return np.column_stack(
            [np.ones(count) if axis.name == STEP_AXIS else axis.draw(count, rng) for axis in self.axes]
        )

    def as_scores(self, predictions: Floats, shortfalls: Floats) -> Floats:
        """With the trend put back, and never beyond the scores that were seen."""
        return (self.mean + self.spread * predictions + shortfalls).clip(self.lowest, self.highest)

    @cached_property
    def leaves(self) -> Leaves | None:
        """None for AdaBoost, whose prediction is a median of its trees rather than a sum."""
        if isinstance(self.model, ensemble.AdaBoostRegressor):
            return None
        if isinstance(self.model, ensemble.GradientBoostingRegressor):
            return leaves_of(self.model.estimators_.ravel(), weight=self.model.learning_rate)
        return leaves_of(self.model.estimators_, weight=1 / len(self.model.estimators_))

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each parameter's share of the Sobol total effects, which count interactions, largest first."""
        samples = self.draw(_IMPORTANCE_SAMPLES)
        changed = np.tile(samples, (len(self.axes), 1, 1))
        for column in range(len(self.axes)):
            changed[column, :, column] = np.roll(samples[:, column], 1)
        predictions = self.model.predict(np.concatenate([samples, *changed])).reshape(-1, len(samples))
        variances = ((predictions[1:] - predictions[0]) ** 2).mean(axis=1).tolist()
        effects = {axis.name: v for axis, v in zip(self.axes, variances, strict=True) if axis.name != STEP_AXIS}
        total = sum(effects.values()) or 1
        return {name: effects[name] / total for name in sorted(effects, key=lambda name: -effects[name])}


def fit(observations: Observations, objective: Objective, regressor: str) -> Surrogate | None:
    """None if there is nothing to learn: too few trials, no parameter that varies, or one score for all."""
    axes, scores = observations.axes, capped(observations.scores, objective)
    if len(observations.last_rows) < MIN_TRIALS or all(axis.name == STEP_AXIS for axis in axes):
        return None
    trend = trend_of(observations, scores)
    positions, targets = without_trend(observations, scores, trend)
    mean, spread = float(targets.mean()), float(np.ptp(targets))
    if spread <= _ROUNDING_ERROR * np.abs(scores).max():
        return None
    limit = min(max(_MAX_CELLS // len(axes), _MIN_ROWS), _MAX_ROWS)
    rows = representative_rows(targets * objective.loss(1), limit)
    positions, rng = positions[rows], np.random.default_rng(0)
    # Fill in random values where a parameter was inactive, so that the model learns that it has no effect there.
    for axis, column in zip(axes, positions.T, strict=True):
        column[np.isnan(column)] = axis.draw(int(np.isnan(column).sum()), rng)
    model = _unfitted(regressor).fit(positions, (targets[rows] - mean) / spread)
    return Surrogate(
        axes=axes, model=model, trend=trend, mean=mean, spread=spread, lowest=scores.min(), highest=scores.max()
    )


def _unfitted(regressor: str) -> Any:
    return {
        "random-forest": ensemble.RandomForestRegressor(max_leaf_nodes=_MAX_LEAVES),
        "extra-trees": ensemble.ExtraTreesRegressor(max_leaf_nodes=_MAX_LEAVES),
        "gradient-boosting": ensemble.GradientBoostingRegressor(init="zero"),
        "adaboost": ensemble.AdaBoostRegressor(DecisionTreeRegressor(max_depth=6)),
        "bagging": ensemble.BaggingRegressor(DecisionTreeRegressor(max_leaf_nodes=_MAX_LEAVES)),
    }[regressor].set_params(random_state=0)
