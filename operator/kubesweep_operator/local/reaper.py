"""Ends the trainers if `kubesweep run` is killed. This file is also the program that does it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_GRACE_SECONDS = 0.5


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


class Reaper:
    """A second process, which learns of our death when its standard input closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def watch(self, group: int) -> None:
        self._tell(group)

    def release(self, group: int) -> None:
        self._tell(-group)

    def close(self) -> None:
        self._process.communicate()

    def _tell(self, number: int) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"%d\n" % number)


def _reap() -> None:
    groups = set()
    for number in map(int, sys.stdin):
        if number > 0:
            groups.add(number)
        else:
            groups.discard(-number)
    if groups:
        # SIGTERM first, because a launcher such as torchrun ends its workers, which are in groups of their own.
        for group in groups:
            signal_group(group, signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        for group in groups:
            signal_group(group, signal.SIGKILL)


if __name__ == "__main__":
    _reap()
