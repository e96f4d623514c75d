"""Runs one attempt on this machine. It does what the launcher and the sidecar do in a pod."""

import asyncio
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from kubesweep_operator.backends.local.command import Command
from kubesweep_operator.backends.local.process import Process
from kubesweep_operator.backends.local.reaper import Reaper
from kubesweep_sidecar.protocol import Assignment, Exit, Folders, Report
from kubesweep_sidecar.reporter import Reporter

_POLL_SECONDS = 0.1
_CANNOT_PREPARE = 125


class LocalWorker:
    def __init__(self, assignment: Assignment, log: Path, reaper: Reaper, hear: Callable[[Report], object]) -> None:
        self._assignment = assignment
        self._log = log
        self._reaper = reaper
        self._hear = hear
        self._processes: list[Process] = []
        self._told_to_stop = asyncio.Event()

    def stop(self) -> None:
        self._told_to_stop.set()

    async def run(self, commands: Sequence[Command]) -> Exit:
        """Runs one command for each node, and reads metrics from the first."""
        folders = self._assignment.folders
        try:
            restored = await asyncio.to_thread(_prepare, folders) if folders.restore_from else _prepare(folders)
        except OSError as error:
            reporter = Reporter(self._assignment, started_at=time.time())
            reporter.feed(f"cannot prepare the trial's folders: {error}\n".encode(), 2)
            record = Exit(code=_CANNOT_PREPARE, at=time.time())
        else:
            reporter = Reporter(self._assignment, started_at=time.time(), restored=restored)
            record = await self._train(commands, reporter)
        self._hear(reporter.last_report(record))
        with suppress(OSError):  # A scratch folder with anything in it is the user's to look at.
            Path(folders.trial).rmdir()
        return record

    async def _train(self, commands: Sequence[Command], reporter: Reporter) -> Exit:
        with self._log.open("ab", buffering=0) as log:

            def on_output(rank: int, chunk: bytes, stream: int) -> None:
                log.write(chunk)
                if rank == 0:
                    reporter.feed(chunk, stream)
                    self._pass_on(reporter)

            self._processes = [Process(partial(on_output, rank), self._reaper) for rank in range(len(commands))]
            work = asyncio.create_task(self._run_nodes(commands))
            order = asyncio.create_task(self._told_to_stop.wait())
            try:
                while not (work.done() or order.done()):
                    await asyncio.wait([work, order], timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                    reporter.poll()
                    self._pass_on(reporter)
                stopped = not work.done()
                if stopped:
                    reporter.freeze()
                    self._signal(signal.SIGTERM)
                    await asyncio.wait([work], timeout=self._assignment.grace_seconds)
                    self._signal(signal.SIGKILL)
                code = await work
            finally:
                order.cancel()
                work.cancel()
                await asyncio.wait([work])
        saved = _holds_anything(self._assignment.folders.checkpoint)
        return Exit(code=code, at=time.time(), cause="order" if stopped else None, checkpoint_saved=saved)

    async def _run_nodes(self, commands: Sequence[Command]) -> int:
        """The first node to fail takes the others with it."""
        first_failure = 0
        async with asyncio.TaskGroup() as tasks:
            nodes = [tasks.create_task(run) for run in map(Process.run, self._processes, commands)]
            for ending in asyncio.as_completed(nodes):
                if (code := await ending) and not first_failure:
                    first_failure = code
                    self._signal(signal.SIGKILL)
        return first_failure

    def _pass_on(self, reporter: Reporter) -> None:
        if report := reporter.due_report():
            self._hear(report)

    def _signal(self, number: int) -> None:
        for process in self._processes:
            process.send(number)


def _prepare(folders: Folders) -> bool:
    """Returns whether there is a checkpoint to start from.

    In a pod this is launcher/folders.c's work. That is built into the image, and a wheel carries no compiled code.
    """
    Path(folders.trial).mkdir(parents=True, exist_ok=True)
    if folders.checkpoint is None:
        return False
    target = Path(folders.checkpoint)
    target.parent.mkdir(parents=True, exist_ok=True)
    source = next((path for path in map(Path, folders.restore_from) if path.is_dir()), None)
    if source is None:
        target.mkdir(exist_ok=True)
    elif folders.copy:
        Path(shutil.copytree(source, target.with_suffix(".partial"), symlinks=True)).rename(target)
    else:
        source.rename(target)
    return _holds_anything(folders.checkpoint)


def _holds_anything(folder: str | None) -> bool:
    return folder is not None and any(Path(folder).glob("*"))
