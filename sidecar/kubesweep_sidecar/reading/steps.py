"""Gives each report its step: the printed one, or the next in a count."""

from collections.abc import Sequence
from itertools import count, islice
from typing import Protocol

from kubesweep_sidecar.protocol import Reading

Values = dict[str, float]


class Sink(Protocol):
    # If false, only the latest value of a metric other than the objective matters, and the rest may be passed over.
    keeps_every_value: bool

    def add(self, step: float, values: Values) -> None:
        """If `values` has the objective, it replaces whatever was reported at this step or later."""

    def extend(self, steps: Sequence[float], objectives: Sequence[float]) -> None:
        """The same as adding each in turn. The steps rise strictly."""

    def forget(self, name: str) -> None: ...


class Steps:
    """Where every format delivers what it has read."""

    def __init__(self, reading: Reading, sink: Sink, *, restored: bool = False) -> None:
        self.reading, self.sink = reading, sink
        self.names = tuple(dict.fromkeys(filter(None, (reading.objective, *reading.extra, reading.holdout))))
        self.warnings: dict[str, str] = {}
        self.has_objective = False
        self._count = self._first_count = reading.counted_steps if restored else 0
        self._leading: set[str] = set()
        self._printed: float | None = None
        self._setbacks = 0

    def report(self, printed: float | None, values: Values, *, again: bool = False) -> None:
        """With `again`, a counted report corrects the one before it."""
        if printed is None:
            step = self._counted(values, again)
        else:
            step = printed + (1 - self.reading.first_step)
            if self.reading.objective in values:
                self._check(printed)
        self.has_objective = self.has_objective or self.reading.objective in values
        self.sink.add(step, values)

    def report_run(self, printed: Sequence[float] | None, objectives: Sequence[float]) -> None:
        """Many reports at once, straight after one by `report`. Their steps do not go back."""
        if printed is None:
            self.sink.extend(list(islice(count(self._count + 1), len(objectives))), objectives)
            self._count += len(objectives)
        else:
            shifted = printed if self.reading.first_step else [step + 1 for step in printed]
            latest = dict(zip(shifted, objectives, strict=True))
            self.sink.extend(list(latest), list(latest.values()))
            self._printed = printed[-1]

    def retract(self, name: str) -> None:
        """What was reported under this name has turned out to be another metric."""
        self.sink.forget(name)
        if name == self.reading.objective:
            self.has_objective = False
            self.start_over()

    def start_over(self) -> None:
        self._count, self._printed = self._first_count, None

    def close(self) -> None:
        if self.reading.step and self.has_objective and self._printed is None:
            self.warnings["StepNotFound"] = (
                f"metrics.step is {self.reading.step!r}, but no such value came with or before the objective, "
                "so reports were counted; check its spelling and case."
            )

    def _counted(self, values: Values, again: bool) -> float:
        if self.reading.objective in values:
            self._count += not again
            return self._count
        # A metric on a line of its own joins the next step if it came before the first, and else the latest.
        if self._count == self._first_count:
            self._leading.update(values)
        return self._count + (not self._leading.isdisjoint(values))

    def _check(self, printed: float) -> None:
        if self._printed is None:
            if self._count > self._first_count:
                # What came before the first step, such as a sanity check, is no part of the curve.
                self.sink.forget(self.reading.objective)
            if printed == 0 and self.reading.first_step:
                self.warnings["StartsAtZero"] = (
                    "The first step is 0; if the script counts from 0, set metrics.firstStep: 0."
                )
        elif printed < self._printed:
            self._setbacks += 1
            # Once is a script that went back to a checkpoint.
            if self._setbacks > 1:
                self.warnings["StepGoesBack"] = (
                    f"The step went from {self._printed:g} back to {printed:g}, which drops the points between; "
                    "set metrics.step to a counter that only rises."
                )
        self._printed = printed
