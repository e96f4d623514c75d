"""Holds each worker's current order for its sidecar to fetch."""

import asyncio
from contextlib import suppress

from kubesweep_sidecar.protocol import Order


class Mailbox:
    def __init__(self) -> None:
        self.orders: dict[str, Order] = {}
        self._changes: dict[str, asyncio.Event] = {}

    def post(self, worker: str, order: Order) -> None:
        self.orders[worker] = order
        if changed := self._changes.pop(worker, None):
            changed.set()

    def discard(self, worker: str) -> None:
        self.orders.pop(worker, None)
        self._changes.pop(worker, None)

    async def fetch(self, worker: str, known: str | None, patience: float) -> Order | None:
        """The worker's order, as soon as it is not the one with the id `known`, or after `patience` seconds."""
        order = self.orders.get(worker)
        if known is not None and (order is None or order.id == known):
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._changes.setdefault(worker, asyncio.Event()).wait()
        return self.orders.get(worker)
