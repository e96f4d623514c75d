"""Reads a trainer's output inside this process, for the workers that have no sidecar to do it."""

import time
from collections.abc import Callable

from kubesweep_sidecar.collector import Collector
from kubesweep_sidecar.protocol import Assignment, Exit, Report

_REPORT_SECONDS = 0.5


class Relay:
    def __init__(self, assignment: Assignment, hear: Callable[[Report], object], *, restored: bool = False) -> None:
        self._assignment = assignment
        self._hear = hear
        self._restored = restored
        self._collector = Collector(assignment.reading, restored=restored)
        self._started_at = self._sent_at = time.time()
        self._sent = self._collector.revision, self._collector.rungs_passed

    def feed(self, chunk: bytes, stream: int = 1) -> None:
        self._collector.feed(chunk, stream)
        self._send_if_due()

    def poll(self) -> None:
        self._collector.poll()
        self._send_if_due()

    def freeze(self) -> None:
        self._collector.freeze()

    def finish(self, record: Exit | None) -> Report:
        self._collector.close(killed=record is not None and (record.code or 0) > 128)
        return self._send(record)

    def _send_if_due(self) -> None:
        revision, rungs_passed = self._sent
        changed = self._collector.revision != revision and time.time() - self._sent_at >= _REPORT_SECONDS
        if changed or self._collector.rungs_passed != rungs_passed:
            self._send(None)

    def _send(self, record: Exit | None) -> Report:
        self._sent_at, self._sent = time.time(), (self._collector.revision, self._collector.rungs_passed)
        report = Report(
            trial=self._assignment.trial,
            attempt=self._assignment.attempt,
            sequence=time.time_ns() // 1000,
            started_at=self._started_at,
            restored=self._restored,
            progress=self._collector.progress(),
            exit=record,
        )
        self._hear(report)
        return report
