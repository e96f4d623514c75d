"""Shares this machine's GPUs between trials."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


def find_gpus() -> list[str]:
    """The GPUs that we may use, named as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.replace(" ", "").split(",") if name not in ("", "-1")]
    try:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []


class GpuPool:
    def __init__(self, devices: list[str]) -> None:
        self.size = len(devices)
        self._free = list(devices)
        self._returned = asyncio.Condition()

    def is_short_of(self, count: int) -> bool:
        return len(self._free) < min(count, self.size)

    @asynccontextmanager
    async def share(self, count: int) -> AsyncIterator[list[str]]:
        """Waits for `count` GPUs, or for all of them where there are fewer."""
        async with self._returned:
            await self._returned.wait_for(lambda: not self.is_short_of(count))
            taken, self._free = self._free[:count], self._free[count:]
        try:
            yield taken
        finally:
            async with self._returned:
                self._free += taken
                self._returned.notify_all()
