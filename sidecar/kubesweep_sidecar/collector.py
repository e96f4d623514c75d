"""One attempt's progress, gathered from its output in bounded memory."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from kubesweep_sidecar.curve import MAX_POINTS, thin, thin_columns
from kubesweep_sidecar.protocol import Point, Progress, Reading
from kubesweep_sidecar.reading.reader import Reader
from kubesweep_sidecar.reading.steps import Values

_POINTS_HELD = 40 * MAX_POINTS


class _Results:
    keeps_every_value = False

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.curve: list[Point] = []
        self.latest: Values = {}
        self.changes = 0

    def add(self, step: float, values: Values) -> None:
        self.changes += 1
        for name, value in values.items():
            if math.isfinite(value):
                self.latest[name] = value
        if (objective := values.get(self._reading.objective)) is not None:
            self._make_room(step)
            self.curve.append((step, objective if math.isfinite(objective) else None))

    def extend(self, steps: Sequence[float], objectives: Sequence[float]) -> None:
        self._make_room(steps[0])
        finite = objectives if math.isfinite(sum(objectives)) else [v if math.isfinite(v) else None for v in objectives]
        rungs, minimize = self._reading.rungs, self._reading.minimize
        self.curve += thin_columns(steps, finite, rungs=rungs, minimize=minimize, limit=MAX_POINTS)
        self.add(steps[-1], {self._reading.objective: objectives[-1]})

    def forget(self, name: str) -> None:
        self.changes += 1
        self.latest.pop(name, None)
        if name == self._reading.objective:
            self.curve.clear()

    def _make_room(self, step: float) -> None:
        while self.curve and self.curve[-1][0] >= step:
            self.curve.pop()
        if len(self.curve) > _POINTS_HELD + 2 * len(self._reading.rungs):
            self.curve = self.thinned(2 * MAX_POINTS)

    def thinned(self, limit: int) -> list[Point]:
        return thin(self.curve, rungs=self._reading.rungs, minimize=self._reading.minimize, limit=limit)


class Collector:
    """Give it the trainer's output, and it tells the `Progress`. It holds no open file, and can be pickled.

    With `within`, a metrics file is read only if it lies in that folder once links are resolved.
    """

    def __init__(self, reading: Reading, *, restored: bool = False, within: str | None = None) -> None:
        self._reading = reading
        self._rungs = sorted(reading.rungs)
        self._results = _Results(reading)
        self._reader = Reader(reading, self._results, restored=restored, within=within)
        self._closed = False
        self._frozen: Progress | None = None

    @property
    def step(self) -> float | None:
        """The step of the latest report of the objective."""
        return self._results.curve[-1][0] if self._results.curve else None

    @property
    def rungs_passed(self) -> int:
        curve = self._results.curve
        return bisect_right(self._rungs, curve[-1][0]) if curve else 0

    @property
    def revision(self) -> int:
        """Rises when `progress()` has something new."""
        return self._results.changes + len(self._reader.steps.warnings) + self._reader.excerpts.changes + self._closed

    def feed(self, chunk: bytes, stream: int = 1) -> None:
        """Take any piece of standard output (1) or standard error (2)."""
        self._reader.feed(chunk, stream)

    def skip(self) -> None:
        """Some output was lost between the last piece and the next."""
        self._reader.skip()
        self._reader.steps.warnings["OutputSkipped"] = (
            "The trainer printed faster than its output could be read or stored, so some was skipped; print less."
        )

    def poll(self) -> None:
        """Read what is new in `metrics.file` or `metrics.tensorboard`."""
        self._reader.poll()

    def freeze(self) -> None:
        """The trainer is about to be stopped. What it prints on its way out may be an evaluation of half a step."""
        self.poll()
        self._frozen = self.progress()

    def close(self, *, killed: bool = False) -> None:
        """The trainer has exited. If a signal `killed` it, its last line may be cut short and is not trusted."""
        self._reader.poll(last=True)
        self._reader.close(killed=killed)
        self._closed = True

    def progress(self) -> Progress:
        reading, latest, excerpts = self._reading, self._results.latest, self._reader.excerpts
        holdout = latest.get(reading.holdout or "")
        progress = self._frozen or Progress(
            curve=tuple(self._results.thinned(MAX_POINTS)),
            metrics={name: latest[name] for name in reading.extra if name in latest},
            holdout=holdout,
            warnings=dict(self._reader.steps.warnings),
            near_miss=None if self._results.curve else excerpts.near_miss(holdout),
        )
        return replace(progress, tail=excerpts.tail(holdout)) if self._closed else progress
