"""Turns a sweep's evidence into a Gaussian process of bounded size."""

from collections.abc import Sequence

import numpy as np

from kubesweep_suggestion.evidence import Evidence
from kubesweep_suggestion.models.gaussian_process import Data, Posterior, fit
from kubesweep_suggestion.space.space import Floats, Space


class Surrogate:
    def __init__(self, space: Space, evidence: Evidence, pending: Sequence[Floats]) -> None:
        results = [evidence.results[n] for n in evidence.numbers if evidence.results[n].losses][-200:]
        self.rows = np.nan_to_num(np.array([r.row for r in results] + list(pending)), nan=0.5)
        seen = [(i, level, loss) for i, r in enumerate(results) for level, loss in r.losses.items()]
        top = len(evidence.steps) - 1
        losses = np.array([loss for *_, loss in seen])
        losses = np.minimum(losses, losses[np.isfinite(losses)].max(initial=0))
        targets = np.log(losses - losses.min() + 0.3 * (np.median(losses) - losses.min()) + 1e-12)
        targets = (targets - targets.mean()) / (targets.std() or 1)
        times = np.log(evidence.steps) - np.log(evidence.steps[-1])

        def data(extra: int) -> Data:
            return Data(
                features=self.rows,
                groups=np.arange(len(space)),
                times=times / (-times[0] or 1),
                configurations=np.array([i for i, *_ in seen] + [len(results) + i for i in range(extra)]),
                levels=np.array([min(level, top) for _, level, _ in seen] + [top] * extra),
                targets=targets,
            )

        self.posterior = Posterior(data(len(pending)), fit(data(0)))
        self.means = self.posterior.predict_tried(np.arange(len(self.rows)))[0]
