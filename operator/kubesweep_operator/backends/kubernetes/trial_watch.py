"""Lists one experiment's Trials, and from there on watches for what others do to them.

kopf could watch them, but would first list every Trial of every finished sweep, and this one's a second time.
"""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Protocol

from kubesweep_api.base import Json
from kubesweep_operator.backends.kubernetes.api import Api, Refused
from kubesweep_operator.interface import Unavailable

WATCH_SECONDS = 60
RETRY_SECONDS = 0.5


class Observe(Protocol):
    def __call__(self, number: int, *, stop: bool | None) -> None: ...


class TrialWatch:
    def __init__(self, api: Api, path: str, selector: str) -> None:
        self._api = api
        self._path = path
        self._selector = selector
        self._version = ""
        self._present: set[int] = set()

    async def items(self) -> AsyncIterator[Json]:
        present = set()
        async for page in self._api.pages(self._path, self._selector):
            for item in page["items"]:
                present.add(item["spec"]["number"])
                yield item
        self._version, self._present = page["metadata"]["resourceVersion"], present

    async def follow(self, observe: Observe) -> None:
        """Until cancelled."""
        while True:
            try:
                # A connection that has died silently would otherwise be waited on for ever.
                async with asyncio.timeout(2 * WATCH_SECONDS):
                    await (self._watch(observe) if self._version else self._catch_up(observe))
            except (Unavailable, TimeoutError) as error:
                if isinstance(error, Refused) and error.status in (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT):
                    self._version = ""
                await asyncio.sleep(RETRY_SECONDS)

    async def _watch(self, observe: Observe) -> None:
        query = {"labelSelector": self._selector, "timeoutSeconds": WATCH_SECONDS, "allowWatchBookmarks": True}
        async for event in self._api.events(self._path, resourceVersion=self._version, **query):
            self._version, spec = event["object"]["metadata"]["resourceVersion"], event["object"].get("spec")
            if event["type"] == "DELETED":
                self._present.discard(spec["number"])
                observe(spec["number"], stop=None)
            elif event["type"] != "BOOKMARK":
                self._present.add(spec["number"])
                observe(spec["number"], stop=spec.get("stop", False))

    async def _catch_up(self, observe: Observe) -> None:
        before = self._present
        async for item in self.items():
            observe(item["spec"]["number"], stop=item["spec"].get("stop", False))
        for number in before - self._present:
            observe(number, stop=None)
