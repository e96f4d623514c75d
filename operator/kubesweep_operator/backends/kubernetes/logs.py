"""Reads metrics from a pod's log, for a trainer with no command to wrap or whose sidecar has died."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from kubesweep_operator.backends.kubernetes.api import Api
from kubesweep_operator.interface import Unavailable
from kubesweep_sidecar.protocol import Assignment, Report
from kubesweep_sidecar.reporter import Reporter

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2


def reports_in_its_log(assignment: Assignment) -> bool:
    """Metric files are in the pod. Their paths must never be opened here."""
    return not (assignment.reading.file or assignment.reading.tensorboard)


class PodLog:
    def __init__(
        self, api: Api, pod_path: str, container: str, assignment: Assignment, *, started_at: datetime | None
    ) -> None:
        self._api = api
        self._path = f"{pod_path}/log"
        self._container = container
        self._assignment = assignment
        # The kubelet's time, so that reading the log again does not give trial.timeout a new start.
        self._started_at = started_at.timestamp() if started_at else None

    async def read(self, hear: Callable[[Report], object] = lambda _: None, *, follow: bool = False) -> Report:
        restored = self._assignment.reading.counted_steps > 0
        reporter = Reporter(self._assignment, started_at=self._started_at, restored=restored)

        def pass_on() -> None:
            if report := reporter.due_report():
                hear(report)

        async def pass_on_while_silent() -> None:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                pass_on()

        polling = asyncio.create_task(pass_on_while_silent())
        try:
            async for chunk in self._api.stream(self._path, container=self._container, follow=follow):
                reporter.feed(chunk)
                pass_on()
                # A flood of output is all in the buffer already, and would never let other experiments run.
                await asyncio.sleep(0)
        finally:
            polling.cancel()
        return reporter.last_report(None)

    async def follow(self, hear: Callable[[Report], object]) -> None:
        """Until cancelled. A stream that breaks is read again from its start, which gives the same reports."""
        while True:
            with suppress(Unavailable):
                hear(await self.read(hear, follow=True))
            await asyncio.sleep(_RETRY_SECONDS)
