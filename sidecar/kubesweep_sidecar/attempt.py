"""Follows one attempt from its start to its exit, and decides when there is something to report."""

import math
import time
from pathlib import Path
from typing import Literal

from kubesweep_sidecar.channel import Channel, Start
from kubesweep_sidecar.collector import Collector
from kubesweep_sidecar.pod import attempt_name
from kubesweep_sidecar.protocol import Assignment, Exit, Progress, Report
from kubesweep_sidecar.spool import LOST_OUTPUT, Spool

Cause = Literal["signal", "order", "timeout", "budget"]

REPORT_INTERVAL_SECONDS = 1.0
_FILE_INTERVAL_SECONDS = 0.1


class Attempt:
    def __init__(self, assignment: Assignment, shared: Path, *, handed_over: bool) -> None:
        self.assignment = assignment
        self.name = attempt_name(assignment.trial, assignment.attempt)
        self.spool = Spool(shared, self.name)
        # Whether the launcher has been told of it. That of a single-use pod knows from its arguments.
        self.handed_over = handed_over
        self.stop_cause: Cause | None = None
        self.exit: Exit | None = None
        self._start: Start | None = None
        self._collector: Collector | None = None
        self._polled_at = self._reported_at = -math.inf
        self._reported_revision, self._reported_rungs = -1, 0
        self._sequence = 0

    @property
    def timed_out(self) -> bool:
        timeout = self.assignment.timeout_seconds
        return self._start is not None and timeout is not None and time.time() >= self._start.at + timeout

    def stop(self, cause: Cause) -> None:
        """Call this before the trainer is signalled."""
        self.stop_cause = cause
        if self._collector:
            self._read_output(self._collector)
            self._collector.freeze()

    def advance(self, channel: Channel, *, abandoned: bool) -> bool:
        """Read some of what is new; true if there may be more. If `abandoned`, no launcher will record an exit."""
        # The record before the spool: all output is in the spool by the time the exit is in the record.
        start, exit_ = channel.record(self.name)
        if start and not self._collector:
            self._start = start
            within = self._metrics_root(channel.shared)
            self._collector = Collector(self.assignment.reading, restored=start.restored, within=within)
        more = self._collector is not None and self._read_output(self._collector)
        if not more and (exit_ or abandoned):
            self.exit = exit_ or Exit(code=None, at=time.time(), cause=self.stop_cause)
            if self._collector:
                self._collector.close(killed=self.exit.code is None or self.exit.code > 128)
        return more

    def due_report(self) -> Report | None:
        """The start, each rung and the exit are reported at once. Other news waits its turn."""
        collector, now = self._collector, time.monotonic()
        if not self.exit and not (collector and self._has_news(collector, now)):
            return None
        if collector:
            # The start alone does not hold up the first metric.
            self._reported_at = now if collector.revision else -math.inf
            self._reported_revision, self._reported_rungs = collector.revision, collector.rungs_passed
        # From the clock, so that it rises across a restart too.
        self._sequence = max(self._sequence + 1, time.time_ns() // 1000)
        return Report(
            trial=self.assignment.trial,
            attempt=self.assignment.attempt,
            sequence=self._sequence,
            started_at=self._start.at if self._start else None,
            restored=self._start is not None and self._start.restored,
            progress=collector.progress() if collector else Progress(),
            exit=self.exit,
        )

    def _has_news(self, collector: Collector, now: float) -> bool:
        rested = now - self._reported_at >= REPORT_INTERVAL_SECONDS
        return collector.rungs_passed > self._reported_rungs or (
            rested and collector.revision > self._reported_revision
        )

    def _read_output(self, collector: Collector) -> bool:
        pieces = self.spool.read()
        for stream, chunk in pieces:
            if stream == LOST_OUTPUT:
                collector.skip()
            else:
                collector.feed(chunk, stream)
        if time.monotonic() - self._polled_at >= _FILE_INTERVAL_SECONDS:
            collector.poll()
            self._polled_at = time.monotonic()
        return bool(pieces)

    def _metrics_root(self, shared: Path) -> str:
        """Links may lead anywhere in the shared folder, or for a path on another volume, in its top-level folder."""
        path = Path("/", self.assignment.reading.file or self.assignment.reading.tensorboard or shared)
        return str(shared if path.is_relative_to(shared) else Path(*path.parts[:2]))
