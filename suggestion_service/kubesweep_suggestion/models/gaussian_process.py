"""A Gaussian process over configurations and levels of training.

Two losses covary in three ways: through how alike their configurations are (Matérn-5/2, with a length scale for each
parameter); through being points of one trial's curve; and through the trend that all curves share.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from kubesweep_suggestion.space.space import Floats

Indices = NDArray[np.intp]

_JITTER = 1e-6
# The prior median and spread, on a log scale, of the settings that `_level_covariances` takes.
_LEVEL_PRIOR = np.array([(1.0, 1.0), (0.003, 2.0), (0.03, 1.5), (3.0, 1.0), (2.0, 1.0), (1.0, 0.5)])


@dataclass(frozen=True, slots=True, kw_only=True)
class Data:
    """Observations name a row of `features` and a level. Those past the end of `targets` are still awaited."""

    features: Floats
    groups: Indices
    """The parameter that each column of `features` stands for."""
    times: Floats
    """Of each level, from -1 for the first to 0 for a full training."""
    configurations: Indices
    levels: Indices
    targets: Floats


def _matern(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The kernel, and its derivative by the squared distance times -6/5. In place, as this is the inner loop."""
    distance = left @ (-10 * right.T)
    distance += 5 * (left * left).sum(axis=1)[:, None]
    distance += 5 * (right * right).sum(axis=1)
    squared = np.abs(distance, out=distance)
    distance = np.sqrt(squared)
    decay = np.exp(-distance)
    distance += 1
    distance *= decay
    squared *= decay
    squared /= 3
    squared += distance
    return squared, distance


def _level_covariances(logs: NDArray[Any], times: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
    """Between levels: the part that like configurations share, and the part that is one trial's own."""
    amplitude, noise, own, memory, own_memory, early_spread = np.exp(logs.T)[..., None, None]
    gaps = np.abs(times[:, None] - times)
    spread = early_spread ** -(times[:, None] + times)
    shared = amplitude * spread * np.exp(-gaps / memory)
    return shared, own * spread * np.exp(-gaps / own_memory) + (noise + _JITTER) * np.eye(len(times))


def _trend(times: Floats) -> Floats:
    return np.asarray(1 + 2 * np.exp(-np.abs(times[:, None] - times)))


def _pairs(matrix: Floats, indices: Indices) -> Floats:
    return matrix.take(indices, axis=0).take(indices, axis=1)


def _covariance(alike: Floats, shared: Floats, own: Floats, data: Data) -> Floats:
    same = data.configurations[:, None] == data.configurations
    levels = data.levels
    return np.asarray(alike * _pairs(shared, levels) + same * _pairs(own, levels) + _pairs(_trend(data.times), levels))


def _cholesky(covariance: Floats) -> Floats:
    factor: Floats = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
    return factor


def fit(data: Data) -> Floats:
    """The most probable settings of the kernel, as logarithms: the length scales, then those of the levels."""
    count = int(data.groups.max()) + 1
    medians = np.log(np.r_[np.full(count, np.sqrt(count) / 2), _LEVEL_PRIOR[:, 0]])
    spreads = np.r_[np.ones(count), _LEVEL_PRIOR[:, 1]]
    by_level = np.eye(len(data.times))[data.levels]
    same = data.configurations[:, None] == data.configurations
    nudges = 1e-20j * np.eye(len(_LEVEL_PRIOR))

    def surprise(deviations: Floats) -> tuple[float, Floats]:
        logs = medians + deviations * spreads
        scaled = (data.features / np.exp(logs[data.groups]))[data.configurations]
        alike, slope = _matern(scaled, scaled)
        # A step along the imaginary axis gives the derivatives of these small matrices to full precision.
        shared, own = _level_covariances(logs[count:] + nudges, data.times)
        factor = _cholesky(_covariance(alike, shared[0].real, own[0].real, data))
        root = lapack.dtrtri(factor, lower=True)[0]
        whitened = root @ data.targets
        weights = whitened @ root
        pull = root.T @ root - np.outer(weights, weights)
        slope *= pull * _pairs(shared[0].real, data.levels)
        by_column = 5 / 3 * (slope.sum(axis=1) @ scaled**2 - (scaled * (slope @ scaled)).sum(axis=0))
        on_shared, on_own = (by_level.T @ (pull * part) @ by_level for part in (alike, same))
        by_setting = (shared.imag * on_shared + own.imag * on_own).sum(axis=(1, 2)) * 0.5e20
        gradient = np.concatenate([np.bincount(data.groups, by_column), by_setting]) * spreads + deviations
        return (whitened @ whitened + deviations @ deviations) / 2 + np.log(factor.diagonal()).sum(), gradient

    bounds = [(-4.0, 4.0)] * len(medians)
    found = minimize(
        surprise,
        np.zeros_like(medians),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxfun": 30, "ftol": 1e-3},
    )
    settings: Floats = medians + found.x * spreads
    return settings


class Posterior:
    """Predicts full trainings. An awaited observation narrows the prediction near it and leaves its mean alone."""

    def __init__(self, data: Data, settings: Floats) -> None:
        self._data = data
        self._lengths = np.exp(settings[data.groups])
        self._scaled = data.features / self._lengths
        shared, own = _level_covariances(settings[-len(_LEVEL_PRIOR) :], data.times)
        self._alike = _matern(self._scaled, self._scaled)[0]
        factor = _cholesky(_covariance(_pairs(self._alike, data.configurations), shared, own, data))
        self._root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        known = len(data.targets)
        self._whitened = self._root[:known, :known] @ data.targets
        trend = _trend(data.times)
        self._shared, self._own, self._trend = (matrix[-1, data.levels] for matrix in (shared, own, trend))
        self._variance, self._own_variance = shared[-1, -1] + trend[-1, -1], own[-1, -1]

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean and deviation for configurations that have not been tried."""
        alike = _matern(features / self._lengths, self._scaled)[0]
        return self._condition(alike.take(self._data.configurations, axis=1) * self._shared, self._variance)

    def predict_tried(self, configurations: Indices) -> tuple[Floats, Floats]:
        """The same for rows of the data, whose own curves say more than their neighbours' do."""
        observed = self._data.configurations
        alike = self._alike[configurations].take(observed, axis=1)
        covariance = alike * self._shared + (configurations[:, None] == observed) * self._own
        return self._condition(covariance, self._variance + self._own_variance)

    def _condition(self, covariance: Floats, variance: float) -> tuple[Floats, Floats]:
        covariance += self._trend
        whitened = blas.dtrmm(1.0, self._root, covariance.T, lower=True, overwrite_b=True)
        left = variance - np.einsum("ij,ij->j", whitened, whitened)
        return self._whitened @ whitened[: len(self._whitened)], np.sqrt(np.maximum(left, 1e-12))
