"""Reads metrics from a pod's log, for a trainer with no command to wrap or whose sidecar has died."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from kubesweep_operator.backend import Unavailable
from kubesweep_operator.kubernetes.api import Api
from kubesweep_operator.relay import Relay
from kubesweep_sidecar.protocol import Assignment, Report

_POLL_SECONDS = 0.5


def reports_in_its_log(assignment: Assignment) -> bool:
    """Metric files are in the pod. Their paths must never be opened here."""
    return not (assignment.reading.file or assignment.reading.tensorboard)


class PodLog:
    def __init__(self, api: Api, pod_path: str, container: str, assignment: Assignment) -> None:
        self._api = api
        self._path = f"{pod_path}/log"
        self._container = container
        self._assignment = assignment

    async def read(self, hear: Callable[[Report], object] = lambda _: None, *, follow: bool = False) -> Report:
        relay = Relay(self._assignment, hear, restored=bool(self._assignment.folders.restore_from))
        polling = asyncio.create_task(_poll(relay))
        try:
            async for chunk in self._api.stream(self._path, container=self._container, follow=follow):
                relay.feed(chunk)
                # A flood of output is all in the buffer already, and would never let other experiments run.
                await asyncio.sleep(0)
        finally:
            polling.cancel()
        return relay.finish(None)

    async def follow(self, hear: Callable[[Report], object]) -> None:
        """Until cancelled. A stream that breaks is read again from its start, which gives the same reports."""
        while True:
            with suppress(Unavailable):
                await self.read(hear, follow=True)
            await asyncio.sleep(2)


async def _poll(relay: Relay) -> None:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        relay.poll()
