"""Ends what a trainer leaves behind, as the end of its pod would, and every trainer if `kubesweep run` is killed.

This file is also the program that does it.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

# An environment variable, unique to each trainer. It identifies processes that have left the trainer's group.
MARK_VARIABLE = "KUBESWEEP_PROCESS"
_GRACE_SECONDS = 0.5
# Scanning every process takes longer than a quick trial, so one scan covers all trials that ended since the last.
_REST_SECONDS = 0.1


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


class Reaper:
    """A second process, which detects that this one has died when its standard input closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def watch(self, group: int, mark: str) -> None:
        self._tell(f"watch {group} {mark}\n")

    def release(self, group: int, mark: str) -> None:
        """The group has been killed."""
        self._tell(f"release {group} {mark}\n")

    def close(self) -> None:
        self._process.communicate()

    def _tell(self, line: str) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(line.encode())


def _kill_marked(marks: set[bytes]) -> None:
    """Finds nothing where there is no /proc."""
    variables = {b"%s=%s" % (MARK_VARIABLE.encode(), mark) for mark in marks}
    for process in Path("/proc").glob("[0-9]*") if marks else ():
        with suppress(OSError):
            if not variables.isdisjoint((process / "environ").read_bytes().split(b"\0")):
                os.kill(int(process.name), signal.SIGKILL)


def _reap() -> None:
    running: dict[bytes, int] = {}
    unfinished = b""
    while news := os.read(sys.stdin.fileno(), 2**20):
        *lines, unfinished = (unfinished + news).split(b"\n")
        orders = [line.split() for line in lines]
        running |= {mark: int(group) for verb, group, mark in orders if verb == b"watch"}
        ended = {mark for verb, _, mark in orders if verb == b"release"}
        running = {mark: group for mark, group in running.items() if mark not in ended}
        _kill_marked(ended)
        time.sleep(_REST_SECONDS)
    if running:
        for group in running.values():
            signal_group(group, signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        for group in running.values():
            signal_group(group, signal.SIGKILL)
        _kill_marked(set(running))


if __name__ == "__main__":
    _reap()
