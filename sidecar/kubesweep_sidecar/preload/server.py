"""Takes requests, decides what the parent imports, and answers `cold` if a fork may differ from a fresh start."""

from __future__ import annotations

import os
import select
import shutil
import signal
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .bytecode import cache_variables
from .messages import receive, send, socket_pair, values_of
from .parent import Parent, Setup, lasting_variables
from .source import UNKNOWN_LINE, Import, Plan, Script
from .trainer import prepare_main

# A parent that has work, and for this long neither computes nor reads from a disk, has hung.
STALLED_SECONDS = 10
_LONGEST_TASK_SECONDS = 600
_MAX_FAILURES = 2
# The interpreter and the C library read these before the server runs.
_READ_AT_START = ("PYTHON", "LD_", "LC_", "MALLOC_", "GLIBC_"), ("PATH", "HOME", "LANG", "TZ")


class Request(NamedTuple):
    words: list[str]
    client: socket.socket
    streams: list[int]

    def close(self) -> None:
        self.client.close()
        for stream in self.streams:
            os.close(stream)


class ParentProcess:
    """The server's view of a parent, which works on one message at a time."""

    def __init__(self, pid: int, channel: socket.socket) -> None:
        self.pid, self.channel = pid, channel
        # How many of the server's imports it has been sent, and which changes of variables.
        self.imports = 0
        self.changes: dict[str, int] = {}
        self.task: str | None = None
        self._asked_at = self._active_at = 0.0
        self._counters: list[bytes] = []

    def ask(self, words: list[object], files: list[int] | None = None) -> None:
        self.task, self._asked_at, self._active_at = str(words[0]), time.monotonic(), time.monotonic()
        send(self.channel, words, files or ())

    def has_hung(self) -> bool:
        # From the state on: the page faults and the processor time of the process and of its children.
        state, *fields = Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b") ")[2].split()
        now = time.monotonic()
        if state in b"RD" or fields[6:14] != self._counters:
            self._active_at, self._counters = now, fields[6:14]
        stalled = now - self._active_at > STALLED_SECONDS or now - self._asked_at > _LONGEST_TASK_SECONDS
        return self.task is not None and stalled

    def kill(self) -> None:
        self.channel.close()
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)


class Server:
    def __init__(self, folder: str, skipped: int, modules: str, loaded_at_start: set[str]) -> None:
        self._folder, self._skipped, self._loaded_at_start = folder, skipped, loaded_at_start
        self._listed = [] if modules in ("auto", "none") else modules.split(",")
        self._clients = socket.socket(fileno=os.dup(0))
        self._notes, self._notes_for_trainers = socket_pair()
        self._requests: deque[Request] = deque()
        self._setup: Setup | None = None
        self._plan: Plan | None = None
        self._parent: ParentProcess | None = None
        self._imports: list[Import] = []
        self._changes: dict[str, int] = {}
        # Why `_imports` may not grow, and whether all trials start cold.
        self._limit, self._is_cold = "", modules == "none"
        self._failures = 0
        self._cache_variables: list[str] | None = None

    def serve(self) -> None:
        """Returns when the clients are gone. A parent is forked in here, and its trainers leave by SystemExit."""
        beat_at = time.monotonic()
        while True:
            channels = [self._clients, self._notes, *([self._parent.channel] if self._parent else [])]
            is_busy = self._requests or (self._parent and self._parent.task)
            ready = select.select(channels, [], [], 1 if is_busy else None)[0]
            if self._parent and self._parent.channel in ready:
                self._hear_parent(self._parent)
            # Apply what earlier trials recorded (imports and variables) before starting the next one.
            while note := receive(self._notes, socket.MSG_DONTWAIT)[0]:
                self._note(note)
            if self._clients in ready:
                words, files = receive(self._clients)
                if not words:
                    self._end_parent()
                    return
                self._accept(Request(words, socket.socket(fileno=files[0]), files[1:]))
            if time.monotonic() - beat_at >= 1:
                beat_at = time.monotonic()
                self._beat()
            self._give_work()

    def _accept(self, request: Request) -> None:
        for verdict in values_of(request.words, "cold"):
            self._stay_cold(verdict)
        reason = self._limit if self._is_cold else self._check(request)
        if reason is None:
            self._requests.append(request)
        else:
            self._answer_cold(request, reason)

    def _check(self, request: Request) -> str | None:
        """Why the request cannot go to the parent. That is empty if Python will explain it, or if nothing is lost."""
        script, variables = (
            Script(values_of(request.words, "argument")[self._skipped :]),
            lasting_variables(request.words),
        )
        if not script.module and not _is_source_file(script.words[0]):
            return ""
        prefixes, names = _READ_AT_START
        for name in variables:
            if name.startswith(prefixes) or name in names:
                return f"{name} differs between trials, and Python reads it when it starts"
        if self._setup is None:
            notes = self._notes_for_trainers
            self._setup = Setup(
                self._folder, script, self._skipped, self._loaded_at_start, variables, self._listed, notes
            )
            prepare_main(script)
        if script.words != self._setup.script.words:
            return "the script differs between trials"
        if self._plan is None or self._plan.is_outdated():
            self._follow(Plan(script))
        return self._limit if self._is_cold else None

    def _follow(self, plan: Plan) -> None:
        self._end_parent()
        self._plan, self._imports, self._changes, self._limit = plan, list(plan.imports), {}, ""
        if self._listed:
            lines = {each.module: each.line for each in reversed(plan.imports)}
            self._imports = [Import(name, (), lines.get(name, UNKNOWN_LINE)) for name in self._listed]
        unsure = [index for index, each in enumerate(self._imports) if each.line == UNKNOWN_LINE]
        if plan.limit and (unsure or not self._listed):
            self._cut_imports(min(unsure, default=len(self._imports)), plan.limit)

    def _note(self, words: list[str]) -> None:
        if words[0] == "set":
            self._changes[words[2]] = min(int(words[1]), self._changes.get(words[2], UNKNOWN_LINE))
            return
        is_new = not (self._limit or self._listed) and Import(words[1]) not in self._imports
        if is_new and self._setup and self._setup.script.is_library(words[1]):
            self._imports.append(Import(words[1]))

    def _give_work(self) -> None:
        if self._is_cold or self._setup is None or not (self._parent or self._requests):
            return
        parent = self._parent = self._parent or self._start_parent(self._setup)
        if parent.task:
            return
        changes = [(name, line) for name, line in self._changes.items() if parent.changes.get(name) != line]
        if changes:
            name, line = changes[0]
            parent.changes[name] = line
            parent.ask(["set", line, name])
        elif parent.imports < len(self._imports):
            each = self._imports[parent.imports]
            parent.imports += 1
            parent.ask(["import", each.line, each.module, *each.names])
        elif self._requests:
            request = self._requests[0]
            parent.ask(["start", self._limit, *request.words], [request.client.fileno(), *request.streams])

    def _start_parent(self, setup: Setup) -> ParentProcess:
        ours, theirs = socket_pair()
        pid = os.fork()
        if pid == 0:
            os.setsid()
            for held in (ours, self._clients, self._notes):
                held.close()
            for request in self._requests:
                request.close()
            Parent(setup, theirs).serve()
        theirs.close()
        return ParentProcess(pid, ours)

    def _hear_parent(self, parent: ParentProcess) -> None:
        words, task, parent.task = receive(parent.channel)[0], parent.task, None
        if not words:
            self._fail("the process that preloads the libraries died")
        elif words[0] == "unsafe":
            self._end_parent()
            self._cut_imports(int(words[2]), words[1])
        elif words[0] == "cold":
            self._answer_cold(self._requests.popleft(), words[1])
        elif task == "start":
            self._requests.popleft().close()

    def _beat(self) -> None:
        for request in self._requests:
            send(request.client, ["wait"])
        if self._parent and self._parent.has_hung():
            self._fail("the process that preloads the libraries hung")

    def _cut_imports(self, count: int, reason: str) -> None:
        self._imports, self._limit = self._imports[:count], reason
        if all(each.module.partition(".")[0] in sys.modules for each in self._imports):
            self._stay_cold(reason)

    def _fail(self, reason: str) -> None:
        self._failures += 1
        self._end_parent()
        self._is_cold, self._limit = (True, reason) if self._failures >= _MAX_FAILURES else (False, self._limit)
        while self._requests:
            self._answer_cold(self._requests.popleft(), reason)

    def _stay_cold(self, reason: str) -> None:
        self._failures = _MAX_FAILURES
        self._fail(reason)

    def _end_parent(self) -> None:
        if self._parent:
            self._parent.kill()
        self._parent = None

    def _answer_cold(self, request: Request, reason: str) -> None:
        if self._cache_variables is None:
            self._cache_variables = cache_variables(self._folder)
        send(request.client, ["cold", reason, *self._cache_variables])
        request.close()


def _is_source_file(path: str) -> bool:
    """Python also runs folders, zip files and bytecode."""
    with suppress(OSError), Path(path).open("rb") as file:
        return b"\0" not in file.read(1024)
    return False


def main(loaded_at_start: set[str]) -> None:
    folder, skipped, modules = sys.argv[1:]
    server = Server(folder, int(skipped), modules, loaded_at_start)
    # The client gave pipes, so that `sys.stdout` was set up as it is for a trainer.
    with Path(os.devnull).open("r+b") as nothing:
        for stream in range(3):
            os.dup2(nothing.fileno(), stream)
    Path(folder).mkdir(exist_ok=True)
    server.serve()
    shutil.rmtree(folder, ignore_errors=True)
