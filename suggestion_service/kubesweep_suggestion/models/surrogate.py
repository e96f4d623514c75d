"""What a sweep's evidence predicts for a full training, at a cost that does not grow with the history."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from scipy.special import erfcx, log_ndtr

from kubesweep_suggestion.evidence import Evidence, Pending, Result
from kubesweep_suggestion.models.gaussian_process import Data, Posterior, fit
from kubesweep_suggestion.space.features import Features
from kubesweep_suggestion.space.space import Floats, Space

_MOST_OBSERVATIONS = 256
_MOST_TO_FIT = 160
_MOST_PENDING = 64
_GROWTH_BETWEEN_FITS = 1.15


class Surrogate:
    """Gains are logarithms of the expected improvement on the best full training, times the chance of no crash."""

    def __init__(
        self,
        features: "_Inputs",
        rows: Floats,
        places: dict[int, int],
        losses: Posterior,
        best: float,
        means,
        crashes: Posterior | None,
    ) -> None:
        self._features, self._rows, self._places, self._losses, self._crashes = features, rows, places, losses, crashes
        self._best, self._means = best, means

    def leaders(self, count: int) -> Floats:
        return self._rows[np.argsort(self._means, kind="stable")[:count]]

    def gains(self, rows: Floats) -> Floats:
        features = self._features(rows)
        gains = _log_improvement(self._best, *self._losses.predict(features))
        if self._crashes is not None:
            mean, deviation = self._crashes.predict(features)
            gains += 4 * log_ndtr(-mean / deviation)
        return gains

    def prospects(self) -> dict[int, float]:
        gains = _log_improvement(self._best, *self._losses.predict_tried(np.arange(len(self._rows))))
        return dict(zip(self._places, gains.tolist(), strict=True))


def _log_improvement(best: float, mean: Floats, deviation: Floats) -> Floats:
    """In a form that keeps its slope far from any improvement (Ament et al., 2023)."""
    z = ((best - mean) / deviation).clip(-1e4, 25)
    return np.log(deviation) - z * z / 2 + np.log(1 / math.sqrt(2 * math.pi) + z / 2 * erfcx(-z / math.sqrt(2)))


def _warp(losses: Floats) -> Floats:
    finite = losses[np.isfinite(losses)]
    if not len(finite):
        return np.zeros_like(losses)
    gaps = np.minimum(losses, finite.max()) - finite.min()
    usual = np.median(gaps) or gaps.mean() or 1
    warped = np.log(gaps / usual + 0.3)
    return (warped - warped.mean()) / (warped.std() or 1)


class _Inputs:
    def __init__(self, space: Space, with_source: bool) -> None:
        self._features, self._with_source = Features(space), with_source
        self.groups = np.r_[self._features.groups, [len(space)] * with_source].astype(np.intp)

    def __call__(self, rows: Floats, numbers: Sequence[int] = (0,)) -> Floats:
        features = self._features(rows)
        if not self._with_source:
            return features
        return np.column_stack([features, np.broadcast_to(0.3 * (np.array(numbers) < 0), len(rows))])


class Modeller:
    def __init__(self, space: Space, evidence: Evidence) -> None:
        self._evidence = evidence
        self._inputs = _Inputs(space, evidence.priors > 0)
        times = np.log(evidence.steps) - math.log(evidence.steps[-1])
        self._times = times / (-times[0] or 1)
        self._fits = {}
        self._last = None

    def surrogate(self, pending: Sequence[Pending]) -> Surrogate:
        pending = pending[-_MOST_PENDING:]
        key = self._evidence.version, [(number, row.tobytes()) for number, row in pending]
        if self._last is None or self._last[0] != key:
            self._last = key, self._build(pending)
        return self._last[1]

    def _build(self, pending):
        total = len(self._evidence.numbers)
        size = 1
        while (larger := math.ceil(size * _GROWTH_BETWEEN_FITS)) <= total:
            size = larger
        results, early = self._select(total, _MOST_OBSERVATIONS), self._select(size, _MOST_TO_FIT)
        data, rows, places = self._data(results, pending)
        losses = Posterior(data, self._fit("losses", early, lambda: self._data(early, ())[0]))
        means = losses.predict_tried(np.arange(len(rows)))[0]
        top = data.configurations[data.levels == data.levels.max()]
        crashes = None
        if self._evidence.crashes:
            crashes = Posterior(self._crash_data(results), self._fit("crashes", early, lambda: self._crash_data(early)))
        return Surrogate(self._inputs, rows, places, losses, means[top].min(), means, crashes)

    def _fit(self, name, results, data):
        key = [(r.number, r.losses, r.crashed) for r in results]
        if name not in self._fits or self._fits[name][0] != key:
            self._fits[name] = key, fit(data())
        return self._fits[name][1]

    def _select(self, count: int, most: int) -> list[Result]:
        evidence = self._evidence
        numbers, last = evidence.numbers, evidence.numbers[count - 1]
        leaders = [evidence.leaders(level, last) for level in reversed(range(len(evidence.rankings)))]
        latest = (evidence.results[n] for n in numbers.islice(0, count, reverse=True))
        spread = (
            evidence.results[numbers[int(i * 0.6180339887 % 1 * count)]]
            for i in range(min(count, most) if count > most // 2 else 0)
        )
        chosen, observations = {}, 0
        for group in zip_longest(*leaders, latest, spread):
            for result in group:
                if result and result.number not in chosen:
                    chosen[result.number] = result
                    observations += len(result.losses) or 1
            if observations >= most:
                break
        return [chosen[number] for number in sorted(chosen)]

    def _data(self, results, pending):
        top = len(self._times) - 1
        rows = {result.number: result.row for result in results} | dict(pending)
        places = {number: place for place, number in enumerate(rows)}
        seen = [(places[r.number], min(level, top), loss) for r in results for level, loss in r.losses.items()]
        awaited = [(places[number], top) for number, _ in pending] + [
            (places[r.number], top) for r in results if r.crashed
        ]
        matrix = np.array(list(rows.values()))
        data = Data(
            features=self._inputs(matrix, list(rows)),
            groups=self._inputs.groups,
            times=self._times,
            configurations=np.array([o[0] for o in seen + awaited]),
            levels=np.array([o[1] for o in seen + awaited]),
            targets=_warp(np.array([loss for *_, loss in seen])),
        )
        return data, matrix, places

    def _crash_data(self, results):
        return Data(
            features=self._inputs(np.array([r.row for r in results])),
            groups=self._inputs.groups,
            times=np.zeros(1),
            configurations=np.arange(len(results)),
            levels=np.zeros(len(results), dtype=np.intp),
            targets=np.array([1.0 if r.crashed else -1.0 for r in results]),
        )
