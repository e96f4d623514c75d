"""One trainer process, with its output and all that it spawns."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.reaper import MARK_VARIABLE, Reaper, signal_group

# After the trainer's exit, a `tee` or the like has this long to pass on the last lines. Only a process that keeps the
# output open makes us wait.
_DRAIN_SECONDS = 1
_CANNOT_RUN = 127


class Process(asyncio.SubprocessProtocol):
    def __init__(self, on_output: Callable[[bytes, int], None], reaper: Reaper) -> None:
        self._on_output = on_output
        self._reaper = reaper
        self.pid: int | None = None
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    @property
    def is_running(self) -> bool:
        return not self._exited.is_set()

    async def run(self, command: Command) -> int:
        """Returns the exit code, as a shell would give it."""
        mark = uuid4().hex
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                *command.argv,
                env=os.environ | command.variables | {MARK_VARIABLE: mark},
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            self._on_output(f"cannot run {command.argv[0]!r}: {error.strerror}; check the command\n".encode(), 2)
            return _CANNOT_RUN
        group = self.pid = transport.get_pid()
        self._reaper.watch(group, mark)
        try:
            await self._exited.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._drained.wait()
        finally:
            self.send(signal.SIGKILL)
            self._reaper.release(group, mark)
            self.pid = None
            giving_up = asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._drained.set)
            await self._drained.wait()
            giving_up.cancel()
            transport.close()
        code = transport.get_returncode() or 0
        return code if code >= 0 else 128 - code

    def send(self, number: int) -> None:
        if self.pid is not None:
            signal_group(self.pid, number)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._on_output(data, fd)

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()
