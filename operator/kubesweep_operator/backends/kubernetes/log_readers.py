"""Reads metrics from logs. Run as a program, it does so for the operator, which sends it calls on standard input."""

import os
import pickle
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kubesweep_sidecar.protocol import Assignment, Report
from kubesweep_sidecar.reporter import Reporter

# The processor time that one log may take: this much, and this share of the time for which it has been followed.
ALLOWED_SECONDS = 30
ALLOWED_SHARE = 0.25
_TOO_SLOW = {
    "SlowPattern": "Reading the log took too long, so output was skipped; simplify metrics.patterns, or print less."
}


@dataclass(slots=True)
class _Log:
    reporter: Reporter
    opened_at: float = field(default_factory=time.monotonic)
    used_seconds: float = 0
    has_skipped: bool = False


class LogReaders:
    def __init__(self) -> None:
        self._logs: dict[int, _Log] = {}

    def open(self, key: int, assignment: Assignment, started_at: float | None) -> None:
        restored = assignment.reading.counted_steps > 0
        self._logs[key] = _Log(Reporter(assignment, started_at=started_at, restored=restored))

    def feed(self, key: int, chunk: bytes) -> Report | None:
        """Returns a report if one is due."""
        log, began = self._logs[key], time.process_time()
        if chunk and log.used_seconds > ALLOWED_SECONDS + ALLOWED_SHARE * (time.monotonic() - log.opened_at):
            log.has_skipped = True
        elif chunk:
            log.reporter.feed(chunk)
            log.used_seconds += time.process_time() - began
        report = log.reporter.due_report()
        return report and _with_warning(log, report)

    def finish(self, key: int) -> Report:
        return _with_warning(self._logs[key], self._logs[key].reporter.last_report(None))

    def close(self, key: int) -> None:
        self._logs.pop(key, None)


def _with_warning(log: _Log, report: Report) -> Report:
    if not log.has_skipped:
        return report
    return replace(report, progress=replace(report.progress, warnings=_TOO_SLOW | report.progress.warnings))


def _serve() -> None:
    # Give the operator, which shares this container, priority. An even lower priority would starve this process.
    os.nice(5)
    readers = LogReaders()
    with suppress(EOFError):
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            answer = pickle.dumps(getattr(readers, method)(*arguments))
            sys.stdout.buffer.write(len(answer).to_bytes(4) + answer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
