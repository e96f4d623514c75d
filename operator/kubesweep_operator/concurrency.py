"""Runs the requests of one step concurrently."""

import asyncio
from collections.abc import Awaitable, Iterable


async def gather_all(calls: Iterable[Awaitable[object]]) -> None:
    """Lets every call finish before it raises the first error, so that none is still running after the pass."""
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
