"""Starts the operator's background tasks, so that none can fail unnoticed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from kubesweep_api.meta import Metadata
from kubesweep_operator.backends.kubernetes.telemetry import RECONCILE_ERRORS
from kubesweep_operator.interface import Unavailable

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1
RESTART_SECONDS = 5


def start_task(
    name: str, job: Callable[[], Awaitable[object]], experiment: Metadata | None = None
) -> asyncio.Task[None]:
    """Runs `job` until it returns or the task is cancelled. After any error it is logged and started again."""
    context = {"namespace": experiment.namespace, "experiment": experiment.name} if experiment else {}

    async def supervise() -> None:
        while True:
            try:
                await job()
            except Unavailable as error:
                logger.warning("%s will try again: %s", name, error, extra=context)
                await asyncio.sleep(RETRY_SECONDS)
            except Exception:
                RECONCILE_ERRORS.inc()
                logger.exception("%s failed and will start again", name, extra=context)
                await asyncio.sleep(RESTART_SECONDS)
            else:
                return

    return asyncio.create_task(supervise(), name=name)
