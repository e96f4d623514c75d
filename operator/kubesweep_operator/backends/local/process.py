"""One trainer process, with its output and all that it spawns."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from uuid import uuid4

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.preload import ColdStart, ForkedTrainer, PreloadServer
from kubesweep_operator.backends.local.reaper import MARK_VARIABLE, Reaper, signal_group

# After the trainer's exit, a `tee` or the like has this long to pass on the last lines. Only a process that keeps the
# output open makes us wait.
_DRAIN_SECONDS = 1
# A killed process can take seconds to give a GPU's memory back.
_LEFTOVER_SECONDS = 10
_CANNOT_RUN = 127
_READ_BYTES = 256 * 1024


class Process:
    def __init__(self, on_output: Callable[[bytes, int], None], reaper: Reaper, server: PreloadServer | None) -> None:
        # While it runs. It is also the number of its process group.
        self.pid: int | None = None
        self.forked: ForkedTrainer | None = None
        self.is_running = True
        self._on_output = on_output
        self._reaper = reaper
        self._server = server
        self._cold_reason = ""
        self._child: asyncio.subprocess.Process | None = None
        self._signalled = asyncio.get_running_loop().create_future()
        # The read ends that have not reached their end.
        self._pipes: set[int] = set()
        self._drained = asyncio.Event()

    @property
    def cold_reason(self) -> str:
        """Why its libraries were not preloaded, or not all of them, if that is worth a warning."""
        return self.forked.reason if self.forked else self._cold_reason

    async def run(self, command: Command) -> int:
        """Returns the exit code, as a shell would give it."""
        mark = uuid4().hex
        try:
            with ExitStack() as ours:
                streams = [os.open(os.devnull, os.O_RDWR), self._open_pipe(1), self._open_pipe(2)]
                for stream in streams:
                    ours.callback(os.close, stream)
                wait = await self._start(replace(command, variables=command.variables | {MARK_VARIABLE: mark}), streams)
            if isinstance(wait, int):
                return wait
            assert self.pid is not None
            self._reaper.watch(self.pid, mark)
            code = await wait()
            self.is_running = False
            await self._drain()
            return code if code >= 0 else 128 - code
        finally:
            self.is_running = False
            await self._clear_away(mark)

    def send(self, number: int) -> None:
        if self.pid is not None:
            signal_group(self.pid, number)
        elif number in (signal.SIGTERM, signal.SIGKILL) and not self._signalled.done():
            self._signalled.set_result(number)

    async def _start(self, command: Command, streams: Sequence[int]) -> Callable[[], Awaitable[int]] | int:
        """Returns what waits for the exit, or the exit code of a trainer that never ran."""
        start = await self._ask_for_fork(command, streams)
        if isinstance(start, ForkedTrainer):
            self.forked, self.pid = start, start.pid
            return start.run
        if self._signalled.done():
            return 128 + int(self._signalled.result())
        try:
            process = await asyncio.create_subprocess_exec(
                *command.argv,
                env=os.environ | command.variables | start.variables,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                start_new_session=True,
            )
        except OSError as error:
            self._on_output(f"cannot run {command.argv[0]!r}: {error.strerror}; check the command\n".encode(), 2)
            return _CANNOT_RUN
        self.pid, self._cold_reason, self._child = process.pid, start.reason, process
        if self._signalled.done():
            self.send(self._signalled.result())
        return process.wait

    async def _ask_for_fork(self, command: Command, streams: Sequence[int]) -> ForkedTrainer | ColdStart:
        """The wait for the libraries' import ends at a signal."""
        if self._server is None:
            return ColdStart("", {})
        asking = asyncio.create_task(self._server.start(command, streams))
        try:
            await asyncio.wait([asking, self._signalled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            is_answered = not asking.cancel()
        return asking.result() if is_answered else ColdStart("", {})

    async def _clear_away(self, mark: str) -> None:
        if self.pid is not None:
            self.send(signal.SIGKILL)
            self._reaper.release(self.pid, mark)
            self.pid = None
            if self.forked:
                await self.forked.kill_leftovers(_LEFTOVER_SECONDS)
            elif self._child:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._child.wait(), _LEFTOVER_SECONDS)
            await self._drain()
        for pipe in list(self._pipes):
            self._close_pipe(pipe)

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self._drained.wait()

    def _open_pipe(self, stream: int) -> int:
        """Returns the trainer's end."""
        pipe, write_end = os.pipe()
        self._pipes.add(pipe)
        asyncio.get_running_loop().add_reader(pipe, self._read, pipe, stream)
        return write_end

    def _read(self, pipe: int, stream: int) -> None:
        if chunk := os.read(pipe, _READ_BYTES):
            self._on_output(chunk, stream)
        else:
            self._close_pipe(pipe)

    def _close_pipe(self, pipe: int) -> None:
        asyncio.get_running_loop().remove_reader(pipe)
        os.close(pipe)
        self._pipes.remove(pipe)
        if not self._pipes:
            self._drained.set()
