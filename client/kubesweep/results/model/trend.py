"""How scores improve with training steps, corrected for the scheduler's selection of trials.

Only good trials reach the late steps. Trees fitted to the raw scores would attribute their quality to the step,
and find that no parameter matters there. So the trend is measured within each trial, trials that stopped early are
extrapolated along it to the last step, and the trees are fitted to the residuals.
"""

from dataclasses import dataclass

import numpy as np

from kubesweep.results.model.axes import STEP_AXIS, Floats
from kubesweep.results.model.observations import Observations

_MAX_KNOTS = 8


@dataclass(frozen=True, slots=True)
class Trend:
    knots: Floats
    shortfalls: Floats

    def at(self, positions: Floats) -> Floats:
        """How far a score at each position on the step axis lies from the same trial's score at the last step."""
        return np.asarray(np.interp(positions, self.knots, self.shortfalls))


def trend_of(observations: Observations, scores: Floats) -> Trend:
    """Piecewise linear, by least squares on the changes from each row to the same trial's next."""
    if observations.axes[-1].name != STEP_AXIS:
        return Trend(np.zeros(1), np.zeros(1))
    positions = observations.positions[:, -1]
    knots = np.unique(np.quantile(np.unique(positions), np.linspace(0, 1, _MAX_KNOTS), method="nearest"))
    covered = ((positions[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    has_next = np.setdiff1d(np.arange(len(scores)), observations.last_rows)
    changes = np.linalg.lstsq(covered[has_next + 1] - covered[has_next], scores[has_next + 1] - scores[has_next])[0]
    return Trend(knots, np.r_[0, changes.cumsum()] - changes.sum())


def without_trend(observations: Observations, scores: Floats, trend: Trend) -> tuple[Floats, Floats]:
    """The positions and the residuals, with an extrapolated row for each trial that stopped early."""
    positions = observations.positions
    if observations.axes[-1].name != STEP_AXIS:
        return positions, scores
    residuals = scores - trend.at(positions[:, -1])
    stopped = [row for row in observations.last_rows if positions[row, -1] < 1]
    extrapolated = np.column_stack([positions[stopped, :-1], np.ones(len(stopped))])
    at_last_step = residuals[stopped].clip(scores.min(), scores.max())
    return np.concatenate([positions, extrapolated]), np.concatenate([residuals, at_last_step])
