"""Rendezvous ports for the trials that run at once on this machine."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

# Below the ports that Linux and macOS give to outgoing connections, one of which could take a trial's port while its
# trainer still imports. 29400 and 29500 are torch's defaults, which other programs on this machine may be about to use.
_PORTS = range(20_000, 29_400)
_TRIES = 100


class PortPool:
    def __init__(self) -> None:
        self._in_use: set[int] = set()

    @contextmanager
    def reserve(self) -> Iterator[int]:
        """A port that nothing listens on and no other trial has been given, since that trial may bind it later."""
        candidates = (secrets.choice(_PORTS) for _ in range(_TRIES))
        port = next((port for port in candidates if port not in self._in_use and _is_free(port)), _PORTS[0])
        self._in_use.add(port)
        try:
            yield port
        finally:
            self._in_use.discard(port)


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True
