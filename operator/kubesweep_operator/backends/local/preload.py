"""The client of the program in kubesweep_sidecar/preload. In a pod, the client is launcher/preload.c."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kubesweep_operator.backends.local.command import Command
from kubesweep_sidecar import preload
from kubesweep_sidecar.pod import Preloader
from kubesweep_sidecar.preload.messages import decode, is_per_trial, send, socket_pair

# The server answers at least once a second.
_SILENT_SECONDS = 10
_MESSAGE_BYTES = 4096
_NO_ANSWER = "the process that preloads the libraries does not answer; it needs Python 3.8 or later"


class ColdStart(NamedTuple):
    reason: str
    variables: dict[str, str]


class ForkedTrainer:
    def __init__(self, server: "PreloadServer", answers: socket.socket, ready: Sequence[str]) -> None:
        # Why not all of its libraries were preloaded, or why it has to start again.
        self.reason, self.monitor, self.pid = ready[1], int(ready[2]), int(ready[3])
        self.must_restart = False
        self._server, self._answers = server, answers

    async def run(self) -> int:
        send(self._answers, ["go"])
        while (words := await _receive(self._answers, 1)) is None or (words and words[0] != "exit"):
            self._wake_monitor()
        _, reason, code = words or ("", "the process above a forked trainer died", 128 + signal.SIGKILL)
        if reason:
            self._server.end_cause = self.reason = reason
            self.must_restart = True
        return int(code)

    async def kill_leftovers(self, seconds: float) -> None:
        with self._answers:
            self._answers.shutdown(socket.SHUT_WR)
            while await _receive(self._answers, seconds):
                pass

    def _wake_monitor(self) -> None:
        """A stopped monitor would never report the exit."""
        with suppress(ProcessLookupError):
            os.kill(self.monitor, signal.SIGCONT)


class PreloadServer:
    """Started by its first trial, with that trial's environment. It exits when this process does."""

    def __init__(self, preloader: Preloader) -> None:
        # Why every later trial starts cold.
        self.end_cause = ""
        self._preloader = preloader
        self._environment: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: str | None = None
        self._requests: socket.socket | None = None
        self._has_failed = False

    async def start(self, command: Command, streams: Sequence[int]) -> ForkedTrainer | ColdStart:
        if sys.platform != "linux":
            return self._cold("a fork is safe only on Linux")
        answers, servers_end = socket_pair()
        answers.setblocking(False)
        with servers_end:
            sent = not self._has_failed and self._send(command, [servers_end.fileno(), *streams])
        words = None
        try:
            while sent and (words := await _receive(answers, _SILENT_SECONDS)) == ["wait"]:
                pass
        finally:
            if not words or words[0] != "ready":
                answers.close()
        if not words:
            self._has_failed = True
            return self._cold(_NO_ANSWER)
        if words[0] == "ready":
            return ForkedTrainer(self, answers, words)
        return ColdStart(words[1], dict(word.split("=", 1) for word in words[2:]))

    def close(self) -> None:
        if self._requests:
            self._requests.close()
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.kill()
            self._process.wait()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _cold(self, reason: str) -> ColdStart:
        return ColdStart("" if self._preloader.modules == "none" else reason, {})

    def _send(self, command: Command, files: Sequence[int]) -> bool:
        try:
            self._requests = self._requests or self._spawn(command)
        except OSError:
            return False
        changed = {name: value for name, value in command.variables.items() if self._environment.get(name) != value}
        words = [*(f"argument={word}" for word in command.argv), *(f"set={name}={changed[name]}" for name in changed)]
        return send(self._requests, [*words, *([f"cold={self.end_cause}"] if self.end_cause else [])], files)

    def _spawn(self, command: Command) -> socket.socket:
        self._environment = os.environ | {k: v for k, v in command.variables.items() if not is_per_trial(k)}
        self._folder = tempfile.mkdtemp(prefix="kubesweep-preload-")
        python, program = self._preloader.python, Path(preload.__file__).with_name("__main__.py")
        requests, servers_end = socket_pair()
        with servers_end:
            self._process = subprocess.Popen(
                [*python, program, self._folder, str(len(python)), self._preloader.modules],
                env=self._environment,
                stdin=servers_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        assert self._process.stdout is not None
        self._process.stdout.close()
        return requests


class PreloadServers:
    """One for each set of GPUs, since libraries may read CUDA_VISIBLE_DEVICES when they are imported."""

    def __init__(self) -> None:
        self._servers: dict[tuple[Preloader, tuple[str, ...]], PreloadServer] = {}

    def get(self, preloader: Preloader | None, devices: Sequence[str]) -> PreloadServer | None:
        if preloader is None:
            return None
        return self._servers.setdefault((preloader, tuple(devices)), PreloadServer(preloader))

    def close(self) -> None:
        for server in self._servers.values():
            server.close()


async def _receive(answers: socket.socket, seconds: float) -> list[str] | None:
    """No words at the end of the answers, and None after `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            await _readable(answers)
    except TimeoutError:
        pass
    # Also after a timeout, which may only mean that this process was suspended.
    try:
        return decode(answers.recv(_MESSAGE_BYTES))
    except BlockingIOError:
        return None
    except ConnectionError:
        return []


async def _readable(channel: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(channel)
