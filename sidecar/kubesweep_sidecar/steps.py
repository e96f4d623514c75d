"""Gives each report its step: the printed one, or the next in a count."""

from typing import Protocol

from kubesweep_sidecar.protocol import Reading

Values = dict[str, float]


class Sink(Protocol):
    def add(self, step: float, values: Values) -> None:
        """If `values` has the objective, it replaces whatever was reported at this step or later."""


class Steps:
    """Where every format delivers what it has read."""

    def __init__(self, reading: Reading, sink: Sink, *, restored: bool = False) -> None:
        self.reading = reading
        self.names = tuple(dict.fromkeys(filter(None, (reading.objective, *reading.extra, reading.holdout))))
        self.warnings: dict[str, str] = {}
        self.has_objective = False
        self._sink = sink
        self._count = self._first_count = reading.counted_steps if restored else 0
        self._names_at_count: set[str] = set()
        self._printed: float | None = None
        self._setbacks = 0

    def report(self, printed: float | None, values: Values, *, again: bool = False) -> None:
        """With `again`, a counted report corrects the one before it."""
        if printed is None:
            step = self._counted(values, again)
        else:
            step = printed + 1 - self.reading.first_step
            if self.reading.objective in values:
                self._check(printed)
        self.has_objective = self.has_objective or self.reading.objective in values
        self._sink.add(step, values)

    def start_over(self) -> None:
        """The same reports are about to come again."""
        self._count, self._names_at_count, self._printed = self._first_count, set(), None

    def close(self) -> None:
        if self.reading.step and self.has_objective and self._printed is None:
            self.warnings["StepNotFound"] = (
                f"metrics.step is {self.reading.step!r}, but no such value came with or before the objective, "
                "so reports were counted; check its spelling and case."
            )

    def _counted(self, values: Values, again: bool) -> float:
        if self.reading.objective in values:
            if not again:
                self._count += 1
                self._names_at_count = set(values)
            return self._count
        # Other metrics on lines of their own join the latest step, unless it has them already.
        if self._names_at_count and self._names_at_count.isdisjoint(values):
            self._names_at_count.update(values)
            return self._count
        return self._count + 1

    def _check(self, printed: float) -> None:
        if self._printed is None and printed == 0 and self.reading.first_step:
            self.warnings["StartsAtZero"] = (
                "The first step is 0; if the script counts from 0, set metrics.firstStep: 0."
            )
        if self._printed is not None and printed < self._printed:
            self._setbacks += 1
            # Once is a script that went back to a checkpoint.
            if self._setbacks > 1:
                self.warnings["StepGoesBack"] = (
                    f"The step went from {self._printed:g} back to {printed:g}, which drops the points between; "
                    "set metrics.step to a counter that only rises."
                )
        self._printed = printed
