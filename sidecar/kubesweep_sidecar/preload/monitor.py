"""Supervises one forked trainer. It does not depend on the preloading process, so a trial survives if that fails."""

from __future__ import annotations

import ctypes
import os
import select
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .messages import receive, send, socket_pair

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
# Between SIGTERM and SIGKILL for a trainer whose client has died. backends/local/reaper.py gives the same.
_GRACE_SECONDS = 0.5


def fork_trainer(client: socket.socket, streams: list[int], limit: str) -> socket.socket:
    """Returns only in the trainer, once the client has let it start, with the socket for a reason to start cold."""
    # Out of the parent's group, which the server kills if the parent hangs.
    os.setsid()
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    from_trainer, to_monitor = socket_pair()
    if trainer := os.fork():
        for stream in streams:
            os.close(stream)
        _monitor(trainer, client, from_trainer)
    os.setsid()
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # A client that gave up waiting has started the trial cold, and it must not run twice.
    send(client, ["ready", limit, os.getppid(), os.getpid()])
    if not receive(client)[0]:
        os._exit(0)
    client.close()
    from_trainer.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return to_monitor


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _monitor(trainer: int, client: socket.socket, from_trainer: socket.socket) -> NoReturn:
    exited = threading.Event()
    threading.Thread(target=_kill_when_released, args=(trainer, client, exited), daemon=True).start()
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == trainer and not exited.is_set():
                exited.set()
                code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
                send(client, ["exit", "".join(receive(from_trainer, socket.MSG_DONTWAIT)[0]), code])
    # Freeing this process's memory takes milliseconds, and would come before the socket is closed.
    client.shutdown(socket.SHUT_RDWR)
    os._exit(0)


def _kill_when_released(trainer: int, client: socket.socket, exited: threading.Event) -> None:
    hang_up = select.poll()
    hang_up.register(client, select.POLLRDHUP)
    hang_up.poll()
    if not exited.is_set():
        with suppress(OSError):
            os.killpg(trainer, signal.SIGTERM)
        exited.wait(_GRACE_SECONDS)
    # As a subreaper, the monitor inherits each generation of orphans in turn.
    while True:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, IndexError):
                if int((process / "stat").read_bytes().rpartition(b") ")[2].split()[1]) == os.getpid():
                    os.kill(int(process.name), signal.SIGKILL)
        time.sleep(0.005)
