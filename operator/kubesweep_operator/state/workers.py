"""What is known of an experiment's workers. News may come late, twice or out of order."""

import math
from dataclasses import replace
from datetime import datetime

from kubesweep_api.names import TrialReason, trial_number
from kubesweep_operator.interface import Ending, Worker
from kubesweep_sidecar.protocol import Report

_REMEMBERED_DELETIONS = 4096


class Workers:
    def __init__(self) -> None:
        self.by_name: dict[str, Worker] = {}
        # Workers that have changed since their attempts were last brought up to date.
        self.news: set[str] = set()
        # Names given to attempts by this process, whose workers are yet to be made.
        self.unborn: set[str] = set()
        # For reusable workers: the trial that each last ran and when that ended, and those told to quit.
        self.free_since: dict[str, tuple[int, datetime]] = {}
        self.dismissed: set[str] = set()
        self._reports: dict[str, Report] = {}
        self._deleted: dict[str, None] = {}

    @property
    def any_alive(self) -> bool:
        return any(worker.alive for worker in self.by_name.values())

    def observe(self, worker: Worker) -> None:
        known = self.by_name.get(worker.name)
        if worker.uid in self._deleted or (known and known.version > worker.version):
            return
        self.by_name[worker.name] = worker
        self.unborn.discard(worker.name)
        self.news.add(worker.name)

    def observe_deletion(self, worker: Worker, now: datetime) -> None:
        """`worker` is its last known state. It stays in the workers until its attempt is closed."""
        lost = Ending(at=now, reason=TrialReason.INTERRUPTED, message="its pod was deleted")
        known = self.by_name.get(worker.name)
        version = max(worker.version, known.version) if known and known.uid == worker.uid else worker.version
        self.observe(
            replace(worker, version=version, ending=worker.ending or lost, settled=True, alive=False, gone=True)
        )
        self._deleted[worker.uid] = None
        if len(self._deleted) > _REMEMBERED_DELETIONS:
            del self._deleted[next(iter(self._deleted))]

    def hear(self, worker: str, report: Report) -> bool:
        """Returns whether it is news. A reusable worker may still be repeating its previous attempt's report."""
        known = self._reports.get(worker)
        if known and (known.trial, known.attempt) == (report.trial, report.attempt):
            fresher = (report.exit is not None, report.sequence) > (known.exit is not None, known.sequence)
        else:
            fresher = known is None or (report.started_at or math.inf) >= (known.started_at or 0)
        if fresher:
            self._reports[worker] = report
            self.news.add(worker)
        return fresher

    def report_on(self, worker: str, trial: int, attempt: int) -> Report | None:
        report = self._reports.get(worker)
        return report if report and (trial_number(report.trial), report.attempt) == (trial, attempt) else None

    def has_started(self, name: str) -> bool:
        """Whether the worker has run a trainer. Its sidecar may say so before the kubelet does."""
        worker, report = self.by_name.get(name), self._reports.get(name)
        return bool((worker and worker.trainer_started_at) or (report and report.started_at))

    def forget(self, name: str) -> None:
        for facts in (self.by_name, self._reports, self.free_since):
            facts.pop(name, None)
        self.dismissed.discard(name)
