"""Messages of words, with descriptors attached. `socket.send_fds` needs Python 3.9."""

from __future__ import annotations

import os
import socket
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress

# More than Linux sends in one message by default.
_MAX_BYTES = 256 * 1024


def socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def encode(words: Iterable[object]) -> bytes:
    return os.fsencode("".join(f"{word}\0" for word in words))


def decode(message: bytes) -> list[str]:
    return os.fsdecode(message).split("\0")[:-1]


def send(channel: socket.socket, words: Iterable[object], files: Sequence[int] = ()) -> bool:
    """Never waits. Returns whether the message went out."""
    attached = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", files))] if files else []
    with suppress(OSError):
        return bool(channel.sendmsg([encode(words)], attached, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL))
    return False


def receive(channel: socket.socket, flags: int = 0) -> tuple[list[str], list[int]]:
    """No words once the other end is closed."""
    files = array("i")
    try:
        message, attached, _, _ = channel.recvmsg(_MAX_BYTES, socket.CMSG_SPACE(64), flags | socket.MSG_CMSG_CLOEXEC)
    except OSError:
        return [], []
    for _, _, data in attached:
        files.frombytes(data)
    return decode(message), list(files)


def values_of(words: Iterable[str], key: str) -> list[str]:
    return [word[len(key) + 1 :] for word in words if word.startswith(f"{key}=")]


def is_per_trial(variable: str) -> bool:
    """kubesweep sets these for each trial, so the parent does not have them."""
    return variable.startswith("KUBESWEEP_") or variable in ("MASTER_PORT", "PET_MASTER_PORT")
