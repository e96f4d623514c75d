"""Decides when an attempt has something to report. The operator uses this too, for workers that have no sidecar."""

import math
import time

from kubesweep_sidecar.collector import Collector
from kubesweep_sidecar.protocol import Assignment, Exit, Report

REPORT_INTERVAL_SECONDS = 1.0


class Reporter(Collector):
    def __init__(
        self, assignment: Assignment, *, started_at: float | None, restored: bool = False, within: str | None = None
    ) -> None:
        super().__init__(assignment.reading, restored=restored, within=within, started_at=started_at)
        self._started_at = started_at
        self._assignment = assignment
        self._restored = restored
        self._reported_at = -math.inf
        self._reported_revision, self._reported_rungs = -1, 0
        self._sequence = 0
        # The time and the step of the first and of the latest report of the objective.
        self._first: tuple[float, float] | None = None
        self._latest: tuple[float, float] | None = None

    def due_report(self) -> Report | None:
        """The start and each rung are reported at once. Other changes are reported at most once an interval."""
        self._note_step()
        interval_passed = time.monotonic() - self._reported_at >= REPORT_INTERVAL_SECONDS
        due = self.rungs_passed > self._reported_rungs or (interval_passed and self.revision > self._reported_revision)
        return self._report(None) if due else None

    def last_report(self, record: Exit | None) -> Report:
        """Call this when the output has ended. `record` is None where no launcher saw the trainer exit."""
        self.close(killed=record is not None and (record.code is None or record.code > 128))
        self._note_step()
        return self._report(record)

    def _note_step(self) -> None:
        if (step := self.step) is not None and (self._latest is None or step != self._latest[1]):
            self._latest = time.time(), step
            self._first = self._first if self._first and self._first[1] < step else self._latest

    def _report(self, record: Exit | None) -> Report:
        # A report of the start alone does not delay the first metric.
        self._reported_at = time.monotonic() if self.revision else -math.inf
        self._reported_revision, self._reported_rungs = self.revision, self.rungs_passed
        # From the clock, so that it rises across a restart too.
        self._sequence = max(self._sequence + 1, time.time_ns() // 1000)
        return Report(
            trial=self._assignment.trial,
            attempt=self._assignment.attempt,
            sequence=self._sequence,
            started_at=self._started_at,
            first_report_at=self._first and self._first[0],
            last_report_at=self._latest and self._latest[0],
            first_step=self._first and self._first[1],
            restored=self._restored,
            progress=self.progress(),
            exit=record,
        )
