"""Partial dependence: the modelled score along one or two axes, averaged over all the others.

The training step is not averaged over: unless it is one of the two, it is held at the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kubesweep.errors import InputError
from kubesweep.results.model.axes import STEP_AXIS, Axis, Floats
from kubesweep.results.model.leaves import LeafSlicer
from kubesweep.results.model.surrogate import Surrogate
from kubesweep.results.options import PlotOptions
from kubesweep_api.base import suggest
from kubesweep_api.parameters import Parameter
from kubesweep_api.values import Value, as_text

SHOWN_BY_DEFAULT = 8
MAX_SHOWN = 24

# For each parameter named in a `when`: the values, as text, for which the plotted axes are active.
Requirements = dict[str, frozenset[str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Dependence:
    axes: tuple[Axis, ...]
    grids: dict[str, list[Value]]
    means: dict[str, Floats]
    spreads: dict[str, Floats]
    """The standard deviation over the settings of the other parameters."""
    surfaces: dict[tuple[str, str], Floats]
    """By (x, y), with a row for each value of y. NaN where one of the two is inactive."""


def partial_dependence(surrogate: Surrogate, parameters: Sequence[Parameter], options: PlotOptions) -> Dependence:
    axes = _chosen_axes(surrogate, options.parameters)
    grids = {axis.name: axis.grid(options.grid_points) for axis in axes}
    slicers = _Slicers(surrogate, parameters, options.samples)
    # One BLAS thread: the matrices are small, and several threads are far slower while trials keep the cores busy.
    with threadpool_limits(1):
        curves = {axis.name: slicers.curves(axis, grids[axis.name]) for axis in axes}
        surfaces = {
            (x.name, y.name): slicers.surface(x, grids[x.name], y, grids[y.name]) for x, y in combinations(axes, 2)
        }
    return Dependence(
        axes=axes,
        grids=grids,
        means={name: scores.mean(axis=0) for name, scores in curves.items()},
        spreads={name: (scores / surrogate.spread).std(axis=0) * surrogate.spread for name, scores in curves.items()},
        surfaces=surfaces,
    )


def _chosen_axes(surrogate: Surrogate, names: Sequence[str]) -> tuple[Axis, ...]:
    if not names:
        shown = {*list(surrogate.importance)[:SHOWN_BY_DEFAULT], STEP_AXIS}
        return tuple(axis for axis in surrogate.axes if axis.name in shown)
    chosen: list[Axis] = []
    for name in names:
        if not (matches := [axis for axis in surrogate.axes if name in (axis.name, axis.parameter)]):
            known = dict.fromkeys(each for axis in surrogate.axes for each in (axis.parameter, axis.name))
            raise InputError(f"parameters: no parameter {name!r} varies in this sweep; {suggest(name, known)}")
        chosen += [axis for axis in matches if axis not in chosen]
    if len(chosen) > MAX_SHOWN:
        raise InputError(f"parameters: a matrix of {len(chosen)} is too large to draw; name at most {MAX_SHOWN}")
    return tuple(sorted(chosen, key=lambda axis: axis.name == STEP_AXIS))


@dataclass(frozen=True, slots=True)
class PredictingSlicer:
    """Computes the same as LeafSlicer for any model, by predicting at every grid point and sample."""

    model: Any
    samples: Floats

    def curves(self, axis: int, grid: Floats) -> Floats:
        points = np.repeat(self.samples, len(grid), axis=0)
        points[:, axis] = np.tile(grid, len(self.samples))
        return np.asarray(self.model.predict(points)).reshape(-1, len(grid))

    def surface(self, x: int, x_grid: Floats, y: int, y_grid: Floats) -> Floats:
        is_y = np.arange(self.samples.shape[1]) == y
        rows = [PredictingSlicer(self.model, np.where(is_y, position, self.samples)) for position in y_grid]
        return np.array([row.curves(x, x_grid).mean(axis=0) for row in rows])


class _Slicers:
    """Averages each panel over only those settings in which its parameters are active."""

    def __init__(self, surrogate: Surrogate, parameters: Sequence[Parameter], samples: int) -> None:
        self._surrogate = surrogate
        self._conditions = {parameter.name: parameter.when for parameter in parameters}
        self._columns = {axis.name: column for column, axis in enumerate(surrogate.axes)}
        self._samples = surrogate.draw(samples)
        self._slicers: dict[frozenset[tuple[str, frozenset[str]]], LeafSlicer | PredictingSlicer] = {}

    def curves(self, axis: Axis, grid: list[Value]) -> Floats:
        slicer = self._slicer(self._requirements(axis))
        curves = slicer.curves(self._columns[axis.name], axis.positions(grid))
        return self._surrogate.as_scores(curves, self._trend(axis, grid))

    def surface(self, x: Axis, x_grid: list[Value], y: Axis, y_grid: list[Value]) -> Floats:
        required = self._requirements(x, y)
        if not all(required.values()):
            return np.full((len(y_grid), len(x_grid)), np.nan)
        surface = self._slicer(required).surface(
            self._columns[x.name], x.positions(x_grid), self._columns[y.name], y.positions(y_grid)
        )
        x_allowed, y_allowed = (
            [axis.name not in required or as_text(value) in required[axis.name] for value in grid]
            for axis, grid in ((x, x_grid), (y, y_grid))
        )
        scores = self._surrogate.as_scores(surface, self._trend(x, x_grid) + self._trend(y, y_grid)[:, None])
        return np.where(np.outer(y_allowed, x_allowed), scores, np.nan)

    def _trend(self, axis: Axis, grid: list[Value]) -> Floats:
        return self._surrogate.trend.at(axis.positions(grid)) if axis.name == STEP_AXIS else np.zeros(len(grid))

    def _requirements(self, *axes: Axis) -> Requirements:
        required: Requirements = {}
        for axis in axes:
            when = None if axis.name == STEP_AXIS else self._conditions[axis.parameter]
            while when is not None:
                allowed = frozenset(map(as_text, when.in_))
                required[when.parameter] = required.get(when.parameter, allowed) & allowed
                when = self._conditions[when.parameter]
        return required

    def _slicer(self, required: Requirements) -> LeafSlicer | PredictingSlicer:
        key = frozenset(required.items())
        if key not in self._slicers:
            samples = self._samples.copy()
            for name in required.keys() & self._columns.keys():
                axis = self._surrogate.axes[self._columns[name]]
                values = [text if axis.choices else float(text) for text in sorted(required[name])]
                samples[:, self._columns[name]] = np.resize(axis.positions(values), len(samples))
            leaves = self._surrogate.leaves
            self._slicers[key] = (
                LeafSlicer(leaves, samples) if leaves else PredictingSlicer(self._surrogate.model, samples)
            )
        return self._slicers[key]
