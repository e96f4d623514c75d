"""Turns rows into the feature vectors between which the models' kernels measure distances."""

import math

import numpy as np

from kubesweep_suggestion.space.space import Floats, Space

_MAX_COLUMNS = 16


class Features:
    """A range keeps its position. Any two categories are 1 apart, as the ends of a range are."""

    def __init__(self, space: Space) -> None:
        self._ranges = np.flatnonzero(~space.unordered)
        self._corners = {c: _corners(axis.count or 1) for c, axis in enumerate(space.axes) if axis.unordered}
        repeated = [np.full(corners.shape[1], column) for column, corners in self._corners.items()]
        self.groups = np.concatenate([self._ranges, *repeated])
        """The axis that each feature stands for."""

    def __call__(self, rows: Floats) -> Floats:
        """An inactive parameter gets the middle position. Its parent's value distinguishes such rows."""
        ranges = rows.take(self._ranges, axis=1)
        ranges[np.isnan(ranges)] = 0.5
        parts = [ranges]
        for column, corners in self._corners.items():
            count = len(corners) - 1
            parts.append(corners[np.fmin(rows[:, column] * count, count).astype(np.intp)])
        return np.hstack(parts)


def _corners(count: int) -> Floats:
    """A point for each category, then their centre. Many categories share columns, as nearly orthogonal vectors."""
    if count <= _MAX_COLUMNS:
        corners = np.eye(count)
    else:
        corners = np.random.default_rng(0).standard_normal((count, _MAX_COLUMNS))
        corners /= np.linalg.norm(corners, axis=1, keepdims=True)
    return np.asarray(np.vstack([corners, corners.mean(axis=0)]) / np.sqrt(2))


def trial_spacing(space: Space, results: int) -> float:
    """How far apart trials that run at once should be: a share of the typical distance between earlier trials."""
    return 0.3 * math.pow(results, -1 / len(space))


def crowding(points: Floats, running: Floats, room: float) -> Floats:
    """A penalty, on a log scale, that is 0 unless a point lies within `room` of a running trial."""
    squares = (points**2).sum(axis=1)[:, None] + (running**2).sum(axis=1) - 2 * points @ running.T
    nearest = squares.min(axis=1, initial=room**2) / room**2
    return np.asarray(-20 * np.log(np.maximum(nearest, 1e-12)))
