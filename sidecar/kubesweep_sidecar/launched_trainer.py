"""A trainer in a pod, as the pauser sees it. Only the launcher can reach its processes and files, so this asks it."""

import time

from kubesweep_sidecar.channel import Channel
from kubesweep_sidecar.listings import Entry, Listing


class LaunchedTrainer:
    def __init__(self, channel: Channel, attempt_name: str) -> None:
        self._channel, self._name = channel, attempt_name

    def initial_listing(self) -> Listing | None:
        """The launcher leaves none where it cannot watch the folder's writes."""
        try:
            words = self._channel.read_answer(f"{self._name}.initial", "initial")
            return None if words is None else _parse_listing(words)
        except OSError:
            return None

    def list_folder(self) -> Listing:
        return _parse_listing(self._ask("list"))

    def open_files(self) -> list[str]:
        return self._ask("open")

    def freeze(self) -> None:
        self._ask("freeze")

    def thaw(self) -> None:
        self._ask("thaw")

    def kill(self) -> None:
        self._ask("kill")

    def _ask(self, request: str) -> list[str]:
        # From the clock, so that a restarted sidecar does not take an old answer for a new one.
        return self._channel.ask(self._name, f"{request}.{time.monotonic_ns()}")


def _parse_listing(words: list[str]) -> Listing:
    try:
        rows = (word.split(" ", 3) for word in words)
        return {path: Entry(int(size), int(changed), int(inode)) for size, changed, inode, path in rows}
    except ValueError:
        raise OSError("the launcher's listing is damaged") from None
