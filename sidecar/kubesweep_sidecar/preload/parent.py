"""The process that imports the libraries, and forks a monitor for each trial."""

from __future__ import annotations

import gc
import os
import socket
import sys
import tempfile
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import NamedTuple, NoReturn

from .libraries import Libraries, Unsafe
from .messages import is_per_trial, receive, send, values_of
from .monitor import fork_trainer
from .source import UNKNOWN_LINE, Import, Script
from .trainer import Guard, run_script


class Setup(NamedTuple):
    folder: str
    script: Script
    skipped: int
    loaded_at_start: set[str]
    # The first trial's, apart from those that kubesweep sets for each trial.
    variables: dict[str, str]
    listed: list[str]
    # Where trainers tell the server what they import and which variables they set.
    notes: socket.socket


def variables_of(request: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in values_of(request, "set"))}


class Parent:
    """Answers each of the server's messages with `done`, `cold, REASON` or `unsafe, REASON, INDEX`."""

    def __init__(self, setup: Setup, server: socket.socket) -> None:
        self._setup, self._server = setup, server
        os.environ.update(setup.variables)
        # A pod's container has these too, and a library that lists all variables, as tqdm does, would read them.
        self._withheld = {name: os.environ.pop(name) for name in list(os.environ) if is_per_trial(name)}
        self._libraries = Libraries(setup.script, setup.loaded_at_start, setup.listed)
        # The earliest line of the script at which each variable has been seen to change.
        self._changes: dict[str, int] = {}
        # What the script's own imports printed, by stream. Each trial's log gets a copy.
        self._output = {1: b"", 2: b""}
        for stream in self._output:
            with tempfile.TemporaryFile(dir=setup.folder) as file:
                os.dup2(file.fileno(), stream)
        self._monitors: list[int] = []

    def serve(self) -> NoReturn:
        while True:
            words, files = receive(self._server)
            if not words:
                os._exit(0)
            try:
                reason = self._carry_out(words[0], words[1:], files)
            except Unsafe as unsafe:
                send(self._server, ["unsafe", unsafe.reason, unsafe.index])
                os._exit(0)
            for file in files:
                os.close(file)
            send(self._server, ["cold", reason] if reason else ["done"])

    def _carry_out(self, verb: str, words: list[str], files: list[int]) -> str:
        if verb == "start":
            return self._start(words[0], words[1:], files)
        if verb == "set":
            self._changes[words[1]] = int(words[0])
        else:
            self._load(Import(words[1], tuple(words[2:]), int(words[0])))
        for variable, line in self._changes.items():
            self._libraries.check_change(variable, line)
        return ""

    def _load(self, source: Import) -> None:
        is_learned = source.line == UNKNOWN_LINE and not self._setup.listed
        # Collections during imports find almost no garbage, and take a fifth of the time.
        gc.disable()
        self._libraries.load(source, optional=is_learned)
        gc.enable()
        # Frozen objects are not visited again, so a trial neither copies their memory nor collects them at its exit.
        gc.freeze()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        for number in self._output:
            if not is_learned:
                self._output[number] += os.pread(number, os.fstat(number).st_size, 0)
            os.ftruncate(number, 0)
            os.lseek(number, 0, os.SEEK_SET)

    def _start(self, limit: str, request: list[str], files: list[int]) -> str:
        setup, variables = self._setup, {**self._withheld, **variables_of(request)}
        differing = {
            name for name in {*variables, *setup.variables} if variables.get(name) != setup.variables.get(name)
        }
        for name in sorted(differing):
            self._libraries.check_change(name, -1)
        if hidden := self._libraries.find_hidden([setup.script.folder]):
            return hidden
        self._monitors = [monitor for monitor in self._monitors if not _has_ended(monitor)]
        if monitor := os.fork():
            self._monitors.append(monitor)
            return ""
        return self._become_trainer(limit, request, files, differing)

    def _become_trainer(self, limit: str, request: list[str], files: list[int], differing: set[str]) -> NoReturn:
        setup, variables = self._setup, {**self._withheld, **variables_of(request)}
        self._server.close()
        to_monitor = fork_trainer(socket.socket(fileno=files[0]), files[1:], limit)
        os.environ.update({name: variables[name] for name in differing & set(variables)})
        for name in differing - set(variables):
            os.environ.pop(name, None)
        for number, text in self._output.items():
            os.write(number, text)
        # The parent's finders remember folders as they were when it last imported.
        PathFinder.invalidate_caches()
        guard = Guard(setup.script, self._libraries, setup.notes, to_monitor)
        run_script(setup.script, values_of(request, "argument"), setup.skipped, guard)


def lasting_variables(request: list[str]) -> dict[str, str]:
    return {name: value for name, value in variables_of(request).items() if not is_per_trial(name)}


def _has_ended(pid: int) -> bool:
    with suppress(ChildProcessError):
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    return True
