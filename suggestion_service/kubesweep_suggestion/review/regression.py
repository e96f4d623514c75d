"""A Gaussian process that analyses the results for the warnings.

Unlike the search's own model it has no prior on length scales, so an axis with no effect can drop out entirely.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

from kubesweep_suggestion.space.space import Floats

# Of the logarithms of an axis's relevance (its inverse squared length scale), of the amplitude and of the noise.
_RELEVANCE_BOUNDS, _AMPLITUDE_BOUNDS, _NOISE_BOUNDS = (-16.0, 4.0), (-5.0, 6.0), (-12.0, 0.5)


@dataclass(frozen=True, kw_only=True)
class Regression:
    rows: Floats
    """Positions from 0 to 1, without NaN."""
    unordered: NDArray[np.bool_]
    targets: Floats
    """With mean 0 and deviation 1."""
    logs: Floats
    """The relevance of each axis, then the amplitude and the noise variance."""

    def fitted(self, evaluations: int) -> Self:
        """With the hyperparameters of highest likelihood, starting from the present ones."""
        gaps = self._gaps(self.rows, self.rows)

        def negative_log_likelihood(logs: Floats) -> tuple[float, Floats]:
            signal = _kernel(gaps, logs)
            value, precision = _solve(signal, logs[-1], self.targets)
            weights = precision @ self.targets
            pull = (precision - np.outer(weights, weights)) / 2
            on_signal = pull * signal
            on_relevance = -np.exp(logs[:-2]) * np.tensordot(on_signal, gaps, 2)
            return value, np.r_[on_relevance, on_signal.sum(), np.exp(logs[-1]) * pull.trace()]

        bounds = [*[_RELEVANCE_BOUNDS] * self.rows.shape[1], _AMPLITUDE_BOUNDS, _NOISE_BOUNDS]
        found = minimize(
            negative_log_likelihood, self.logs, jac=True, bounds=bounds, options={"maxfun": evaluations, "ftol": 1e-5}
        )
        return replace(self, logs=found.x)

    def without(self, column: int) -> Self:
        return replace(self, logs=np.where(np.arange(len(self.logs)) == column, -np.inf, self.logs))

    @property
    def gain(self) -> float:
        """The log likelihood, over that of pure noise."""
        return len(self.targets) / 2 - self._solution[0]

    @cached_property
    def error(self) -> float:
        """The root mean square error in predicting each result from the others."""
        precision = self._solution[1]
        return float(np.sqrt(np.mean((precision @ self.targets / precision.diagonal()) ** 2)))

    def difference(self, first: Floats, second: Floats) -> tuple[float, float]:
        """The mean and deviation of the target at `first` minus that at `second`."""
        pair, signs, precision = np.array([first, second]), np.array([1, -1]), self._solution[1]
        covariances = signs @ _kernel(self._gaps(pair, self.rows), self.logs)
        variance = signs @ _kernel(self._gaps(pair, pair), self.logs) @ signs - covariances @ precision @ covariances
        return float(covariances @ precision @ self.targets), float(np.sqrt(abs(variance)))

    @cached_property
    def _solution(self) -> tuple[float, Floats]:
        return _solve(_kernel(self._gaps(self.rows, self.rows), self.logs), self.logs[-1], self.targets)

    def _gaps(self, left: Floats, right: Floats) -> Floats:
        """Half the squared distance along each axis, for each pair of rows. All categories are equally far apart."""
        gaps: Floats = (left[:, None] - right) ** 2 / 2
        gaps[..., self.unordered] = (gaps[..., self.unordered] > 0) / 4
        return gaps


def regress(rows: Floats, unordered: NDArray[np.bool_], targets: Floats) -> Regression:
    start = np.r_[np.full(rows.shape[1], np.log(8 / rows.shape[1])), 0, -3]
    standardised = (targets - targets.mean()) / targets.std()
    return Regression(rows=rows, unordered=unordered, targets=standardised, logs=start).fitted(60)


def _kernel(gaps: Floats, logs: Floats) -> Floats:
    return np.asarray(np.exp(logs[-2] - gaps @ np.exp(logs[:-2])))


def _solve(signal: Floats, log_noise: float, targets: Floats) -> tuple[float, Floats]:
    """The negative log likelihood, without its constant, and the inverse of the covariance."""
    factor = lapack.dpotrf(signal + np.exp(log_noise) * np.eye(len(targets)), lower=True)[0]
    root = lapack.dtrtri(factor, lower=True)[0]
    return float(np.sum((root @ targets) ** 2) / 2 + np.log(factor.diagonal()).sum()), root.T @ root
